r"""Newton steps on the free variables of a block, which finish what SMO would crawl to.

In the variables β every equality is the sum over a group. With :math:`E` the groups' indicators and
:math:`g` the gradient, a step minimises :math:`g^\top d + \tfrac12 d^\top H d` subject to
:math:`E^\top d = 0`, where :math:`H = Q + \rho E E^\top + \delta I`. The term in ρ changes no such
step. With δ even a singular Hessian has a factor, and the step runs down its flat side to a bound.

One array holds :math:`[R \mid R^{-\top} E \mid -R^{-\top} g]`, with :math:`R^\top R = H`. The
operations on rows that make or shrink :math:`R` keep the other columns current.
"""

from typing import Any

import numpy as np

from svmref._runtime.arrays import Array
from svmref._runtime.jit import in_place, vectorised, vectorised_in_place
from svmref.kernels.native import lanes
from svmref.kernels.native.lanes import load, store

#: δ, as a share of the diagonal.
RIDGE = 1e-12
#: Stands in for a pivot that is not positive. It holds its variable still.
_RIGID = 1e100
#: The entries of R that one call may pass over, so that Ctrl-C is soon heard.
_MOST_WORK = 1e9


@in_place
def _eliminate(R: Array, j: Any, width: int) -> None:
    """Take from row j and the next three what the finished rows above them explain."""
    count, stride = lanes.width(R), R.shape[1]
    for left in range(j // count * count, width if j else 0, count):
        at = j * stride + left
        if not lanes.FOUR_FIT:
            for r in range(4):
                a = load(R, at + r * stride)
                for k in range(np.uintp(j)):
                    a = a - R[k, np.uintp(j + r)] * load(R, np.intp(k) * stride + left)
                store(R, at + r * stride, a)
            continue
        a, b = load(R, at), load(R, at + stride)
        c, d = load(R, at + 2 * stride), load(R, at + 3 * stride)
        for k in range(np.uintp(j)):
            above, weights = load(R, np.intp(k) * stride + left), R[k, j:]
            a, b = a - weights[0] * above, b - weights[1] * above
            c, d = c - weights[2] * above, d - weights[3] * above
        store(R, at, a)
        store(R, at + stride, b)
        store(R, at + 2 * stride, c)
        store(R, at + 3 * stride, d)


@vectorised_in_place
def _factorise(R: Array, m: int, width: int, diagonal: Array) -> None:
    """Overwrite the upper part of the first ``m`` rows with their Cholesky factor."""
    for j in range(np.uintp(m)):
        whole = j & ~np.uintp(3) if m > 24 else np.uintp(0)
        if j == whole:
            _eliminate(R, np.intp(j), width)
        for k in range(whole, j):
            a = R[k, j]
            for t in range(j, np.uintp(width)):
                R[j, t] -= a * R[k, t]
        pivot = np.sqrt(R[j, j]) if R[j, j] > abs(diagonal[j]) * RIDGE / 2 else _RIGID
        for t in range(j, np.uintp(width)):
            R[j, t] *= 1 / pivot
        R[j, j] = pivot


@vectorised_in_place
def _remove(R: Array, m: int, width: int, gone: int) -> None:
    """Drop a variable's column. Rotations of neighbouring rows restore the triangle."""
    one, end = np.uintp(1), np.uintp(width - 1)
    for j in range(np.uintp(m)):
        for t in range(np.uintp(max(gone, int(np.intp(j)) - 1)), end):
            R[j, t] = R[j, t + one]
    for j in range(np.uintp(gone), np.uintp(m - 1)):
        length = np.sqrt(R[j, j] ** 2 + R[j + one, j] ** 2)
        cos, sin = R[j, j] / length, R[j + one, j] / length
        for t in range(j, end):
            above, below = R[j, t], R[j + one, t]
            R[j, t], R[j + one, t] = cos * above + sin * below, cos * below - sin * above


@vectorised_in_place
def _direction(R: Array, m: int, width: int, d: Array) -> None:
    """Make the columns beside R orthogonal, which imposes the equalities. Then solve for d."""
    for c in range(m, width - 1):
        for later in range(c + 1, width):
            square, overlap = 1e-300, 0.0
            for j in range(m):
                square += R[j, c] ** 2
                overlap += R[j, c] * R[j, later]
            for j in range(m):
                R[j, later] -= overlap / square * R[j, c]
    for j in range(m - 1, -1, -1):
        rest = R[j, width - 1]
        for t in range(np.uintp(j + 1), np.uintp(m)):
            rest -= R[np.uintp(j), t] * d[t]
        d[j] = rest / R[j, j]


@vectorised
def newton_steps(
    Q: Array,
    place: Array,
    v: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    group: Array,
    groups: int,
    free: Array,
) -> int:
    """Minimise over the ``free`` variables, fixing each one that meets a bound on the way.

    ``v`` is minus the gradient, and row i of the Hessian is ``Q[place[i]]``. Return the steps.
    """
    m = len(free)
    height, stride = m + 3, (m + groups + 32) // 32 * 32 + 8  # whole lanes, in groups of four rows
    R, d = lanes.zeros(height * stride, beta).reshape(height, stride), np.empty(m)
    moving, before, logs, count = np.empty(m, np.intp), np.empty(m), 0.0, 0
    for i in free:
        if Q[place[i], i] != 0:
            logs, count = logs + np.log(abs(Q[place[i], i])), count + 1
    rho = np.exp(logs / max(count, 1))  # a typical diagonal entry, which one far row cannot set
    for j in range(m):
        i = free[j]
        for k in range(np.uintp(j), np.uintp(m)):
            t = np.uintp(free[k])
            R[j, k] = Q[np.uintp(place[i]), t] + (rho if group[t] == group[i] and groups else 0)
        R[j, j] += RIDGE * (abs(R[j, j]) + 1e-3 * rho)
        for g in range(groups):
            R[j, m + g] = group[i] == g
        R[j, m + groups], d[j] = v[i], R[j, j]
        moving[j], before[j] = i, beta[i]
    _factorise(R, m, m + groups + 1, d)

    steps = 0
    while m and steps * m * m < _MOST_WORK:
        steps += 1
        _direction(R, m, m + groups + 1, d)
        for g in range(groups):  # however ill-conditioned H is, the sums must hold
            total, count = 0.0, 0
            for j in range(m):
                total += d[j] * (group[moving[j]] == g)
                count += group[moving[j]] == g
            for j in range(m):
                d[j] -= total / count if group[moving[j]] == g else 0.0
        length, blocker = 1.0, -1
        for j in range(m):
            room = (upper[moving[j]] if d[j] > 0 else lower[moving[j]]) - beta[moving[j]]
            if abs(room) < length * abs(d[j]):
                length, blocker = room / d[j], j
        for j in range(m):
            i = moving[j]
            beta[i] = min(max(beta[i] + length * d[j], lower[i]), upper[i])
            R[j, m + groups] *= 1 - length
        if blocker < 0:
            break
        i = moving[blocker]
        beta[i] = upper[i] if d[blocker] > 0 else lower[i]
        _remove(R, m, m + groups + 1, blocker)
        m -= 1
        for j in range(blocker, m):
            moving[j] = moving[j + 1]

    for j in range(len(free)):
        change, at = beta[free[j]] - before[j], np.uintp(place[free[j]])
        for k in range(np.uintp(len(v))):
            v[k] -= change * Q[at, k]
    return steps
