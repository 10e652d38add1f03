"""Compiled values of the RBF, polynomial and sigmoid kernels.

Each is a curve of s = scale·⟨x, z⟩ − h(x) − h(z). A *shape* is the array (degree, scale). The curve
is s^degree, but for the two degrees that stand for the RBF's 2^s and the sigmoid's tanh s.

*Rows* are the CSR arrays (values, features, starts) and h. To evaluate them, one side is spread
into *panels*, which have a lane for each row and a line for each feature. A row of the other side
then costs one multiply-add of lanes for each of its non-zeros, and its sum never leaves the
registers. ``slots`` maps a feature to its line: line 0 stays zero, and line 1 holds −h.

Each function serves float32 and float64.
"""

from typing import Any

import numpy as np

from svmref._runtime.arrays import Array
from svmref._runtime.jit import compiled, in_place, vectorised
from svmref.kernels.native import lanes
from svmref.kernels.native.lanes import load, store

EXP2, TANH = 0, -1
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
def _negligible(h: float, terms: Any) -> float:
    """The exponent under which a far row's value is nothing, for all the rounding of its terms."""
    return float(-64 - 8 * terms * np.finfo(type(h)).eps * h)


@compiled
def _by_differences(X: Any, x: int, scale: float, slots: Array, panels: Array, s: Array) -> None:
    """Mend a far row's s, wherever its value may be more than nothing."""
    values, features, starts, h = X
    width, lines, alone = lanes.width(values), panels.shape[1], values.dtype.type(0)
    bound = _negligible(h[x], starts[x + 1] - starts[x] + 2)
    row = np.empty(0, values.dtype)
    for panel in range(len(panels)):
        if lanes.all_below(load(s, panel * width), bound):
            continue
        if not len(row):  # x, in the panels' lines; ``alone`` is ‖x‖² in features that they lack
            row = np.zeros(lines, values.dtype)
            for e in range(starts[x], starts[x + 1]):
                row[slots[features[e]]] = values[e]
                if slots[features[e]] == 0:
                    alone += values[e] * values[e]
        total = load(panels, 0) + alone
        for line in range(2, lines):
            difference = load(panels, (panel * lines + line) * width) - row[line]
            total = total + difference * difference
        store(s, panel * width, -scale / 2 * total)


@in_place
def _curve(s: Array, count: int, degree: int) -> None:
    """Apply the curve to the first ``count`` entries of ``s``, which must be whole lanes."""
    width = lanes.width(s)
    if degree == EXP2:
        for first in range(0, count, width):
            store(s, first, lanes.exp2(load(s, first)))
    elif degree == TANH:
        for first in range(0, count, width):
            store(s, first, lanes.tanh(load(s, first)))
    else:
        for first in range(0, count, width):
            power = base = load(s, first)
            for _ in range(degree - 1):
                power = power * base
            store(s, first, power)


@in_place
def _is_full(X: Any, d: int) -> bool:
    """Whether every row has every feature."""
    return len(X[0]) == d * len(X[3])


@in_place
def _has_own_lines(X: Any, d: int) -> bool:
    """Whether each feature keeps a line. Otherwise they get theirs as they are met."""
    return d <= NARROW or _is_full(X, d)


@in_place
def _is_direct(X: Any, slots: Array) -> bool:
    """Whether entry f of each row belongs on line f + 2."""
    if not _is_full(X, len(slots)):
        return False
    misplaced = False
    for f in range(len(slots) if len(slots) > NARROW else 0):
        misplaced |= slots[f] != f + 2
    return not misplaced


@in_place
def takes_fours(X: Any, slots: Array) -> bool:
    """Whether :func:`evaluate` reads a panel only once for four rows."""
    return lanes.FOUR_FIT and _is_direct(X, slots)


@compiled
def new_slots(side: Any, d: int) -> Array:
    """Return the ``slots`` for the ``side`` whose rows are to be spread."""
    slots = np.zeros(d, np.uint32)
    for f in range(d if _has_own_lines(side, d) else 0):
        slots[f] = f + 2
    return slots


@compiled
def spread(Z: Any, chosen: Array, slots: Array) -> Array:
    """Return the chosen rows as panels, shape (panels, lines, lanes), and fill in ``slots``."""
    values, features, starts, h = Z
    width, lines = lanes.width(values), len(slots) + 2
    if not _has_own_lines(Z, len(slots)):
        lines = 2
        for z in chosen:
            for e in range(starts[z], starts[z + 1]):
                if slots[features[e]] == 0:
                    slots[features[e]] = lines
                    lines += 1
    count = -(-len(chosen) // width)
    panels = lanes.zeros(count * lines * width, values).reshape(count, lines, width)
    full = _is_full(Z, len(slots))
    for panel in range(count):
        some = chosen[panel * width : (panel + 1) * width]
        for lane in range(len(some)):
            z = np.uintp(some[lane])
            panels[panel, 1, lane] = -h[z]
            for e in range(starts[z], starts[z] if full else starts[z + np.uintp(1)]):
                panels[panel, slots[features[e]], lane] = values[e]
        for f in range(len(slots) if full else 0):  # the same, with the stores in order
            for lane in range(len(some)):
                panels[panel, f + 2, lane] = values[np.uintp(some[lane] * len(slots) + f)]
    return panels


@compiled
def _release(Z: Any, chosen: Array, slots: Array) -> None:
    """Free the slots that :func:`spread` has filled."""
    if not _has_own_lines(Z, len(slots)):
        for z in chosen:
            for e in range(Z[2][z], Z[2][z + 1]):
                slots[Z[1][e]] = 0


@in_place
def evaluate(X: Any, rows: Array, shape: Array, slots: Array, panels: Array, out: Array) -> None:
    """Write K(X[rows], panels) to ``out``, which has a column for each lane of each panel."""
    values, features, starts, h = X
    degree, scale, (count, lines, _) = int(shape[0]), shape[1], panels.shape
    width, d, stride = lanes.width(values), len(slots), out.shape[1]
    full = _is_direct(X, slots)
    # One row waits on each multiply-add before the next. Four keep the processor busy.
    fours = len(rows) // 4 * 4 if full and lanes.FOUR_FIT else 0
    for panel in range(count):
        base, left = panel * lines * width, panel * width
        for i in range(0, fours, 4):
            x0, x1 = np.uintp(rows[i]), np.uintp(rows[i + 1])
            x2, x3 = np.uintp(rows[i + 2]), np.uintp(rows[i + 3])
            s0 = s1 = s2 = s3 = load(panels, base)
            for f in range(np.uintp(d)):
                z = load(panels, base + (np.intp(f) + 2) * width)
                s0, s1 = s0 + values[starts[x0] + f] * z, s1 + values[starts[x1] + f] * z
                s2, s3 = s2 + values[starts[x2] + f] * z, s3 + values[starts[x3] + f] * z
            z = load(panels, base + width)
            store(out, i * stride + left, scale * s0 + (z - h[x0]))
            store(out, (i + 1) * stride + left, scale * s1 + (z - h[x1]))
            store(out, (i + 2) * stride + left, scale * s2 + (z - h[x2]))
            store(out, (i + 3) * stride + left, scale * s3 + (z - h[x3]))
        for i in range(fours, len(rows)):
            x, s = np.uintp(rows[i]), load(panels, base)
            start, end = starts[x], starts[x + np.uintp(1)]
            if full:
                for f in range(np.uintp(d)):
                    s = s + values[start + f] * load(panels, base + (np.intp(f) + 2) * width)
            else:
                for e in range(start, end):
                    s = s + values[e] * load(panels, base + np.intp(slots[features[e]]) * width)
            store(out, i * stride + left, scale * s + (load(panels, base + width) - h[x]))
    for i in range(len(rows) if degree == EXP2 else 0):
        if h[np.uintp(rows[i])] > FAR:
            _by_differences(X, rows[i], scale, slots, panels, out[i])
    _curve(out, len(rows) * stride, degree)


@compiled
def fill(
    X: Any, rows: Array, Z: Any, chosen: Array, d: int, shape: Array, out: Array, left: int
) -> None:
    """Write K(X[rows], Z[chosen]) to ``out``, from its column ``left`` on."""
    width, slots = lanes.width(out), new_slots(Z, d)
    tile = lanes.zeros(_HEIGHT * width, out).reshape(_HEIGHT, width)
    for first in range(0, len(chosen), width):
        some = chosen[first : first + width]
        panel = spread(Z, some, slots)
        for top in range(0, len(rows), _HEIGHT):
            evaluate(X, rows[top : top + _HEIGHT], shape, slots, panel, tile)
            for i in range(min(_HEIGHT, len(rows) - top)):
                if len(some) == width:
                    store(out, (top + i) * out.shape[1] + left + first, load(tile, i * width))
                else:
                    for j in range(len(some)):
                        out[top + i, left + first + j] = tile[i, j]
        _release(Z, some, slots)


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
    """With K = K(X[rows], Z[chosen]), out += K @ coef; and back += Kᵀ @ own if ``own`` has rows."""
    width, slots, outputs = lanes.width(coef), new_slots(X, d), coef.shape[1]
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
        panel = spread(X, some, slots)
        part[:] = 0  # the sums for each output, and then `own` in lanes
        for i in range(len(some) if len(own) else 0):
            for c in range(outputs):
                part[outputs + c, i] = own[first + i, c]
        for group, top in enumerate(range(0, len(chosen), _HEIGHT)):
            evaluate(Z, chosen[top : top + _HEIGHT], shape, slots, panel, tile)
            if outputs == 1:
                total = load(part, 0)
                for j in range(min(_HEIGHT, len(chosen) - top)):
                    total = total + coef[np.uintp(top + j), 0] * load(tile, j * width)
                store(part, 0, total)
            else:
                for e in range(np.uintp(ends[group]), np.uintp(ends[group + 1])):
                    values = load(tile, (np.intp(sources[e]) - top) * width)
                    at = np.intp(classes[e]) * width
                    store(part, at, load(part, at) + coef[sources[e], classes[e]] * values)
            for j in range(min(_HEIGHT, len(chosen) - top) if len(own) else 0):
                for c in range(outputs):
                    terms = load(tile, j * width) * load(part, (outputs + c) * width)
                    back[top + j, c] += lanes.total(terms)
            if group % 16 == 15 or top + _HEIGHT >= len(chosen):  # keeps float32 sums short
                for c in range(outputs):
                    for i in range(len(some)):
                        out[np.uintp(first + i), c] += part[c, i]
                        part[c, i] = 0
        _release(X, some, slots)


@vectorised
def one_row(X: Any, x: int, Z: Any, chosen: Array, d: int, shape: Array) -> Array:
    """Return K(X[x], Z[chosen]) for a row that is not far. It would leave a panel nearly empty."""
    values, features, starts, h = Z
    width, row = lanes.width(values), np.zeros(d, values.dtype)
    for e in range(X[2][x], X[2][x + 1]):
        row[X[1][e]] = shape[1] * X[0][e]
    out = np.zeros(-(-len(chosen) // width) * width, values.dtype)
    for j, z in enumerate(chosen):
        s, start, end = -X[3][x] - h[z], starts[z], starts[z + 1]
        if end - start == d:
            for f in range(d):
                s += values[start + np.uintp(f)] * row[f]
        else:
            for e in range(start, end):
                s += values[e] * row[features[e]]
        out[j] = s
    _curve(out, len(out), int(shape[0]))
    return out[: len(chosen)]


@vectorised
def finish(X: Array, hx: Array, Z: Array, hz: Array, shape: Array, out: Array, left: int) -> None:
    """Turn the inner products of dense rows, from column ``left`` on, into kernel values."""
    width, degree, scale = lanes.width(out), int(shape[0]), shape[1]
    spare, whole = lanes.zeros(width, out), len(Z) // width * width
    for i in range(len(X)):
        h, s = hx[i], out[i, left : left + len(Z)]
        for j in range(len(s)):
            s[j] = scale * s[j] - h - hz[j]
        for j in range(len(s) if degree == EXP2 and h > FAR else 0):
            if not s[j] < _negligible(h, X.shape[1]):
                total = 0.0
                for f in range(X.shape[1]):
                    total += (X[i, f] - Z[j, f]) ** 2
                s[j] = -scale * total / 2
        _curve(s, whole, degree)
        for j in range(whole, len(s)):
            spare[j - whole] = s[j]
        _curve(spare, width, degree)
        for j in range(whole, len(s)):
            s[j] = spare[j - whole]
