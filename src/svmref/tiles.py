"""Compiled kernel arithmetic, on tiles small enough to stay in the processor's cache.

A tile starts as inner products (BLAS for dense rows, :func:`_sparse_products` for sparse ones),
becomes kernel values in place, and is used at once. Each function serves float32 and float64.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

from svmref.arrays import Array
from svmref.jit import compiled, vectorised

#: What is done to an inner product s. A *shape* is the array (kind, scale, shift, degree).
POWER = 0  # (scale·s + shift) ** degree
GAUSSIAN = 1  # 2 ** (scale·s − h(x) − h(z)), with h(x) = scale·‖x‖²/2
TANH = 2  # tanh(scale·s + shift)

#: Beyond this h(x), expanding ‖x − z‖² into inner products cancels too many digits.
FAR = 256.0
SPARSE_WIDTH = 128


@intrinsic  # type: ignore[untyped-decorator]
def _power_of_two(context: Any, whole: Any) -> Any:
    """2 ** whole, by writing the integer into the exponent bits of a float."""
    bias, mantissa = (127, 23) if whole == types.float32 else (1023, 52)
    bits = ir.IntType(whole.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        exponent = builder.sext(builder.fptosi(arguments[0], ir.IntType(32)), bits)
        pattern = builder.shl(builder.add(exponent, bits(bias)), bits(mantissa))
        return builder.bitcast(pattern, arguments[0].type)

    return whole(whole), emit


@intrinsic  # type: ignore[untyped-decorator]
def _fma(context: Any, x: Any, y: Any, z: Any) -> Any:
    """x·y + z with one rounding."""
    return x(x, y, z), lambda context, builder, signature, arguments: builder.fma(*arguments)


def _exp2(t: Any) -> Any:
    """2 ** t for t ≤ 0. The compiled form below vectorises, which a call of ``exp`` does not."""
    return 2.0**t


@overload(_exp2, jit_options={"fastmath": {"contract"}})
def _compile_exp2(t):  # type: ignore[no-untyped-def]
    # 2^t = 2^whole · 2^rest with |rest| ≤ ½, where a short Taylor series is exact to rounding.
    # Results under 2^least become 0, so that products with them are never slow denormals.
    real, degree, least = (np.float32, 6, -80) if t == types.float32 else (np.float64, 12, -900)
    series = np.array([math.log(2) ** j / math.factorial(j) for j in range(degree + 1)], real)

    def exp2(t):  # type: ignore[no-untyped-def]
        whole = np.rint(t)
        rest, total = t - whole, series[degree]
        for j in range(degree - 1, -1, -1):
            total = total * rest + series[j]
        return total * _power_of_two(whole) if t > real(least) else real(0)

    return exp2


@vectorised
def _mend_distances(tile: Array, X: Array, hx: Array, Z: Array, scale: float) -> None:
    """Recompute from differences the Gaussian exponents that the expansion cannot be trusted on."""
    doubt = 8 * X.shape[1] * np.finfo(tile.dtype).eps
    for i in range(tile.shape[0]):
        if hx[i] > FAR:
            negligible = -64 - doubt * hx[i]
            for j in range(tile.shape[1]):
                if not tile[i, j] < negligible:
                    total = 0.0
                    for f in range(X.shape[1]):
                        total += (X[i, f] - Z[j, f]) ** 2
                    tile[i, j] = -scale * total / 2


@vectorised
def finish(tile: Array, shape: Array, hx: Array, hz: Array, X: Any, Z: Any) -> None:
    """Turn inner products into kernel values, in place. ``X`` and ``Z`` are None if sparse."""
    kind, scale, shift, degree = int(shape[0]), shape[1], shape[2], int(shape[3])
    n, m = tile.shape
    if kind == GAUSSIAN:
        farthest = 0.0
        for i in range(n):
            farthest = max(farthest, hx[i])
        if X is not None and farthest > FAR:
            for i in range(n):
                for j in range(m):
                    tile[i, j] = scale * tile[i, j] - hx[i] - hz[j]
            _mend_distances(tile, X, hx, Z, scale)
            for i in range(n):
                for j in range(m):
                    tile[i, j] = _exp2(tile[i, j])
        else:
            for i in range(n):
                h = hx[i]
                for j in range(m):
                    tile[i, j] = _exp2(scale * tile[i, j] - h - hz[j])
    elif kind == TANH:
        for i in range(n):
            for j in range(m):
                tile[i, j] = math.tanh(scale * tile[i, j] + shift)
    else:
        base = np.empty(m, tile.dtype)
        for i in range(n):
            for j in range(m):
                tile[i, j] = base[j] = scale * tile[i, j] + shift
            for _ in range(degree - 1):
                for j in range(m):
                    tile[i, j] *= base[j]


@vectorised
def _accumulate(tile: Array, coef: Array, out: Array) -> None:
    """out += tile @ coef."""
    if coef.shape[1] == 1:
        weights = coef.reshape(coef.shape[0])
        for i in range(tile.shape[0]):
            total = tile.dtype.type(0)
            for j in range(tile.shape[1]):
                total += tile[i, j] * weights[j]
            out[i, 0] += total
    else:
        part = np.dot(tile, coef)
        for i in range(part.shape[0]):
            for c in range(part.shape[1]):
                out[i, c] += part[i, c]


@compiled
def dense_apply(
    X: Array, hx: Array, Z: Array, hz: Array, shape: Array, coef: Array, out: Array
) -> None:
    """out += K(X, Z) @ coef."""
    height, width = (128, 256) if X.shape[1] < 64 else (512, 256)
    space = np.empty(min(height, len(X)) * width, X.dtype)
    for i in range(0, len(X), height):
        rows = X[i : i + height]
        for j in range(0, len(Z), width):
            columns = Z[j : j + width]
            tile = space[: len(rows) * len(columns)].reshape(len(rows), len(columns))
            np.dot(rows, columns.T, tile)
            finish(tile, shape, hx[i : i + height], hz[j : j + width], rows, columns)
            _accumulate(tile, coef[j : j + width], out[i : i + height])


@vectorised
def _sparse_products(X: Any, first: int, panel: Array, slots: Array, tile: Array) -> None:
    """Inner products of sparse rows with a panel's columns, four non-zeros to a pass."""
    values, features, starts = X
    held, lines = np.empty(len(panel) + 4, panel.dtype), np.empty(len(panel) + 4, np.uint32)
    for i in range(tile.shape[0]):
        count = 0
        for entry in range(starts[first + i], starts[first + i + 1]):
            held[count], lines[count] = values[entry], slots[features[entry]]
            count += lines[count] != 0
        for spare in range(count, count + 4):
            held[spare], lines[spare] = 0, 0
        for j in range(tile.shape[1]):
            tile[i, j] = 0
        for e in range(0, count, 4):
            p, q, r, s = lines[e], lines[e + 1], lines[e + 2], lines[e + 3]
            a, b, c, d = held[e], held[e + 1], held[e + 2], held[e + 3]
            for j in range(tile.shape[1]):
                tile[i, j] += a * panel[p, j] + b * panel[q, j] + c * panel[r, j] + d * panel[s, j]


@compiled
def sparse_apply(
    X: Any, hx: Array, Z: Any, hz: Array, d: int, shape: Array, coef: Any, out: Array
) -> None:
    """out += K(X, Z) @ coef, or out = K(X, Z) if ``coef`` is None, for CSR triples X and Z.

    Rows of Z are spread, a few at a time, into the columns of a dense panel that has one line for
    each feature they use. ``slots`` maps a feature to its line, or to line 0, which stays zero.
    """
    values, features, starts = Z
    height, width, most = 64, SPARSE_WIDTH, 0
    for j in range(0, len(hz), width):
        most = max(most, starts[min(j + width, len(hz))] - starts[j])
    panel = np.zeros((min(most, d) + 1, width), values.dtype)
    slots = np.zeros(d, np.uint32)
    space = np.empty(height * width, values.dtype)
    for j in range(0, len(hz), width):
        m, used = min(width, len(hz) - j), 0
        for column in range(m):
            for entry in range(starts[j + column], starts[j + column + 1]):
                if slots[features[entry]] == 0:
                    used += 1
                    slots[features[entry]] = used
                panel[slots[features[entry]], column] = values[entry]
        for i in range(0, len(hx), height):
            n = min(height, len(hx) - i)
            tile = space[: n * m].reshape(n, m)
            _sparse_products(X, i, panel, slots, tile)
            finish(tile, shape, hx[i : i + n], hz[j : j + m], None, None)
            if coef is None:
                for row in range(n):
                    for column in range(m):
                        out[i + row, np.uintp(j + column)] = tile[row, column]
            else:
                _accumulate(tile, coef[j : j + m], out[i : i + n])
        for column in range(m):
            for entry in range(starts[j + column], starts[j + column + 1]):
                panel[slots[features[entry]], column] = 0
        for entry in range(starts[j], starts[j + m]):
            slots[features[entry]] = 0


@compiled
def gather(K: Array, rows: Array, columns: Array, out: Array) -> None:
    """out = K[rows][:, columns], with no copy between."""
    for i in range(len(rows)):
        row = np.uintp(rows[i])
        for j in range(len(columns)):
            out[i, j] = K[row, np.uintp(columns[j])]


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
def symmetrise(K: Array) -> float:
    """Copy the lower triangle over the upper one, and return the largest change."""
    change = 0.0
    for first in range(0, len(K), 16):
        for j in range(first, len(K)):
            for i in range(first, min(first + 16, j)):
                change = max(change, abs(K[i, j] - K[j, i]))
                K[i, j] = K[j, i]
    return change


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
