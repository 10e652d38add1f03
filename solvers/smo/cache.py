"""Kernel rows kept in memory, for data so wide that reading a value beats computing it again."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmref import checks, limits
from svmref._runtime.arrays import Array, read_only
from svmref._runtime.jit import compiled
from svmref._runtime.threads import share
from svmref.kernels.native import stored
from svmref.kernels.prepared import PreparedRows, bands


class RowCache:
    """Whole rows of K, each computed when its coefficient first moves, until there is no room.

    Nothing is evicted. SMO returns to the same rows in turn, the worst case for any eviction rule.
    """

    def __init__(self, points: PreparedRows, capacity: int) -> None:
        self.points, self.used = points, 0
        self.K = np.empty((capacity, len(points)), points.dtype)  # pages are mapped on first use
        self.slots = np.full(len(points), -1)

    def fetch(self, rows: Array) -> Array:
        """Return the slot of each of some distinct rows, or −1 where there is no room."""
        new = rows[self.slots[rows] < 0][: len(self.K) - self.used]
        if len(new):
            self.points.take(new).matrix(self.points, self.K[self.used : self.used + len(new)])
            self.slots[new] = np.arange(self.used, self.used + len(new))
            self.used += len(new)
        return np.asarray(self.slots[rows])


@dataclass(eq=False)
class CachedRows(PreparedRows):
    """Rows that go through a :class:`RowCache`."""

    cache: RowCache
    rows: Array

    @property
    def dtype(self) -> Any:
        return self.cache.K.dtype

    @cached_property
    def plain(self) -> PreparedRows:
        return self.cache.points.take(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.cache, self.rows[rows])

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        self.plain._fill(sources.plain, out, left)

    def square(self) -> Array:
        """Many rows of a block never move, so only their values within the block are computed."""
        slots = self.cache.slots[self.rows]
        new = np.flatnonzero(slots < 0)
        if len(new) == len(self):
            return self.plain.square()
        out = np.empty((len(self), len(self)), self.dtype)
        K, slots = read_only(self.cache.K), np.maximum(slots, 0)
        parts = bands(len(self), 4 * K.shape[1])  # each reads most of its rows
        share(lambda band: stored.gather(K, slots[band], self.rows, out[band], 0), parts)
        if len(new):
            _patch(out, new, self.take(new).plain.square())
        return out

    def apply(self, sources: Self, coef: Array) -> Array:
        slots = self.cache.fetch(sources.rows)
        held = slots >= 0
        out = stored.sum_rows(read_only(self.cache.K), slots[held], coef[held], self.rows)
        if not held.all():
            out += self.plain.apply(sources.take(np.flatnonzero(~held)).plain, coef[~held])
        return out


@compiled
def _patch(K: Array, new: Array, corner: Array) -> None:
    """Fill the ``new`` rows of a symmetric matrix from its other rows, and their ``corner``."""
    for first in range(0, len(K), 16):
        for i in new:
            for j in range(first, min(first + 16, len(K))):
                K[i, j] = K[j, i]
    for i in range(len(new)):
        for j in range(len(new)):
            K[new[i], new[j]] = corner[i, j]


def with_cache(points: PreparedRows, megabytes: float) -> PreparedRows:
    """Put a cache before ``points`` if it will pay."""
    row_bytes = len(points) * np.dtype(points.dtype).itemsize
    capacity = min(len(points), int(megabytes * 2**20 / row_bytes))
    if points.cost < limits.CACHED_COST or 8 * capacity < len(points):
        return points
    if not checks.fits_in_memory(2.0 * capacity * row_bytes):
        return points
    return CachedRows(RowCache(points, capacity), np.arange(len(points)))
