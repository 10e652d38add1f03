"""SMO on a block, with most steps taken among the few variables that are still moving.

A step costs a pass over the block, though late in a fit only its free variables move. So their part
of the Hessian is copied out, and the others hear of their steps all at once.
"""

from typing import Any

import numpy as np

from svmref._runtime.arrays import Array
from svmref._runtime.jit import compiled, in_place, vectorised
from svmref.kernels.native import lanes
from svmref.solvers.smo import inner

#: The steps on the whole block before the first look at what moves.
FIRST_TURN = 256


@in_place
def _steps(
    block: Any, v: Array, beta: Array, box: Any, starts: Array, goal: float, steps: int, limit: int
) -> int:
    given = block, v, beta, box[0], box[1]
    if len(starts):
        return inner.pair_steps(*given, starts, goal, steps, limit)
    return inner.single_steps(*given, goal, steps, limit)


@vectorised
def _steps_among(
    some: Array,
    block: Any,
    v: Array,
    beta: Array,
    box: Any,
    starts: Array,
    goal: float,
    steps: int,
    limit: int,
) -> int:
    """The same, with all but ``some`` variables held still."""
    (Q, place, diagonal, masks, recipe), (lower, upper), m = block, box, len(some)
    width = -(-m // 16) * 16
    H = lanes.empty((m + 2) * width, v).reshape(m + 2, width)
    own_v, own_diagonal, own = H[m, :m], H[m + 1, :m], np.empty((3, m))
    own_place, own_starts = np.empty(m, np.intp), np.empty(len(starts), np.intp)
    for g in range(len(starts)):
        own_starts[g] = 0
        for i in some:
            own_starts[g] += i < starts[g]
    for j, i in enumerate(some):
        own_place[j], own_v[j], own_diagonal[j] = j, v[i], diagonal[i]
        own[0, j], own[1, j], own[2, j], at = beta[i], lower[i], upper[i], np.uintp(place[i])
        for t in range(np.uintp(m)):
            H[j, t] = Q[at, np.uintp(some[t])]
    smaller = H, own_place, own_diagonal, masks, recipe
    steps = _steps(smaller, own_v, own[0], (own[1], own[2]), own_starts, goal, steps, limit)
    for j, i in enumerate(some):
        change, at, beta[i] = Q.dtype.type(own[0, j] - beta[i]), np.uintp(place[i]), own[0, j]
        for t in range(np.uintp(len(v) if change else 0)):
            v[t] -= change * Q[at, t]
    return steps


@compiled
def _in_turns(
    block: Any, v: Array, beta: Array, box: Any, starts: Array, goal: float, steps: int, limit: int
) -> int:
    """Take turns on the whole block and among the variables that move."""
    (lower, upper), place, n = box, block[1], len(v)
    turn, spent = FIRST_TURN, 0
    some, before = np.empty(n, np.intp), np.empty(n)
    while True:
        for t in range(n):
            before[t] = beta[t]
        end = min(steps + turn, limit)
        steps, spent = _steps(block, v, beta, box, starts, goal, steps, end), spent + turn
        if steps < end or steps >= limit:
            return steps
        m, bounded = 0, 0
        for t in range(n):
            free = lower[t] < beta[t] < upper[t]
            bounded += not free and beta[t] != before[t]
            some[m] = t
            m += (free or beta[t] != before[t]) and place[t] >= 0
        # The copy and the update take as long as so many steps, and are made once those are spent.
        cost = 4 * m * m // n + m // 2
        if spent >= cost and 2 * m < n and 8 * bounded < turn:
            end = min(steps + 8 * spent, limit)
            steps, spent = _steps_among(some[:m], block, v, beta, box, starts, goal, steps, end), 0
        turn = max(cost // 2, FIRST_TURN // 4)


@in_place
def descend(
    block: Any, v: Array, beta: Array, box: Any, starts: Array, goal: float, steps: int, limit: int
) -> int:
    """Run SMO on β and its negative gradient v, in place, and return the count of ``steps``.

    Each group ``starts[g]:starts[g + 1]`` keeps its sum; no ``starts`` means no equality. It stops
    at a KKT violation of ``goal``, or when the count reaches ``limit``.
    """
    if min(len(v), limit - steps) <= FIRST_TURN:
        return _steps(block, v, beta, box, starts, goal, steps, limit)
    return _in_turns(block, v, beta, box, starts, goal, steps, limit)
