"""The forms in which rows are held for the compiled kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmref import limits
from svmref._runtime.arrays import Array, Matrix, read_only, squared_norms
from svmref._runtime.threads import share
from svmref.errors import SVMError
from svmref.kernels import Kernel, Linear
from svmref.kernels.native import panels
from svmref.kernels.native.stored import mirrored
from svmref.kernels.prepared import LinearRows, PreparedRows, bands


def require_agreement(kernel: Kernel, found: Array, K: Array, error: Any) -> None:
    """Raise unless compiled values are within ``error`` of the definition's, ``K``."""
    agrees = np.abs(found - K) <= error
    if not agrees.all():
        value, right = found[~agrees][0], np.broadcast_to(K, found.shape)[~agrees][0]
        raise SVMError(
            f"The compiled {kernel!r} gives {value:.9g} where its definition gives {right:.9g}. "
            "This is a fault in svmref or in Numba, not in your data: please report it. "
            "solver='exact' uses the definition alone."
        )


@dataclass(eq=False)
class CompiledRows(PreparedRows):
    """Some ``rows`` of data, for a kernel in the terms of :mod:`svmref.kernels.native.panels`."""

    data: tuple[Array, ...]  #: the values come first, and h last
    rows: Array
    d: int
    shape: Array
    shift: float  #: the c₀ of a polynomial or a sigmoid, for which h is −c₀/2

    @property
    def dtype(self) -> Any:
        return self.shape.dtype

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array | slice) -> Self:
        chosen = np.ascontiguousarray(self.rows[rows])
        return type(self)(self.data, chosen, self.d, self.shape, self.shift)

    @property
    def degree(self) -> int:
        return int(self.shape[0])

    def cancellation(self) -> float:
        return float(self.data[-1].max(initial=0)) if self.degree == panels.EXP2 else 0.0

    def single(self) -> Self:
        if self.degree == panels.EXP2:
            keeps_meaning = self.cancellation() < 1e7
        else:
            keeps_meaning = 1e-12 < self._size() < (1e3 if self.degree == panels.TANH else 1e12)
        return self.in_float32() if keeps_meaning and 1e-20 < self.shape[1] < 1e20 else self

    def in_float32(self) -> Self:
        values, *indices, h = self.data
        with np.errstate(over="ignore"):  # a row that becomes infinite is as far as it was
            data = values.astype(np.float32), *indices, h.astype(np.float32)
        return type(self)(data, self.rows, self.d, self.shape.astype(np.float32), self.shift)

    def square(self) -> Array:
        # A cheap value is computed again sooner than it is copied.
        return mirrored(self) if self.cost > 100 else self.matrix(self)

    def by_every_loop(self, sources: Self, *, predicting: bool) -> Iterator[Array]:
        """Yield K(self, sources) from each compiled loop that a fit, or a prediction, can use."""
        yield self.matrix(sources)

    def require_close(self, kernel: Kernel, found: Array, K: Array) -> None:
        """Raise unless values ``found`` among these rows are the definition's, up to rounding."""
        error = 8 * float(np.finfo(self.dtype).eps) * (8 + self.d**0.5)
        if self.degree != panels.EXP2:
            return require_agreement(kernel, found, K, error * abs(self.degree) * self._size())
        h = float(self.data[-1][self.rows].max())
        error *= 1 + min(h, 4 * panels.FAR) + 8 * h**0.5  # in the exponent
        if error < 1:  # otherwise rounding allows any value
            require_agreement(kernel, found, K, 2 * error * K + 1e-15)
        return None

    def _size(self) -> float:
        """Return a bound on |s| or its power, with no terms cancelling."""
        longest = float(self._squared_lengths().max())
        s = np.float64(float(self.shape[1]) * longest + abs(self.shift))
        return float(s ** abs(self.degree) + 1e-280)

    def _squared_lengths(self) -> Array:
        raise NotImplementedError

    def diagonal(self) -> Array:
        if self.degree == panels.EXP2:
            return np.ones(len(self))
        s = self.shape[1] * self._squared_lengths() + self.shift
        return np.asarray(np.tanh(s) if self.degree == panels.TANH else s**self.degree)


class PanelRows(CompiledRows):
    """Rows with few features or few non-zeros, held as CSR arrays."""

    @property
    def cost(self) -> float:  # type: ignore[override]
        entries = len(self.data[0]) / max(len(self.data[-1]), 1)
        return 14 + entries * (1 if self.d <= panels.NARROW else 2)

    def _squared_lengths(self) -> Array:
        return panels.squared_lengths(self.data[0], self.data[2])[self.rows]

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        sides = self.data, self.rows, sources.data, sources.rows
        panels.fill(*sides, self.d, self.shape, out, left)

    def _apply(self, sources: Self, coef: Array, own: Array, out: Array, back: Array) -> None:
        sides = self.data, self.rows, sources.data, sources.rows
        panels.apply(*sides, self.d, self.shape, coef, own, out, back)

    @property
    def _are_few(self) -> bool:
        """Whether these rows would leave a panel nearly empty, and can go one by one."""
        return 0 < len(self) <= limits.FEW_ROWS and self.data[-1][self.rows].max() <= panels.FAR

    def columns(self, sources: Self) -> Array:
        return self._row_by_row(sources).T if self._are_few else super().columns(sources)

    def apply(self, sources: Self, coef: Array) -> Array:
        if not self._are_few:
            return super().apply(sources, coef)
        return np.asarray(self._row_by_row(sources) @ coef, float)

    def _row_by_row(self, sources: Self) -> Array:
        rest = sources.data, sources.rows, self.d, self.shape
        return np.array([panels.one_row(self.data, x, *rest) for x in self.rows])

    def by_every_loop(self, sources: Self, *, predicting: bool) -> Iterator[Array]:
        n, m = len(self), len(sources)
        each, out, back = np.eye(m, dtype=self.dtype), np.zeros((n, m)), np.zeros((m, m))
        both = self.data, self.rows, sources.data, sources.rows, self.d, self.shape
        panels.apply(*both, each, np.eye(n, m, dtype=self.dtype), out, back)
        yield out.copy()
        out[:m] = back.T  # the transposed product
        alone = np.zeros((n, 1))  # one output has a loop of its own
        panels.apply(*both, each[:, :1].copy(), each[:0], alone, back)
        out[-1, 0] = alone[-1, 0]
        yield out
        filled = np.empty((n, m), self.dtype)
        panels.fill(*both, filled, 0)
        yield filled
        if not predicting:
            slots = panels.new_slots(self.data, self.d)
            spread = panels.spread(self.data, self.rows, slots)
            rows = np.empty((m, spread[:, 0].size), self.dtype)
            panels.evaluate(sources.data, sources.rows, self.shape, slots, spread, rows)
            yield rows[:, :n].T
        elif sources.data[-1][sources.rows].max() <= panels.FAR:
            yield sources._row_by_row(self).T


class WideRows(CompiledRows):
    """Dense rows of many features, whose inner products BLAS computes."""

    @property
    def cost(self) -> float:  # type: ignore[override]
        return 30.0 + self.d

    def _squared_lengths(self) -> Array:
        return squared_norms(self._gathered[0])

    @cached_property
    def _gathered(self) -> tuple[Array, Array]:
        (X, h), rows = self.data, self.rows
        is_run = len(rows) and rows[-1] - rows[0] == len(rows) - 1
        if is_run and (rows[1:] > rows[:-1]).all():  # then no copy is needed
            return read_only(X[rows[0] : rows[-1] + 1]), h[rows]
        out = np.empty((len(rows), self.d), self.dtype)
        share(lambda band: X.take(rows[band], 0, out[band], "clip"), bands(len(rows), 8 * self.d))
        return read_only(out), h[rows]

    def together(self) -> Self:
        return type(self)(self._gathered, np.arange(len(self)), self.d, self.shape, self.shift)

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        (X, hx), (Z, hz) = self._gathered, sources._gathered
        with np.errstate(over="ignore", invalid="ignore"):  # far rows are mended afterwards
            np.matmul(X, Z.T, out[:, left : left + len(Z)])
        panels.finish(X, hx, Z, hz, self.shape, out, left)


class CompiledLinearRows(LinearRows):
    """The linear kernel, with float32 and with panels for sparse rows."""

    def single(self) -> Self:
        keeps_meaning = 1e-12 < self.diagonal().max() < 1e12
        return type(self)(self.X.astype(np.float32)) if keeps_meaning else self

    def diagonal(self) -> Array:
        if isinstance(self.X, np.ndarray):
            return super().diagonal()
        return panels.squared_lengths(read_only(self.X.data), self.X.indptr.astype(np.uintp))

    def as_panels(self) -> PanelRows:
        rows, shape = np.arange(len(self)), np.ones(2, self.dtype)
        data = *csr_arrays(sparse.csr_array(self.X)), np.zeros(len(self), self.dtype)
        return PanelRows(data, rows, self.X.shape[1], shape, 0)

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        if isinstance(self.X, np.ndarray):
            return super()._fill(sources, out, left)
        self.as_panels()._fill(sources.as_panels(), out, left)
        # Few linear fits come here, so the check is made on the spot, on the first row.
        x = np.zeros(self.X.shape[1])
        x[self.X.indices[: self.X.indptr[1]]] = self.X.data[: self.X.indptr[1]]
        error = 8 * np.finfo(self.dtype).eps * self.X.indptr[1] * (abs(sources.X) @ abs(x))
        found = out[0, left : left + len(sources)]
        return require_agreement(Linear(), found, sources.X @ x, error + np.finfo(self.dtype).tiny)

    def square(self) -> Array:
        return mirrored(self) if self.cost > 100 else self.matrix(self)


def csr_arrays(X: Matrix) -> tuple[Array, Array, Array]:
    """Writable copies of fixed types, since Numba would compile each loop again for others."""
    X = X if X.has_sorted_indices else X.sorted_indices()
    return np.array(X.data), X.indices.astype(np.uint32), X.indptr.astype(np.uintp)
