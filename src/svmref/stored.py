"""Compiled loops over a kernel matrix that is held in memory."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from svmref.arrays import Array
from svmref.jit import compiled, vectorised


@intrinsic  # type: ignore[untyped-decorator]
def _fma(context: Any, x: Any, y: Any, z: Any) -> Any:
    """x·y + z with one rounding."""
    return x(x, y, z), lambda context, builder, signature, arguments: builder.fma(*arguments)


@compiled
def gather(K: Array, rows: Array, columns: Array, out: Array, left: int) -> None:
    """Write K[rows][:, columns] to ``out``, from its column ``left`` on."""
    for i in range(len(rows)):
        row = np.uintp(rows[i])
        for j in range(len(columns)):
            out[i, np.uintp(left + j)] = K[row, np.uintp(columns[j])]


@vectorised
def row_sum(K: Array, rows: Array, coef: Array) -> Array:
    """Return coef @ K[rows], with no copy between."""
    out, last = np.zeros(K.shape[1]), len(rows) - 1
    for i in range(0, len(rows), 4):  # four rows to a pass; past the end their weight is zero
        p, q, r, s = rows[i], rows[min(i + 1, last)], rows[min(i + 2, last)], rows[min(i + 3, last)]
        a, b = coef[i], coef[i + 1] if i + 1 <= last else K.dtype.type(0)
        c = coef[i + 2] if i + 2 <= last else K.dtype.type(0)
        d = coef[i + 3] if i + 3 <= last else K.dtype.type(0)
        for j in range(K.shape[1]):
            out[j] += a * K[p, j] + b * K[q, j] + c * K[r, j] + d * K[s, j]
    return out


@compiled
def mirror(K: Array, top: int, bottom: int) -> None:
    """Copy some rows of the lower triangle to the columns of the upper one."""
    for first in range(0, bottom, 8):
        for j in range(np.uintp(max(first, top)), np.uintp(bottom)):
            for i in range(np.uintp(first), np.minimum(np.uintp(first + 8), j)):
                K[i, j] = K[j, i]


@compiled
def asymmetry(K: Array) -> float:
    """Return the largest |K_ij − K_ji|."""
    largest = 0.0
    for first in range(0, len(K), 8):
        for j in range(first, len(K)):
            for i in range(first, min(first + 8, j)):
                largest = max(largest, abs(K[i, j] - K[j, i]))
    return largest


@compiled
def accurate_sum(K: Array, rows: Array, coef: Array) -> Array:
    """Return K[rows].T @ coef as if computed with twice the precision.

    Each product and each addition yields its own rounding error exactly, and the errors are summed
    on the side (the Dot2 scheme of Ogita, Rump and Oishi, 2005).
    """
    high, low = np.zeros((coef.shape[1], K.shape[1])), np.zeros((coef.shape[1], K.shape[1]))
    for i in range(len(rows)):
        row = rows[i]
        for c in range(coef.shape[1]):
            weight = coef[i, c]
            if weight != 0:
                for j in range(K.shape[1]):
                    product, before = weight * K[row, j], high[c, j]
                    total = before + product
                    taken = total - before
                    lost = (before - (total - taken)) + (product - taken)
                    low[c, j] += lost + _fma(weight, K[row, j], -product)
                    high[c, j] = total
    out = np.empty((K.shape[1], coef.shape[1]))
    for c in range(coef.shape[1]):
        for j in range(K.shape[1]):
            out[j, c] = high[c, j] + low[c, j]
    return out
