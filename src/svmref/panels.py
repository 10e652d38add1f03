"""Compiled values of the RBF and polynomial kernels.

Both are a curve of the *exponent* s = scale·⟨x, z⟩ − h(x) − h(z). A *shape* is the array
(degree, scale), where degree 0 stands for the RBF's 2^s, and any other for s^degree.

*Rows* are the CSR arrays (values, features, starts) and h. To evaluate them, one side is spread
into *panels*, which have a lane for each row and a line for each feature. A row of the other side
then costs one multiply-add of lanes for each of its non-zeros, and its sum never leaves the
registers. ``slots`` maps a feature to its line: line 0 stays zero, and line 1 holds −h.

Each function serves float32 and float64.
"""

from typing import Any

import numpy as np

from svmref import lanes
from svmref.arrays import Array
from svmref.jit import compiled, vectorised
from svmref.lanes import load, store

#: Beyond this h(x), expanding ‖x − z‖² into inner products cancels too many digits.
FAR = 256.0
#: A panel of so few features stays in the L1 cache, so each keeps its own line.
NARROW = 126
#: Rows evaluated against a panel before their values are used, while those are still in cache.
_HEIGHT = 32


@compiled
def pack(X: Array, centre: Array, full: bool) -> tuple[Array, Array, Array]:
    """Return the CSR arrays of X − centre. ``full`` rows keep their zeros."""
    values, features = np.empty(X.size + 1), np.empty(X.size + 1, np.uint32)
    starts, count = np.zeros(len(X) + 1, np.uintp), np.uintp(0)
    for i in range(len(X)):
        for f in range(X.shape[1]):
            value = X[i, f] - centre[f]
            values[count], features[count] = value, f
            count += np.uintp(full or value != 0)
        starts[i + 1] = count
    return values[:count], features[:count], starts


@vectorised
def squared_lengths(values: Array, starts: Array) -> Array:
    """Return ‖x‖² for each CSR row."""
    out = np.empty(len(starts) - 1)
    for i in range(len(out)):
        total = 0.0
        for e in range(starts[i], starts[i + 1]):
            total += values[e] * values[e]
        out[i] = total
    return out


@compiled
def _distance(X: Any, x: int, Z: Any, z: int) -> float:
    """‖x − z‖² from the differences, merging two sorted rows."""
    e, e_end, g, g_end = X[2][x], X[2][x + 1], Z[2][z], Z[2][z + 1]
    total, one = 0.0, np.uintp(1)
    while e < e_end or g < g_end:
        left = e < e_end and (g == g_end or X[1][e] <= Z[1][g])
        right = g < g_end and (e == e_end or Z[1][g] <= X[1][e])
        total += ((X[0][e] if left else 0.0) - (Z[0][g] if right else 0.0)) ** 2
        e, g = e + one if left else e, g + one if right else g
    return total


@compiled
def _is_doubtful(s: float, h: float, terms: int) -> bool:
    """Whether a far row's exponent, a sum of so many terms, may be more than negligible."""
    return not s < -64 - 8 * terms * np.finfo(type(s)).eps * h


@compiled
def _curve(s: Any, degree: int) -> Any:
    if degree == 0:
        return lanes.exp2(s)
    power = s
    for _ in range(degree - 1):
        power = power * s
    return power


@compiled
def new_slots(d: int) -> Array:
    """Give each of a few features a line. Many get theirs as they are met."""
    slots = np.zeros(d, np.uint32)
    for f in range(d if d <= NARROW else 0):
        slots[f] = f + 2
    return slots


@compiled
def spread(Z: Any, chosen: Array, shape: Array, slots: Array) -> Array:
    """Return the chosen rows as panels, shape (panels, lines, lanes), and fill in ``slots``."""
    values, features, starts, h = Z
    width, lines, scale = lanes.width(values), len(slots) + 2, shape[1]
    if len(slots) > NARROW:
        slots[:], lines = 0, 2
        for z in chosen:
            for e in range(starts[z], starts[z + 1]):
                if slots[features[e]] == 0:
                    slots[features[e]] = lines
                    lines += 1
    count = -(-len(chosen) // width)
    panels = lanes.zeros(count * lines * width, values).reshape(count, lines, width)
    full = len(slots) <= NARROW and len(values) == len(slots) * len(h)
    for panel in range(count):
        some = chosen[panel * width : (panel + 1) * width]
        for lane in range(len(some)):
            z = np.uintp(some[lane])
            panels[panel, 1, lane] = -h[z]
            for e in range(starts[z], starts[z] if full else starts[z + np.uintp(1)]):
                panels[panel, slots[features[e]], lane] = scale * values[e]
        for f in range(len(slots) if full else 0):  # the same, with the stores in order
            for lane in range(len(some)):
                panels[panel, f + 2, lane] = scale * values[np.uintp(some[lane] * len(slots) + f)]
    return panels


@compiled
def evaluate(
    X: Any, rows: Array, Z: Any, chosen: Array, shape: Array, slots: Array, panels: Array, out: Array
) -> None:
    """out[i, j] = K(X[rows[i]], Z[chosen[j]]), in whole panels: spare lanes get finite values."""
    values, features, starts, h = X
    degree, (count, lines, _), width = int(shape[0]), panels.shape, lanes.width(values)
    for i in range(len(rows)):
        x = np.uintp(rows[i])
        start, size = starts[x], np.intp(starts[x + np.uintp(1)] - starts[x])
        for panel in range(count):
            base, first = panel * lines * width, i * out.shape[1] + panel * width
            s = load(panels, base + width) - h[x]
            if size == len(slots) <= NARROW:  # a full row, which need not look up its lines
                for f in range(size):
                    s = s + values[start + np.uintp(f)] * load(panels, base + (f + 2) * width)
            else:
                for e in range(start, start + np.uintp(size)):
                    s = s + values[e] * load(panels, base + np.intp(slots[features[e]]) * width)
            if degree == 0 and h[x] > FAR:
                store(out, first, s)
                for j in range(panel * width, min((panel + 1) * width, len(chosen))):
                    if _is_doubtful(out[i, j], h[x], size + 2):
                        out[i, j] = -shape[1] * _distance(X, rows[i], Z, chosen[j]) / 2
                s = load(out, first)
            store(out, first, _curve(s, degree))


@compiled
def fill(X: Any, rows: Array, Z: Any, chosen: Array, d: int, shape: Array, out: Array) -> None:
    """out = K(X[rows], Z[chosen])."""
    width, slots = lanes.width(out), new_slots(d)
    tile = lanes.zeros(_HEIGHT * width, out).reshape(_HEIGHT, width)
    for left in range(0, len(chosen), width):
        some = chosen[left : left + width]
        panel = spread(Z, some, shape, slots)
        for top in range(0, len(rows), _HEIGHT):
            evaluate(X, rows[top : top + _HEIGHT], Z, some, shape, slots, panel, tile)
            for i in range(min(_HEIGHT, len(rows) - top)):
                if len(some) == width:
                    store(out, (top + i) * out.shape[1] + left, load(tile, i * width))
                else:
                    for j in range(len(some)):
                        out[top + i, left + j] = tile[i, j]


@compiled
def apply(
    X: Any,
    rows: Array,
    Z: Any,
    chosen: Array,
    d: int,
    shape: Array,
    coef: Array,
    own: Array,
    out: Array,
    back: Array,
) -> None:
    """With K = K(X[rows], Z[chosen]), out += K @ coef; and back += Kᵀ @ own, if ``own`` has rows."""
    width, slots, outputs = lanes.width(coef), new_slots(d), coef.shape[1]
    tile = lanes.zeros(_HEIGHT * width, coef).reshape(_HEIGHT, width)
    part = lanes.zeros(2 * outputs * width, coef).reshape(2 * outputs, width)
    # With many outputs most coefficients are zero, so list the others once.
    sources, classes = np.empty(coef.size, np.uint32), np.empty(coef.size, np.uint32)
    ends = np.zeros(len(chosen) // _HEIGHT + 2, np.intp)
    for group, top in enumerate(range(0, len(chosen), _HEIGHT)):
        count = ends[group]
        for j in range(top, min(top + _HEIGHT, len(chosen))):
            for c in range(outputs):
                if coef[j, c] != 0:
                    sources[count], classes[count] = j, c
                    count += 1
        ends[group + 1] = count

    for first in range(0, len(rows), width):
        some = rows[first : first + width]
        panel = spread(X, some, shape, slots)
        part[:] = 0  # the sums for each output, and then `own` in lanes
        for i in range(len(some) if len(own) else 0):
            for c in range(outputs):
                part[outputs + c, i] = own[first + i, c]
        for group, top in enumerate(range(0, len(chosen), _HEIGHT)):
            evaluate(Z, chosen[top : top + _HEIGHT], X, some, shape, slots, panel, tile)
            if outputs == 1:
                total = load(part, 0)
                for j in range(min(_HEIGHT, len(chosen) - top)):
                    total = total + coef[np.uintp(top + j), 0] * load(tile, j * width)
                store(part, 0, total)
            else:
                for e in range(np.uintp(ends[group]), np.uintp(ends[group + 1])):
                    j, c = np.intp(sources[e]), np.intp(classes[e])
                    term = coef[sources[e], classes[e]] * load(tile, (j - top) * width)
                    store(part, c * width, load(part, c * width) + term)
            for j in range(min(_HEIGHT, len(chosen) - top) if len(own) else 0):
                for c in range(outputs):
                    terms = load(tile, j * width) * load(part, (outputs + c) * width)
                    back[top + j, c] += lanes.total(terms)
            if group % 16 == 15 or top + _HEIGHT >= len(chosen):  # keeps float32 sums short
                for c in range(outputs):
                    for i in range(len(some)):
                        out[np.uintp(first + i), c] += part[c, i]
                        part[c, i] = 0


@vectorised
def finish(tile: Array, X: Array, hx: Array, Z: Array, hz: Array, shape: Array) -> None:
    """Turn the inner products of dense rows into kernel values, in place."""
    width, degree, scale = lanes.width(tile), int(shape[0]), shape[1]
    spare, whole = lanes.zeros(width, tile), len(Z) // width * width
    for i in range(len(X)):
        h = hx[i]
        for j in range(len(Z)):
            tile[i, j] = scale * tile[i, j] - h - hz[j]
        for j in range(len(Z) if degree == 0 and h > FAR else 0):
            if _is_doubtful(tile[i, j], h, X.shape[1]):
                total = 0.0
                for f in range(X.shape[1]):
                    total += (X[i, f] - Z[j, f]) ** 2
                tile[i, j] = -scale * total / 2
        for first in range(i * len(Z), i * len(Z) + whole, width):
            store(tile, first, _curve(load(tile, first), degree))
        for j in range(whole, len(Z)):
            spare[j - whole] = tile[i, j]
        store(spare, 0, _curve(load(spare, 0), degree))
        for j in range(whole, len(Z)):
            tile[i, j] = spare[j - whole]
