"""Dual coordinate descent (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008).

Given w, the best value of one multiplier costs one pass over one row. Equalities go by the
method of multipliers, updated after every sweep. This is the quickest way on sparse or wide data
of even scale, and slow on anything else.
"""

from typing import Any

import numpy as np

from svmref import limits
from svmref._runtime.arrays import Array, read_only, squared_norms
from svmref._runtime.jit import compiled, in_place, vectorised
from svmref._runtime.threads import checkpoint
from svmref.equalities import normalised
from svmref.kernels.native import lanes
from svmref.kernels.native.lanes import prefetch
from svmref.qp import DualPoint, StandardQP
from svmref.solvers.fast.proposal import Proposal, Request
from svmref.solvers.smo.sweeps import shuffle

#: The columns of the table of terms. A visit finds them in one cache line. Its directions follow,
#: and then its features beside the row's: a penalised bias for each output, and √ρ·Aᵀ.
_A, _ROW, _P, _LOWER, _UPPER, _RIDGE, _REACH, _DIRECTIONS = range(8)


def applies(qp: StandardQP) -> bool:
    """Whether the kernel is linear, and the equalities are few or are free biases."""
    few = len(qp.equalities.total) <= limits.FEW_EQUALITIES
    return qp.gram.is_linear and (few or qp.has_linked_biases)


@vectorised
def _dot(w: Array, c: int, X: Array, row: Any) -> float:
    total = 0.0
    for f in range(w.shape[1]):
        total += w[c, f] * X[row, f]
    return total


@in_place
def _sweep(
    dense: Any, csr: Any, terms: Array, order: Array, w: Array, u: Array, firmness: float
) -> tuple[int, float]:
    """Visit the terms in ``order``; return how many stay in it, and the largest violation met.

    ``u`` holds the weights of the extra features, kept current like w. A term that is pressed
    against a bound harder than ``firmness`` leaves the order.
    """
    kept, violation, extra = 0, 0.0, _DIRECTIONS + len(w)
    for position in range(len(order)):
        if position + 12 < len(order):  # the order is random, so the processor cannot see ahead
            prefetch(terms, order[position + 12] * terms.shape[1])
            if csr is not None:
                prefetch(csr[2], np.intp(terms[np.uintp(order[position + 8]), _ROW]))
                first = csr[2][np.uintp(terms[np.uintp(order[position + 4]), _ROW])]
                for e in range(first, first + 24, 8):
                    prefetch(csr[0], e)
                    prefetch(csr[1], e)
        t = np.uintp(order[position])
        a, row = terms[t, _A], np.uintp(np.intp(terms[t, _ROW]))
        g = terms[t, _P] + terms[t, _RIDGE] * a
        for e in range(len(u)):
            g += terms[t, np.uintp(extra + e)] * u[e]
        for c in range(len(w)):
            direction = terms[t, np.uintp(_DIRECTIONS + c)]
            if direction != 0:
                score = 0.0
                if dense is not None:
                    score = _dot(w, c, dense, row)
                if csr is not None:
                    for e in range(np.uintp(csr[2][row]), np.uintp(csr[2][row + np.uintp(1)])):
                        score += w[c, np.uint32(csr[1][e])] * csr[0][e]
                g += direction * score

        moved = min(max(a - g * terms[t, _REACH], terms[t, _LOWER]), terms[t, _UPPER])
        held = ((g > 0) & (a == terms[t, _LOWER])) | ((g <= 0) & (a == terms[t, _UPPER]))
        order[np.uintp(kept)] = t
        kept += not (held & (abs(g) > firmness))
        if held:
            continue
        violation, change, terms[t, _A] = max(violation, abs(g)), moved - a, moved
        for e in range(len(u)):
            u[e] += change * terms[t, np.uintp(extra + e)]
        for c in range(len(w)):
            step = change * terms[t, np.uintp(_DIRECTIONS + c)]
            if step != 0:
                if dense is not None:
                    for f in range(w.shape[1]):
                        w[c, f] += step * dense[row, f]
                if csr is not None:
                    for e in range(np.uintp(csr[2][row]), np.uintp(csr[2][row + np.uintp(1)])):
                        w[c, np.uint32(csr[1][e])] += step * csr[0][e]
    return kept, violation


@compiled
def _sweeps(
    dense: Any,
    csr: Any,
    terms: Array,
    order: Array,
    state: tuple[Array, Array, Array],
    rho: float,
    firmness: float,
    shrinking: bool,
    target: float,
    visits: int,
) -> tuple[int, float, int]:
    """Sweep until the terms still in ``order`` meet the target, or about ``visits`` are spent.

    Return how many terms stay, their violation, and the visits made.
    """
    w, u, excess = state
    count, made, seed, violation = len(order), 0, np.uint64(len(order)), np.inf
    while made < visits and violation > target and count:
        made, seed = made + count, shuffle(order[:count], seed)
        first = len(u) - len(excess)
        for e in range(len(excess)):
            excess[e] -= u[first + e]
        count, violation = _sweep(dense, csr, terms, order[:count], w, u, firmness)
        # The excess is √ρ(Aa − Δ). The method of multipliers adds it to u = λ/√ρ once more.
        for e in range(len(excess)):
            excess[e] += u[first + e]
            u[first + e] += excess[e]
            violation = max(violation, 20 * rho**0.5 * abs(excess[e]))
        firmness = violation if shrinking else np.inf
    return count, violation, made


def _side_by_side(columns: Array) -> Array:
    table = lanes.empty.plain(columns.size, columns).reshape(columns.shape[::-1])
    table[:] = columns.T
    return table


def descend_by_coordinates(start: DualPoint, request: Request) -> Proposal:
    """Sweep the terms, dropping those that stay at a bound, until a full sweep moves none."""
    qp, (X, rows, bias) = start.qp, start.qp.term_features
    assert start.w is not None
    lengths = (qp.gram.diagonal if qp.terms is None else squared_norms(X))[rows]
    rho = 0.05 * (float(np.median(lengths)) or float(lengths.mean())) or 1.0
    # It must also be large enough that the variables can move a score by a margin.
    rho = max(rho, 10 * qp.unit / (np.sum(qp.upper - qp.lower) or 1))
    A, _, scales = normalised(qp.equalities, qp.size)
    biases = bias[:, None] * qp.directions[:, : qp.outputs * bool(qp.offset)]
    extra = np.hstack([biases, rho**0.5 * A.T])
    u = np.concatenate([start.a @ biases, start.multipliers.value * scales / rho**0.5])
    curvature = squared_norms(qp.directions) * lengths + squared_norms(extra) + qp.ridge + 1e-300
    columns = start.a, rows, qp.p, qp.lower, qp.upper, qp.ridge, 1 / curvature
    terms = _side_by_side(np.vstack([*columns, qp.directions.T, extra.T]))
    dense, csr = read_only(X), None
    if not isinstance(X, np.ndarray):
        dense, csr = None, read_only((X.data, X.indices, X.indptr))
    state = start.w.T.copy(), u, np.zeros(len(A))
    # Under an equality the violation can be a difference of two gradients, so each gets half.
    target = request.violation * (0.4 if len(A) else 0.8)
    chunk = int(2e8 / (X.size / X.shape[0] + 20))  # visits between looks for Ctrl-C

    steps, converged, violation, shrinking = 0, False, np.inf, bool(request.settings.shrinking)
    while steps < request.steps and not converged:
        # Each round starts from all terms, and ends when those left have gained a digit. They
        # may be unable to meet the equalities, so with any it ends after a while regardless.
        order, goal, first = np.arange(qp.size), 0.0, True
        end = min(request.steps, steps + 10 * qp.size) if len(A) else request.steps
        while steps < end and len(order) and (first or violation > goal):
            checkpoint()
            visits = 1 if first else min(chunk, end - steps)
            firmness = violation if shrinking else np.inf
            count, violation, made = _sweeps(
                dense, csr, terms, order, state, rho, firmness, shrinking, goal, visits
            )
            order, steps = order[:count], steps + made
            if first:
                converged, goal, first = violation <= target, max(target, violation / 30), False
    return Proposal(terms[:, _A].copy(), u[biases.shape[1] :] * rho**0.5 / scales, steps, converged)
