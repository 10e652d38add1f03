"""Rows prepared for a kernel: products with K(targets, sources) in bounded memory."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmref import tiles
from svmref.arrays import Array, Matrix, centre_of, dense, shifted, squared_norms
from svmref.kernels import RBF, Kernel, Linear, Polynomial, Sigmoid
from svmref.threads import share


def _bands(n: int, work_per_row: float) -> list[slice]:
    """Split rows into bands: enough to share among threads, each short enough for Ctrl-C.

    The split ignores the number of threads, so results do not depend on it.
    """
    work = n * work_per_row  # in multiply-adds
    count = 1 if work < 8e6 else 2 if work < 1e8 else max(8, math.ceil(work / 2e9))
    height = -(-n // (16 * count)) * 16
    return [slice(first, min(first + height, n)) for first in range(0, n, max(height, 1))]


def sum_rows(K: Array, rows: Array, coef: Array, columns: Array) -> Array:
    """Return K[rows][:, columns].T @ coef in float64."""
    coef = np.array(coef, K.dtype, order="C")
    few = 8 * len(columns) < K.shape[1]

    def part(band: slice) -> Array:
        if coef.shape[1] == 1 and not few:
            return tiles.row_sum(K, rows[band], coef[band, 0].copy())[columns, None]
        total = np.zeros((len(columns), coef.shape[1]))
        for first in range(band.start, band.stop, 128):
            some = slice(first, min(first + 128, band.stop))
            tile = np.empty((len(rows[some]), len(columns)), K.dtype)
            tiles.gather(K, rows[some], columns, tile)
            total += tile.T @ coef[some]
        return total

    bands = _bands(len(rows), 8 * len(columns) if few else 4 * K.shape[1])
    return np.asarray(sum(share(part, bands), np.zeros((len(columns), coef.shape[1]))))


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
    def _fill(self, sources: Self, out: Array) -> None: ...

    def _apply(self, sources: Self, coef: Array, out: Array) -> None:
        for first in range(0, len(sources), 512):
            columns = slice(first, first + 512)
            for top in range(0, len(self), 512):
                rows = slice(top, top + 512)
                out[rows] += self.take(rows).matrix(sources.take(columns)) @ coef[columns]

    def single(self) -> Self:
        """Return the same rows in float32 if that is faster and keeps their meaning."""
        return self

    def reach(self) -> float:
        """Return the size of the terms that cancel in an RBF's exponent; 0 for other kernels."""
        return 0.0

    def _in_bands(self, work: Any, sources: Self, out: Array, extra_cost: float = 0) -> Array:
        bands = _bands(len(self), len(sources) * (self.cost + extra_cost))
        if len(bands) == 1:
            work(self, out)
        else:
            share(lambda band: work(self.take(band), out[band]), bands)
        return out

    def square(self) -> Array:
        """Return K(self, self)."""
        return self.matrix(self)

    def matrix(self, sources: Self, out: Array | None = None) -> Array:
        """Return K(self, sources)."""
        out = np.empty((len(self), len(sources)), self.dtype) if out is None else out
        if not out.size:
            return out
        return self._in_bands(lambda band, part: band._fill(sources, part), sources, out)

    def apply(self, sources: Self, coef: Array) -> Array:
        """Return K(self, sources) @ coef in float64, for ``coef`` of shape (sources, outputs)."""
        out = np.zeros((len(self), coef.shape[1]))
        if not len(sources):
            return out
        coef = np.array(coef, self.dtype, order="C")
        return self._in_bands(
            lambda band, part: band._apply(sources, coef, part), sources, out, coef.shape[1]
        )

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

    def _fill(self, sources: Self, out: Array) -> None:
        out[:] = self.kernel.evaluate(self.X, sources.X)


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

    def _fill(self, sources: Self, out: Array) -> None:
        tiles.gather(self.K, self.rows, sources.rows, out)

    def apply(self, sources: Self, coef: Array) -> Array:
        return sum_rows(self.K, sources.rows, coef, self.rows)

    def diagonal(self) -> Array:
        return np.asarray(self.K.diagonal()[self.rows])


@dataclass(eq=False)
class CompiledPoints(Points):
    """A kernel of the inner product, or the RBF, in the terms of :mod:`svmref.tiles`."""

    X: Matrix
    h: Array
    shape: Array

    def __post_init__(self) -> None:
        self.is_dense = isinstance(self.X, np.ndarray)
        self.cost = 24 + (self.X.shape[1] if self.is_dense else 4 * self.X.nnz / max(len(self), 1))

    @property
    def dtype(self) -> Any:
        return self.h.dtype

    def __len__(self) -> int:
        return len(self.h)

    def take(self, rows: Array | slice) -> Self:
        quick = self.is_dense and not isinstance(rows, slice)
        return type(self)(self.X.take(rows, 0) if quick else self.X[rows], self.h[rows], self.shape)

    def reach(self) -> float:
        return float(self.h.max(initial=0)) if self.shape[0] == tiles.GAUSSIAN else 0.0

    def single(self) -> Self:
        if self.shape[0] == tiles.GAUSSIAN:
            keeps_meaning = self.reach() < (1e7 if self.is_dense else 4 * tiles.FAR)
        else:
            keeps_meaning = 1e-12 < np.abs(self.diagonal()).max() < 1e12
        if not (keeps_meaning and 1e-20 < self.shape[1] < 1e20):
            return self
        return type(self)(*(part.astype(np.float32) for part in (self.X, self.h, self.shape)))

    def _sparse(self, sources: Self, coef: Array | None, out: Array) -> None:
        X, Z = ((M.data, M.indices, M.indptr) for M in (self.X, sources.X))
        tiles.sparse_apply(X, self.h, Z, sources.h, self.X.shape[1], self.shape, coef, out)

    def _fill(self, sources: Self, out: Array) -> None:
        if self.is_dense:
            # NumPy would spot X @ X.T, and its mirroring costs more than a short product saves.
            Z = sources.X.copy() if self is sources and self.X.shape[1] < 256 else sources.X
            np.dot(self.X, Z.T, out)
            tiles.finish(out, self.shape, self.h, sources.h, self.X, Z)
        else:
            self._sparse(sources, None, out)

    def _apply(self, sources: Self, coef: Array, out: Array) -> None:
        if self.is_dense:
            tiles.dense_apply(self.X, self.h, sources.X, sources.h, self.shape, coef, out)
        else:
            self._sparse(sources, coef, out)

    def diagonal(self) -> Array:
        kind, _, shift, degree = self.shape
        if kind == tiles.GAUSSIAN:
            return np.ones(len(self))
        base = 2 * self.h + shift
        return np.asarray(np.tanh(base) if kind == tiles.TANH else base ** int(degree))


class LinearPoints(CompiledPoints):
    """The linear kernel, whose products go through w and never form a kernel value."""

    def _fill(self, sources: Self, out: Array) -> None:
        if self.is_dense:
            np.dot(self.X, sources.X.T, out)
        else:
            self._sparse(sources, None, out)

    def apply(self, sources: Self, coef: Array) -> Array:
        return np.asarray(self.X @ (sources.X.T @ coef.astype(self.dtype)), np.float64)


def _shape(kernel: Kernel) -> tuple[float, float, float, float] | None:
    """Describe a kernel to :mod:`svmref.tiles`. A user's subclass keeps its own definition."""
    if type(kernel) is RBF:
        return tiles.GAUSSIAN, 2 * kernel.gamma / math.log(2), 0, 0
    if type(kernel) is Polynomial:
        return tiles.POWER, kernel.gamma, kernel.coef0, kernel.degree
    if type(kernel) is Sigmoid:
        return tiles.TANH, kernel.gamma, kernel.coef0, 0
    return (tiles.POWER, 1, 0, 1) if type(kernel) is Linear else None


class Embedding:
    """Prepares ``X`` for ``kernel`` as ``points``; calling it prepares new rows to match."""

    def __init__(self, kernel: Kernel, X: Matrix) -> None:
        self.kernel, self.shape, self.is_sparse = kernel, _shape(kernel), sparse.issparse(X)
        # The RBF sees only differences, and inner products of centred rows lose fewer digits.
        self.centre = centre_of(X) if type(kernel) is RBF and X.shape[0] else None
        self.points = self(X)
        if self.is_sparse and self.points.reach() > 1e5:  # only dense tiles mend cancellation
            self.shape = None
            self.points = self(X)

    def __call__(self, X: Matrix) -> Points:
        if self.shape is None:
            return CalledPoints(self.kernel, X)
        X = sparse.csr_array(X) if self.is_sparse else dense(X)
        if self.centre is not None:
            X = shifted(X, self.centre)
        # Numba would compile each loop again for read-only arrays and for wider indices.
        if self.is_sparse:
            index = np.int32 if max(X.nnz, X.shape[1]) < 2**31 else np.int64
            parts = np.array(X.data), X.indices.astype(index), X.indptr.astype(index)
            X = sparse.csr_array(parts, shape=X.shape)
        elif type(self.kernel) is not Linear:
            X = np.require(X, requirements=["C", "W"])
        family = LinearPoints if type(self.kernel) is Linear else CompiledPoints
        return family(X, self.shape[1] / 2 * squared_norms(X), np.array(self.shape, np.float64))
