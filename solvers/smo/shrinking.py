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
def _copied_out(some: Array, Q: Array, place: Array, variables: Any, starts: Array) -> Any:
    """Return the Hessian, places, diagonal, variables and group starts of ``some`` alone."""
    (v, beta, lower, upper), m = variables, len(some)
    width = -(-m // 16) * 16
    H, box = lanes.empty((m + 2) * width, v).reshape(m + 2, width), np.empty((3, m))
    own_place, own_starts = np.empty(m, np.intp), np.empty(len(starts), np.intp)
    for g in range(len(starts)):
        own_starts[g] = 0
        for i in some:
            own_starts[g] += i < starts[g]
    for j, i in enumerate(some):
        at = np.uintp(place[i])
        for t in range(np.uintp(m)):
            H[j, t] = Q[at, np.uintp(some[t])]
        own_place[j], H[m, j], H[m + 1, j] = j, H[j, j], v[i]
        box[0, j], box[1, j], box[2, j] = beta[i], lower[i], upper[i]
    return H, own_place, H[m, :m], (H[m + 1, :m], box[0], box[1], box[2]), own_starts


@vectorised_in_place
def _copy_back(some: Array, moved: Array, Q: Array, place: Array, v: Array, beta: Array) -> None:
    for j, i in enumerate(some):
        change, at, beta[i] = Q.dtype.type(moved[j] - beta[i]), np.uintp(place[i]), moved[j]
        for t in range(np.uintp(len(v) if change else 0)):
            v[t] -= change * Q[at, t]


@compiled
def descend(block: Any, variables: Any, starts: Array, goal: float, steps: int, limit: int) -> int:
    """Do what :func:`.inner.take_steps` does, in turns on the whole block and on a part of it."""
    (Q, place, _, masks, recipe), (v, beta, lower, upper) = block, variables
    n, turn, spent = len(v), FIRST_TURN, 0
    some, before = np.empty(n, np.intp), beta.copy()
    while True:
        end = min(steps + turn, limit)
        steps, spent = inner.take_steps(block, variables, starts, goal, steps, end), spent + turn
        if steps < end or steps >= limit:
            return steps
        m, bounded = _list_moving(beta, before, (lower, upper), place, some)
        # Copying out and back takes as long as so many steps, and is done once those are spent.
        cost = 4 * m * m // n + m // 2
        if spent >= cost and 2 * m < n and 4 * bounded < turn:
            H, own_place, diagonal, own, own_starts = _copied_out(
                some[:m], Q, place, variables, starts
            )
            part, end = (H, own_place, diagonal, masks, recipe), min(steps + 20 * spent, limit)
            steps, spent = inner.take_steps(part, own, own_starts, goal, steps, end), 0
            _copy_back(some[:m], own[1], Q, place, v, beta)
            for i in some[:m]:
                before[i] = beta[i]
        turn = max(cost // 2, FIRST_TURN // 4)
