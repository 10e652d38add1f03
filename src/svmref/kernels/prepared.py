"""Rows prepared for a kernel: products with K(targets, sources) in bounded memory."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmref._runtime.arrays import Array, Matrix, dense, squared_norms
from svmref._runtime.threads import share


def bands(n: int, work_per_row: float) -> list[slice]:
    """Split rows into bands: enough to share among threads, each short enough for Ctrl-C.

    The split ignores the number of threads, so results do not depend on it.
    """
    work = n * work_per_row  # in multiply-adds
    count = 1 if work < 1e7 else 2 if work < 1e8 else max(8, math.ceil(work / 2e9))
    step = 64 if n >= 256 * count else 16  # whole panels, where that keeps the bands even
    height = -(-n // (step * count)) * step
    return [slice(first, min(first + height, n)) for first in range(0, n, max(height, 1))]


class PreparedRows(ABC):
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

    def cancellation(self) -> float:
        """Return the size of the terms that cancel in a kernel value, which scales its error."""
        return 0.0

    def square(self) -> Array:
        """Return K(self, self)."""
        return self.matrix(self)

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

    def columns(self, sources: Self) -> Array:
        """Return K(self, sources) transposed."""
        return self.matrix(sources).T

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
        return np.concatenate([np.zeros(0), *(part.square().diagonal() for part in parts)])


@dataclass(eq=False)
class DefinedRows(PreparedRows):
    """Any kernel, through its definition."""

    evaluate: Callable[[Matrix, Matrix], Array]
    X: Matrix

    def __post_init__(self) -> None:
        self.cost = 200.0 + 50 * self.X.size / max(len(self), 1)

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.evaluate, self.X[rows])

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        out[:, left : left + len(sources)] = self.evaluate(self.X, sources.X)


@dataclass(eq=False)
class StoredRows(PreparedRows):
    """Rows of a matrix that is held whole. As sources they stand for its columns."""

    K: Matrix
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

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        out[:, left : left + len(sources)] = dense(self.K[np.ix_(self.rows, sources.rows)])

    def diagonal(self) -> Array:
        return np.asarray(self.K.diagonal()[self.rows])


@dataclass(eq=False)
class LinearRows(PreparedRows):
    """The linear kernel, whose products go through w and never form a kernel value."""

    X: Matrix

    def __post_init__(self) -> None:
        self.cost = 24.0 + self.X.size / max(len(self), 1)

    @property
    def dtype(self) -> Any:
        return self.X.dtype

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def take(self, rows: Array | slice) -> Self:
        return type(self)(self.X[rows])

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        if isinstance(self.X, np.ndarray) and isinstance(sources.X, np.ndarray):
            np.matmul(self.X, sources.X.T, out[:, left : left + len(sources)])
        else:
            out[:, left : left + len(sources)] = dense(self.X @ sources.X.T)

    def apply(self, sources: Self, coef: Array) -> Array:
        return np.asarray(self.X @ (sources.X.T @ coef.astype(self.dtype)), np.float64)

    def apply_to_self(self, coef: Array) -> Array:
        return self.apply(self, coef)

    def diagonal(self) -> Array:
        return squared_norms(self.X)
