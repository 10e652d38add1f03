"""SMO on a block of whole rows, for the all-in-one multiclass machines.

The terms of a row share its kernel values. So a row's own small problem is solved first, at a cost
that does not grow with the block, and only the net change in each class reaches the other rows.
"""

from typing import Any

import numpy as np

from svmref._runtime.arrays import Array
from svmref._runtime.jit import compiled, in_place
from svmref.kernels.native import lanes

#: How far a step goes, where 1 reaches the minimum along it (successive over-relaxation).
_RELAXATION = 1.3


@in_place
def shuffle(order: Array, seed: Any) -> Any:
    """Shuffle by a linear congruential generator, so that results repeat. Return its next seed."""
    for position in range(len(order) - 1, 0, -1):
        seed = seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((seed >> np.uint64(32)) * np.uint64(position + 1)) >> np.uint64(32)
        order[position], order[other] = order[other], order[position]
    return seed


@compiled
def row_steps(
    K: Array,
    offset: float,
    starts: Array,
    classes: Array,
    weights: Array,
    outputs: int,
    paired: bool,
    v: Array,
    beta: Array,
    lower: Array,
    upper: Array,
    target: float,
    limit: int,
) -> int:
    """Sweep the rows until none has a violation above ``target``; return the steps.

    The kernel is K + ``offset``.
    Row r has the terms ``starts[r]:starts[r + 1]``, which are one group if ``paired``. Term t has
    the direction ``weights[t]`` in the outputs ``classes[t]``. A sweep skips the rows that are
    under a share of the worst violation, which is nearly as thrifty as always taking the worst.
    Rows that are far under it are not even looked at, until the others have caught up.
    """
    count, shift = len(K), K.dtype.type(offset)
    width = count // 16 * 16 + 16
    moved = lanes.zeros(outputs * width, K).reshape(outputs, width)  # the change in the scores
    here, change, v_before = np.empty(outputs), np.zeros(outputs), v.copy()
    order, listed, seed = np.arange(count), count, np.uint64(count)
    steps, threshold, recheck = 0, np.inf, np.inf
    while True:
        worst, kept, seed = 0.0, 0, shuffle(order[:listed], seed)
        for position in range(listed):
            r = np.uintp(order[position])
            for c in range(outputs):
                here[c] = moved[c, r]
            first, last, taken = np.uintp(starts[r]), np.uintp(starts[r + 1]), 0
            own = K[r, r] + shift
            while True:
                i, j, rise, fall = first, first, -np.inf, -np.inf
                for t in range(first, last):
                    v_t = v_before[t]
                    for e in range(classes.shape[1]):
                        v_t -= weights[t, e] * here[classes[t, e]]
                    v[t] = v_t
                    if v_t > rise and beta[t] < upper[t]:
                        i, rise = np.uintp(t), v_t
                    if -v_t > fall and beta[t] > lower[t]:
                        j, fall = np.uintp(t), -v_t
                violation = rise + fall if paired else max(rise, fall)
                worst = max(worst, violation)
                if not violation > threshold or taken > 2 * outputs or steps + taken >= limit:
                    break

                # Term i rises and term j falls: both if they are paired, or else the worse one.
                up, down = paired or rise > fall, paired or rise <= fall
                length = 0.0
                for e in range(classes.shape[1]):
                    length += up * weights[i, e] ** 2 + down * weights[j, e] ** 2
                    for f in range(classes.shape[1] if paired else 0):
                        shared = classes[i, e] == classes[j, f]
                        length -= 2 * shared * weights[i, e] * weights[j, f]
                above = upper[i] - beta[i] if up else np.inf
                below = beta[j] - lower[j] if down else np.inf
                step = min(_RELAXATION * violation / max(own * length, 1e-30), above, below)
                if up:
                    beta[i] = upper[i] if step == above else min(beta[i] + step, upper[i])
                if down:
                    beta[j] = lower[j] if step == below else max(beta[j] - step, lower[j])
                for e in range(classes.shape[1]):
                    change[classes[i, e]] += up * step * weights[i, e]
                    change[classes[j, e]] -= down * step * weights[j, e]
                for c in range(outputs):
                    here[c] = moved[c, r] + own * change[c]
                taken += 1

            steps += taken
            if taken or violation > recheck / 2:
                order[position], order[kept] = order[kept], r
                kept += 1
            for c in range(outputs if taken else 0):
                if change[c] != 0:
                    amount, change[c] = K.dtype.type(change[c]), 0
                    for other in range(count):
                        moved[c, other] += amount * (K[r, other] + shift)
        if listed == count and (not worst > target or steps >= limit):
            return steps
        if listed == count:
            recheck = max(worst / 4, target)
        listed = kept if kept and worst > recheck and steps < limit else count
        threshold = max(0.3 * worst, target)
