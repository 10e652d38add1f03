"""The Hessian of one block, as the inner loops read it: a row at a time.

Most variables of a block never move. So where a row is cheap alone, it is computed on first use.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from svmref import limits
from svmref._runtime.arrays import Array, read_only
from svmref._runtime.jit import compiled
from svmref.kernels.native import lanes, panels
from svmref.kernels.native.packed import CompiledLinearRows, PanelRows
from svmref.kernels.prepared import PreparedRows, StoredRows
from svmref.solvers.smo import inner, shrinking

_NO_MATRIX = read_only(np.empty((0, 0)))


def source_of(points: PreparedRows) -> Any:
    """Return what :func:`open_block` needs to compute single rows of K, or None if it cannot.

    It is packed rows or a stored matrix, with the other left empty: one type for Numba.
    """
    if isinstance(points, CompiledLinearRows):
        points = points.as_panels()
    if isinstance(points, PanelRows):
        return points.data, points.shape, points.d, _NO_MATRIX, points.rows
    if isinstance(points, StoredRows):
        return *_no_rows(points.dtype), read_only(points.K), points.rows
    return None


@cache
def _no_rows(dtype: Any) -> tuple[Any, Array, int]:
    data = np.empty(0, dtype), np.empty(0, np.uint32), np.empty(0, np.uintp), np.empty(0, dtype)
    return data, np.zeros(2, dtype), 0


def room_for(n: int, like: Array) -> Array:
    """Return the space for a block of ``n`` variables. Its pages are mapped on first use."""
    return lanes.empty.plain((n + inner.NOTES) * (n + 64), like)


@compiled
def open_block(source: Any, rows: Array, offset: float, diagonal: Array, space: Array) -> Any:
    """Return the fields of a :class:`Block` for K[rows][:, rows] + offset, with that diagonal.

    Its rows go to ``space``, from :func:`room_for`.
    """
    data, shape, d, K, numbering = source
    n, slots, own = len(rows), panels.new_slots(data, d), np.empty(len(rows), np.intp)
    place = np.empty(n, np.intp)
    for t in range(n):
        own[t], place[t] = numbering[rows[t]], -1
    spread = panels.spread(data, own[: 0 if len(K) else n], slots)
    width = max(-(-n // 16) * 16, spread.shape[0] * spread.shape[2])
    recipe = data, own, shape, slots, spread, K, offset, np.zeros(1 + 2 * inner.AHEAD, np.intp)
    table = space[: (n + inner.NOTES) * width].reshape(n + inner.NOTES, width)
    for t in range(n):
        table[n + inner.LAST, t] = table[n + inner.EXCESS, t] = 0
    return table[:n], place, diagonal, table[n:], recipe


@compiled
def add_missing_rows(block: Any, beta: Array, out: Array) -> bool:
    """Add βᵢQᵢ to ``out`` for each row that is not computed yet, and keep none of them.

    Many rows at once, used while in cache, cost a third as much. Return False, having done
    nothing, if they come from a stored matrix.
    """
    Q, place, diagonal, _, (data, rows, shape, slots, spread, _, offset, _) = block
    missing, sources, count = np.empty(len(rows), np.intp), np.empty(len(rows), np.intp), 0
    for i in range(len(rows)):
        missing[count], sources[count] = i, rows[i]
        count += place[i] < 0 and beta[i] != 0
    width, real = lanes.width(Q), Q.dtype.type
    tile = lanes.zeros(32 * width, Q).reshape(32, width)
    for panel in range(len(spread)):
        left = panel * width
        for top in range(0, count, 32):
            some = missing[top : min(top + 32, count)]
            panels.evaluate(
                data, sources[top : top + len(some)], shape, slots, spread[panel : panel + 1], tile
            )
            total = lanes.load(spread, 0)  # zeros
            for j, i in enumerate(some):
                if left <= i < left + width:
                    tile[j, i - left] = diagonal[i] - offset
                total = total + real(beta[i]) * (lanes.load(tile, j * width) + real(offset))
            lanes.store(tile, 0, total)
            for t in range(min(width, len(rows) - left)):
                out[np.uintp(left + t)] += tile[0, t]
    return len(spread) > 0


@cache
def _no_recipe(dtype: Any) -> Any:
    source, nothing = (*_no_rows(dtype), _NO_MATRIX, np.arange(0)), np.empty(0, dtype)
    return open_block(source, np.arange(0), 0.0, nothing, nothing)[-1]


def aligned(values: Array, dtype: Any) -> Array:
    """Return a copy that starts on a cache line."""
    copy = lanes.empty.plain(len(values), np.empty(0, dtype))
    copy[:] = values
    return copy


class Block(NamedTuple):
    """Row i of the Hessian is ``Q[place[i]]``. A place of −1 is not computed yet."""

    Q: Array
    place: Array
    diagonal: Array
    notes: Array  #: what the loops keep about each variable
    recipe: Any  #: what :func:`.inner.compute_row` computes the missing rows from

    @classmethod
    def whole(cls, Q: Array) -> Block:
        Q = np.require(Q, requirements="W")
        notes = aligned(np.zeros(inner.NOTES * (len(Q) // 16 * 16 + 16)), Q.dtype).reshape(
            inner.NOTES, -1
        )
        return cls(Q, np.arange(len(Q)), aligned(Q.diagonal(), Q.dtype), notes, _no_recipe(Q.dtype))

    @classmethod
    def on_demand(cls, points: PreparedRows, offset: float, diagonal: Array) -> Block:
        """K + ``offset``, with the given diagonal."""
        n, diagonal = len(points), aligned(diagonal, points.dtype)
        space = room_for(n, diagonal)
        return cls(*open_block(source_of(points), np.arange(n), float(offset), diagonal, space))

    def descend(
        self,
        v: Array,
        beta: Array,
        lower: Array,
        upper: Array,
        starts: Array,
        goal: float,
        limit: int,
    ) -> int:
        """See :func:`.shrinking.descend`."""
        variables = v, beta, lower, upper
        return shrinking.descend(tuple(self), variables, starts, float(goal), limit)


def most_on_demand(points: PreparedRows) -> int:
    """Return the most rows that a block can have for computing them on demand to pay."""
    if isinstance(points, StoredRows):
        return inner.MAX_BLOCK
    if not isinstance(points, PanelRows):
        return 0
    return min(limits.PANEL_ENTRIES // points.d, inner.MAX_BLOCK)
