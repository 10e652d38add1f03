"""SMO on one block. A ``block`` here is the fields of a :class:`~.block.Block`, as a tuple.

The variables are β = s·a, so every equality is a plain sum, and v is the negative gradient. The
loops over the block have no branches, which lets the compiler use vector instructions:

- A bound is a *mask* added to v: 0 where the variable can move that way, −∞ where not.
- An argmax is an integer max over :func:`_tag`, which packs a value and its index into one word.

``Q`` and ``v`` are float32 or float64; β is always float64, and lands on its bounds exactly.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from svmref._runtime.arrays import Array
from svmref._runtime.jit import in_place, vectorised_in_place
from svmref.kernels.native import panels

#: The low bits of a tag hold the index, which limits the size of a block.
MAX_BLOCK = 4096
_INDEX = MAX_BLOCK - 1
_LEAST = np.int32(-(2**31))
#: The rows of a block's ``notes``: the two masks, 1/Q_tt, and what :func:`_relaxation` keeps.
_UP, _DOWN, _REACH, LAST, EXCESS, NOTES = range(6)
#: The rows that are computed together, for little more than the cost of one.
AHEAD = 4
#: That pays once their panels have more entries, and more lines, than these.
_COSTLY_ENTRIES, _COSTLY_LINES = 2**12, 14


@intrinsic  # type: ignore[untyped-decorator]
def _tag(context: Any, value: Any, index: Any) -> Any:
    """The float32 bits of ``value``, as an integer that ends in ``index``.

    The bits of positive floats sort like the floats, and above those of any negative one.
    Overwriting the low bits only reorders near-ties.
    """
    word = ir.IntType(32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(context.cast(builder, arguments[0], value, types.float32), word)
        return builder.or_(builder.and_(bits, word(~_INDEX)), builder.trunc(arguments[1], word))

    return types.int32(value, index), emit


@in_place
def _relaxation(notes: Array, t: Any, way: float) -> float:
    """Note that variable t rises or falls, and return how far a step is to go.

    At 1 it reaches the minimum along its line. Going beyond (successive over-relaxation) saves up
    to half the steps where variables keep their direction, and doubles them where they swing back
    and forth. So the factor follows what they do, between 1 and 1.5 (our choice).
    """
    excess = min(max(notes[EXCESS, 0] + 0.01 * way * notes[LAST, t], 0.0), 0.5)
    notes[EXCESS, 0], notes[LAST, t] = excess, way
    return float(1 + excess)


@in_place
def _compute_listed(block: Any, count: Any) -> None:
    """Give a place in Q to the first ``count`` rows on the recipe's list.

    ``listed`` holds the number of places in use, then the list, then as much again for scratch.
    """
    Q, place, diagonal, _, (data, rows, shape, slots, spread, K, offset, listed) = block
    first, wanted, sources = listed[0], listed[1:], listed[1 + AHEAD :]
    listed[0] += count
    for k in range(count):
        place[wanted[k]], sources[k] = first + k, rows[wanted[k]]
    if not len(K):
        panels.evaluate(data, sources[:count], shape, slots, spread, Q[first : first + count])
    for k in range(count):
        at, source = np.uintp(first + k), np.uintp(sources[k])
        for t in range(len(rows) if len(K) else 0):
            Q[at, t] = K[source, np.uintp(rows[t])]
        for t in range(len(rows) if offset else 0):
            Q[at, t] += offset
        Q[at, wanted[k]] = diagonal[wanted[k]]


@in_place
def compute_row(block: Any, i: Any) -> None:
    """Give row i a place in Q."""
    block[-1][-1][1] = i
    _compute_listed(block, np.intp(1))


@in_place
def _list_ahead(listed: Array, place: Array, v: Array, notes: Array, middle: Any) -> int:
    """Add the rows that are likeliest to be wanted next to a list of one. Return its length.

    They are the furthest from the ``middle`` of v, each in its own part of the block.
    """
    up, down, parts, wanted = notes[_UP], notes[_DOWN], AHEAD - 1, listed[1:]
    place[wanted[0]] = 0
    for part in range(parts):
        best = _LEAST
        for t in range(np.uintp(part * len(v) // parts), np.uintp((part + 1) * len(v) // parts)):
            urgency = max(v[t] - middle + up[t], middle - v[t] + down[t])
            best = max(best, _tag(urgency, t) if place[t] < 0 else _LEAST)
        if best <= _INDEX:
            return 1
        wanted[1 + part] = best & _INDEX
    return AHEAD


@vectorised_in_place
def _single_steps(block: Any, variables: Any, target: float, limit: int) -> int:
    """With no equality, move one variable at a time: the one that promises the most."""
    (Q, place, diagonal, notes, recipe), (v, beta, lower, upper) = block, variables
    real, size = Q.dtype.type, len(v)
    zero, closed = real(0), real(-np.inf)
    up, down, reach = notes[_UP], notes[_DOWN], notes[_REACH]
    for t in range(size):
        reach[t] = 1 / max(diagonal[t], 1e-30)
        up[t] = zero if beta[t] < upper[t] else closed
        down[t] = zero if beta[t] > lower[t] else closed
    i, length, listed, steps = np.uintp(0), zero, recipe[-1], 0
    while True:
        if place[i] < 0:
            listed[1] = i
            _compute_listed(block, np.intp(1))
        best, worst, row_i = _LEAST, _LEAST, np.uintp(place[i])
        for t in range(np.uintp(size)):
            v[t] -= length * Q[row_i, t]
            gain = max(max(v[t] + up[t], down[t] - v[t]), zero)
            best = max(best, _tag(gain * gain * reach[t], t))
            worst = max(worst, _tag(gain, t))
        i, strongest = np.uintp(best & _INDEX), np.uintp(worst & _INDEX)
        violation = max(v[strongest] + up[strongest], down[strongest] - v[strongest])
        if steps >= limit or not violation > target:
            return steps
        if not max(v[i] + up[i], down[i] - v[i]) > 0:  # the promised decrease underflowed
            i = strongest
        step = _relaxation(notes, i, 1.0 if v[i] > 0 else -1.0) * v[i] * reach[i]
        moved = min(max(beta[i] + step, lower[i]), upper[i])
        length, beta[i] = real(moved - beta[i]), moved
        up[i] = zero if moved < upper[i] else closed
        down[i] = zero if moved > lower[i] else closed
        steps += 1


@vectorised_in_place
def take_steps(block: Any, variables: Any, starts: Array, target: float, limit: int) -> int:
    """Run SMO on ``variables``, which are v, β and its bounds, and return the steps.

    It stops at a KKT violation of ``target``, or after ``limit`` steps. Each group
    ``starts[g]:starts[g + 1]`` keeps its sum, so its variables move in pairs. The first has the
    largest v of those that can rise, and the second promises the largest decrease (Fan, Chen and
    Lin, 2005).
    """
    if not len(starts):
        return _single_steps(block, variables, target, limit)
    v, beta, lower, upper = variables
    Q, place, diagonal, notes, (data, _, _, slots, spread, _, _, listed) = block
    is_costly = spread.size > _COSTLY_ENTRIES and spread.shape[1] > _COSTLY_LINES
    looks_ahead = is_costly and panels.takes_fours(data, slots)
    real, size = Q.dtype.type, len(v)
    zero, closed = real(0), real(-np.inf)
    up, down = notes[_UP], notes[_DOWN]
    for t in range(size):
        up[t], down[t] = closed, zero if beta[t] > lower[t] else closed
    steps, before, middle = 0, -1, zero
    while before < steps < limit:
        before = steps
        for group in range(len(starts) - 1):
            first, last = np.uintp(starts[group]), np.uintp(starts[group + 1])
            i, strongest = first, closed
            for t in range(first, last):
                up[t] = zero if beta[t] < upper[t] else closed
                if v[t] + up[t] > strongest:
                    i, strongest = np.uintp(t), v[t]
            # Groups interact through Q, so they take turns.
            share = limit if len(starts) == 2 else starts[group + 1] - starts[group]
            turn = min(limit, steps + share)
            while steps < turn and up[i] == 0:
                if place[i] < 0:
                    listed[1] = i
                    count = _list_ahead(listed, place, v, notes, middle) if looks_ahead else 1
                    _compute_listed(block, count)
                v_i, Q_ii, row_i = v[i], diagonal[i], np.uintp(place[i])
                flat = real(np.finfo(Q.dtype).eps * abs(Q_ii) + 1e-30)
                best = _LEAST
                for t in range(first, last):
                    gain = v_i - v[t] + down[t]
                    curvature = max(Q_ii + diagonal[t] - real(2) * Q[row_i, t], flat)
                    best = max(best, _tag(gain * abs(gain) / curvature, t))
                j = np.uintp(best & _INDEX)
                enough = max(target, 2 * np.finfo(Q.dtype).eps * abs(v_i))  # or v would not change
                if not v_i - v[j] + down[j] > enough:  # then ask whether any pair is that far apart
                    best = _LEAST
                    for t in range(first, last):
                        best = max(best, _tag(v_i - v[t] + down[t], t))
                    lowest = np.uintp(best & _INDEX)
                    if not v_i - v[lowest] + down[lowest] > enough:
                        break
                    if not v_i - v[j] + down[j] > 0:  # the promised decrease underflowed
                        j = lowest

                rise, fall, gain = upper[i] - beta[i], beta[j] - lower[j], v_i - v[j]
                step = gain / max(Q_ii + diagonal[j] - real(2) * Q[row_i, j], flat)
                _relaxation(notes, i, 1.0)
                step = min(_relaxation(notes, j, -1.0) * step, rise, fall)
                beta[i] = upper[i] if step == rise else min(beta[i] + step, upper[i])
                beta[j] = lower[j] if step == fall else max(beta[j] - step, lower[j])
                up[i], down[i] = closed if beta[i] == upper[i] else zero, zero
                up[j], down[j] = zero, closed if beta[j] == lower[j] else zero
                steps, middle = steps + 1, v_i - gain / real(2)

                if place[j] < 0:
                    listed[1] = j
                    count = _list_ahead(listed, place, v, notes, middle) if looks_ahead else 1
                    _compute_listed(block, count)
                best, length, row_j = _LEAST, real(step), np.uintp(place[j])
                # Measuring from just under v_j spends the tag's few bits on what matters.
                base = v[j] - length * (Q[row_i, j] - Q[row_j, j]) - gain
                for t in range(np.uintp(size)):
                    v[t] -= length * (Q[row_i, t] - Q[row_j, t])
                    best = max(best, _tag(v[t] - base + up[t], t))
                i = np.uintp(best & _INDEX)
            for t in range(first, last):
                up[t] = closed
    return steps
