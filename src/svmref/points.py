"""Rows prepared for a kernel: products with K(targets, sources) in bounded memory."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmref import stored
from svmref.arrays import Array, Matrix
from svmref.kernels import Kernel
from svmref.threads import share


def bands(n: int, work_per_row: float) -> list[slice]:
    """Split rows into bands: enough to share among threads, each short enough for Ctrl-C.

    The split ignores the number of threads, so results do not depend on it.
    """
    work = n * work_per_row  # in multiply-adds
    count = 1 if work < 1e7 else 2 if work < 1e8 else max(8, math.ceil(work / 2e9))
    step = 64 if n >= 256 * count else 16  # whole panels, where that keeps the bands even
    height = -(-n // (step * count)) * step
    return [slice(first, min(first + height, n)) for first in range(0, n, max(height, 1))]


def sum_rows(K: Array, rows: Array, coef: Array, columns: Array) -> Array:
    """Return K[rows][:, columns].T @ coef in float64."""
    coef = np.array(coef, K.dtype, order="C")
    few = 8 * len(columns) < K.shape[1]

    def part(band: slice) -> Array:
        if coef.shape[1] == 1 and not few:
            return stored.row_sum(K, rows[band], coef[band, 0].copy())[columns, None]
        total = np.zeros((len(columns), coef.shape[1]))
        for first in range(band.start, band.stop, 128):
            some = slice(first, min(first + 128, band.stop))
            tile = np.empty((len(rows[some]), len(columns)), K.dtype)
            stored.gather(K, rows[some], columns, tile, 0)
            total += tile.T @ coef[some]
        return total

    parts = bands(len(rows), 8 * len(columns) if few else 4 * K.shape[1])
    return np.asarray(sum(share(part, parts), np.zeros((len(columns), coef.shape[1]))))


class Points(ABC):
    """Rows on which a kernel can be evaluated. Both sides of a product come from one family."""

    #: Multiply-adds that one kernel value costs, roughly.
    cost: float = 32.0

    @property
    def dtype(self) -> Any:
        return np.float64

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Array | slice) -> Self:
        """Return some of the rows."""

    @abstractmethod
    def _fill(self, sources: Self, out: Array, left: int) -> None:
        """Write K(self, sources) to ``out``, from its column ``left`` on."""

    def _apply(self, sources: Self, coef: Array, own: Array, out: Array, back: Array) -> None:
        """With K = K(self, sources), out += K @ coef; and back += Kᵀ @ own if ``own`` has rows."""
        height = min(len(self), 512)
        width, space = 2**18 // height, np.empty(min(2**18, height * len(sources)), self.dtype)
        strips = [(top, self.take(slice(top, top + height))) for top in range(0, len(self), height)]
        for left in range(0, len(sources), width):
            columns = slice(left, left + width)
            some = sources if width >= len(sources) else sources.take(columns)
            for top, band in strips:
                tile = space[: len(band) * len(some)].reshape(len(band), len(some))
                band._fill(some, tile, 0)
                out[top : top + height] += tile @ coef[columns]
                if len(own):
                    back[columns] += tile.T @ own[top : top + height]

    def together(self) -> Self:
        """Return the same rows, made ready for many products with them or with slices of them."""
        return self

    def single(self) -> Self:
        """Return the same rows in float32 if that is faster and keeps their meaning."""
        return self

    def reach(self) -> float:
        """Return the size of the terms that cancel in an RBF's exponent; 0 for other kernels."""
        return 0.0

    def mirrored(self) -> Array:
        """Return K(self, self) from its lower triangle, so that it is exactly symmetric."""
        n, whole = len(self), self.together()
        out, height = np.empty((n, n), self.dtype), max(128, n // 1024 * 64)

        def part(top: int) -> None:
            sources = whole.take(slice(top + height))
            whole.take(slice(top, top + height))._fill(sources, out[top : top + height], 0)
            stored.mirror(out, top, len(sources))

        tops = range(0, n, height)[::-1]
        if n * n * self.cost < 1e7:
            for top in tops:
                part(top)
        else:
            share(part, tops)
        return out

    def square(self) -> Array:
        """Return K(self, self)."""
        # A cheap value is computed again sooner than it is copied.
        return self.mirrored() if self.cost > 100 else self.matrix(self)

    def matrix(self, sources: Self, out: Array | None = None) -> Array:
        """Return K(self, sources)."""
        out = np.empty((len(self), len(sources)), self.dtype) if out is None else out
        if not out.size:
            return out
        short, long = sorted(out.shape)
        parts = bands(long, short * self.cost)
        if len(parts) == 1:
            self._fill(sources, out, 0)
        elif len(self) == long:
            sources = sources.together()
            share(lambda band: self.take(band)._fill(sources, out[band], 0), parts)
        else:
            targets = self.together()
            share(lambda band: targets._fill(sources.take(band), out, band.start), parts)
        return out

    def _both_ways(self, sources: Self, coef: Array, own: Array, out: Array) -> Any:
        """Run :meth:`_apply` in bands, and return Kᵀ @ own."""

        def part(band: slice) -> Array:
            back = np.zeros(coef.shape if len(own) else (0, 0))
            self.take(band)._apply(sources, coef, own[band], out[band], back)
            return back

        return sum(share(part, bands(len(self), len(sources) * (self.cost + coef.shape[1]))))

    def apply(self, sources: Self, coef: Array) -> Array:
        """Return K(self, sources) @ coef in float64, for ``coef`` of shape (sources, outputs)."""
        out = np.zeros((len(self), coef.shape[1]))
        if len(sources) and len(self):
            coef = np.array(coef, self.dtype, order="C")
            self._both_ways(sources.together(), coef, coef[:0], out)
        return out

    def apply_to_self(self, coef: Array) -> Array:
        """Return K(self, self) @ coef, computing most values once for both their places."""
        n, coef = len(self), np.array(coef, self.dtype, order="C")
        if n * n * self.cost < 1e8 or 8 * coef.shape[1] > self.cost:
            return self.apply(self, coef)
        out, width, whole = np.zeros(coef.shape), max(256, n // 1024 * 64), self.together()
        for first in range(0, n, width):
            # A strip of the lower triangle. Its square on the diagonal is used one way only.
            strip, own = slice(first, first + width), coef[first:].copy()
            own[:width] = 0
            below = whole.take(slice(first, n))
            back = below._both_ways(whole.take(strip), coef[strip], own, out[first:])
            out[strip] += back
        return out

    def diagonal(self) -> Array:
        """Return K(x, x) for each row."""
        parts = (self.take(slice(first, first + 64)) for first in range(0, len(self), 64))
        return np.concatenate([part.square().diagonal() for part in parts])


@dataclass(eq=False)
class CalledPoints(Points):
    """Any kernel, through its definition."""

    kernel: Kernel
    X: Matrix

    def __post_init__(self) -> None:
        self.cost = 200.0 + 50 * self.X.shape[1]

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.kernel, self.X[rows])

    def square(self) -> Array:
        return self.matrix(self)  # both halves, so that a lack of symmetry shows

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        out[:, left : left + len(sources)] = self.kernel.evaluate(self.X, sources.X)


@dataclass(eq=False)
class StoredPoints(Points):
    """Rows of a symmetric matrix that is held whole."""

    K: Array
    rows: Array
    precision: Any = np.float64

    cost = 8.0

    @property
    def dtype(self) -> Any:
        return self.precision

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.K, self.rows[rows], self.precision)

    def single(self) -> Self:
        size = np.abs(self.K.diagonal()).max()
        return type(self)(self.K, self.rows, np.float32) if 1e-12 < size < 1e12 else self

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        stored.gather(self.K, self.rows, sources.rows, out, left)

    def apply(self, sources: Self, coef: Array) -> Array:
        return sum_rows(self.K, sources.rows, coef, self.rows)

    def apply_to_self(self, coef: Array) -> Array:
        return self.apply(self, coef)

    def diagonal(self) -> Array:
        return np.asarray(self.K.diagonal()[self.rows])
