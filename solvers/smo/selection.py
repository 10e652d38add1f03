"""Which variables to work on next, and which to set aside."""

from typing import NamedTuple

import numpy as np

from svmref.arrays import Array
from svmref.jit import compiled


class Survey(NamedTuple):
    """The active variables' pulls, measured against the KKT conditions."""

    v: Array
    #: How far each variable is from being content not to rise, or not to fall. Negative: content.
    rise: Array
    fall: Array
    #: For each group, the positions of its strongest upward pull and of its strongest downward one.
    top: Array
    bottom: Array
    violation: float


@compiled
def measure(
    v: Array, terms: Array, beta: Array, lower: Array, upper: Array, group: Array, groups: int
) -> tuple[Array, Array, Array, Array, float]:
    """Compare each pull with the opposite extreme of its group, or with zero if ``groups`` is 0."""
    count = max(groups, 1)
    highest, lowest = np.full(count, -np.inf), np.full(count, np.inf)
    top, bottom = np.zeros(count, np.intp), np.zeros(count, np.intp)
    rise, fall = np.empty(len(v)), np.empty(len(v))
    for s in range(len(v)):
        t = np.uintp(terms[s])
        g = np.uintp(group[t])
        rise[s] = v[s] if beta[t] < upper[t] else -np.inf
        fall[s] = -v[s] if beta[t] > lower[t] else -np.inf
        if rise[s] > highest[g]:
            highest[g], top[g] = rise[s], s
        if -fall[s] < lowest[g]:
            lowest[g], bottom[g] = -fall[s], s
    if groups == 0:
        return rise, fall, top, bottom, max(highest[0], -lowest[0], 0.0)
    for s in range(len(v)):
        g = np.uintp(group[np.uintp(terms[s])])
        rise[s] -= lowest[g]
        fall[s] += highest[g]
    violation = 0.0
    for each in range(count):
        violation = max(violation, highest[each] - lowest[each])
    return rise, fall, top, bottom, violation


@compiled
def _mark_largest(urgency: Array, largest: float, count: int, chosen: Array) -> None:
    """Mark about the ``count`` most urgent positions that are not marked yet.

    A histogram finds the cut in one pass. Ties at the cut are thinned evenly, so that data sorted
    by some feature still give a varied block.
    """
    bins = 1024
    scale, tally = (bins - 1) / largest, np.zeros(bins, np.intp)
    for s in range(len(urgency)):
        if urgency[s] > 0 and not chosen[s]:
            tally[min(int(urgency[s] * scale), bins - 1)] += 1
    cut = bins - 1
    while cut > 0 and tally[cut] < count:
        count -= tally[cut]
        cut -= 1
    credit = tally[cut] - 1
    for s in range(len(urgency)):
        if urgency[s] > 0 and urgency[s] * scale >= cut and not chosen[s]:
            if urgency[s] * scale >= cut + 1:
                chosen[s] = True
            else:
                credit += count
                if credit >= tally[cut] and count > 0:
                    chosen[s], credit = True, credit - tally[cut]


def choose_block(survey: Survey, group: Array, paired: bool, kept: Array, size: int) -> Array:
    """Return the next block's positions: those ``kept`` from the last, and the worst others."""
    chosen = np.zeros(len(survey.v), np.bool_)
    chosen[kept] = True
    room = size - len(kept)
    if survey.violation <= 0:
        return np.zeros(1, np.intp)
    if not paired:
        _mark_largest(np.maximum(survey.rise, survey.fall), survey.violation, room, chosen)
        return np.flatnonzero(chosen)
    if len(survey.top) > 2:
        room //= 2  # leave space for the partners
    _mark_largest(survey.rise, survey.violation, room // 2, chosen)
    _mark_largest(survey.fall, survey.violation, room // 2, chosen)
    # A variable can only move against another of its group, so each group brings its extremes.
    present = group[chosen] if len(survey.top) > 1 else 0
    chosen[survey.top[present]] = chosen[survey.bottom[present]] = True
    return np.flatnonzero(chosen)


def worth_keeping(survey: Survey, paired: bool) -> Array:
    """Mark the variables that may still move. The rest are held firmly at a bound."""
    firmness = 0.0 if paired else survey.violation
    return np.asarray(np.maximum(survey.rise, survey.fall) >= -firmness)
