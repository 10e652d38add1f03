"""SMO on a block, with most steps taken among the few variables that are still moving.

A step costs a pass over the block, though late in a fit only its free variables move. So their part
of the Hessian is copied out, and the others hear of their steps all at once.
"""

from typing import Any

import numpy as np

from svmref._runtime.arrays import Array
from svmref._runtime.jit import compiled, in_place, vectorised_in_place
from svmref.kernels.native import lanes
from svmref.solvers.smo import inner

#: The steps on the whole block before the first look at what moves.
FIRST_TURN = 256


@in_place
def _list_moving(beta: Array, before: Array, box: Any, place: Array, out: Array) -> tuple[int, int]:
    """List the variables that are free or have just moved. Also count those that met a bound."""
    count, bounded = 0, 0
    for t in range(len(beta)):
        free, moved = box[0][t] < beta[t] < box[1][t], beta[t] != before[t]
        out[count], before[t] = t, beta[t]
        count, bounded = count + ((free or moved) and place[t] >= 0), bounded + (moved and not free)
    return count, bounded


@compiled
def _copied_out(some: Array, block: Any, variables: Any, starts: Array) -> Any:
    """Return the block, the variables and the group starts of ``some`` alone."""
    (Q, place, _, notes, recipe), (v, beta, lower, upper), m = block, variables, len(some)
    width = -(-m // 16) * 16 + 16
    H = lanes.empty((m + 2 + inner.NOTES) * width, v).reshape(-1, width)
    own_diagonal, own_v, own_notes, box = H[m, :m], H[m + 1, :m], H[m + 2 :], np.empty((3, m))
    own_place, own_starts = np.empty(m, np.intp), np.empty(len(starts), np.intp)
    for g in range(len(starts)):
        own_starts[g] = 0
        for i in some:
            own_starts[g] += i < starts[g]
    own_notes[inner.EXCESS, 0] = notes[inner.EXCESS, 0]
    for j, i in enumerate(some):
        at = np.uintp(place[i])
        for t in range(np.uintp(m)):
            H[j, t] = Q[at, np.uintp(some[t])]
        own_place[j], own_diagonal[j], own_notes[inner.LAST, j] = j, H[j, j], notes[inner.LAST, i]
        own_v[j], box[0, j], box[1, j], box[2, j] = v[i], beta[i], lower[i], upper[i]
    own_block = H, own_place, own_diagonal, own_notes, recipe
    return own_block, (own_v, box[0], box[1], box[2]), own_starts


@vectorised_in_place
def _copy_back(some: Array, moved: Array, Q: Array, place: Array, v: Array, beta: Array) -> None:
    for j, i in enumerate(some):
        change, at, beta[i] = Q.dtype.type(moved[j] - beta[i]), np.uintp(place[i]), moved[j]
        for t in range(np.uintp(len(v) if change else 0)):
            v[t] -= change * Q[at, t]


@compiled
def descend(block: Any, variables: Any, starts: Array, goal: float, limit: int) -> int:
    """Do what :func:`.inner.take_steps` does, in turns on the whole block and on a part of it."""
    (Q, place), (v, beta, lower, upper) = block[:2], variables
    n, turn, steps, spent = len(v), FIRST_TURN, 0, 0
    some, before = np.empty(n, np.intp), beta.copy()
    while True:
        taken = inner.take_steps(block, variables, starts, goal, min(turn, limit - steps))
        steps, spent = steps + taken, spent + taken
        if taken < turn or steps >= limit:
            return steps
        m, bounded = _list_moving(beta, before, (lower, upper), place, some)
        # Copying out and back takes as long as so many steps, and is done once those are spent.
        cost = 4 * m * m // n + m // 2
        if spent >= cost and 0 < 2 * m < n and 4 * bounded < turn:
            part, own, own_starts = _copied_out(some[:m], block, variables, starts)
            steps += inner.take_steps(part, own, own_starts, goal, min(20 * spent, limit - steps))
            _copy_back(some[:m], own[1], Q, place, v, beta)
            for i in some[:m]:
                before[i] = beta[i]
            spent = 0
        turn = max(cost // 2, FIRST_TURN // 4)
