"""A trained function f(x) = w·φ(x) + b, apart from the problem that it solved."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from svmref import checks, limits
from svmref._runtime.arrays import Array, Matrix, dense, shifted
from svmref.errors import InputError
from svmref.kernels import RBF, Kernel
from svmref.kernels.prepared import PreparedRows, StoredRows

if TYPE_CHECKING:
    from svmref.kernels.native.packing import Packer


@dataclass(frozen=True, eq=False)
class Machine:
    """f(x) = K(x, vectors) @ coef + b, or (x − centre) @ w + b where ``w`` is known."""

    kernel: Kernel
    n_features: int
    support: Array  #: the training rows that have a coefficient
    vectors: Matrix  #: those rows; None if the kernel is precomputed or ``w`` is known
    coef: Array  #: shape (support, outputs)
    b: Array  #: shape (outputs,)
    w: Array | None = None  #: shape (features, outputs)
    centre: Array | None = None
    #: Whether kernel values come from the compiled loops, or else from the definition.
    compiled: bool = field(default=True, kw_only=True)
    #: Whether the compiled loops work in float32, as in :meth:`values_for_labels`.
    float32: bool = field(default=False, kw_only=True)

    @property
    def intercept(self) -> Array:
        """The bias in the user's own coordinates."""
        if self.centre is None or self.w is None:
            return self.b
        return np.asarray(self.b - self.centre @ self.w)

    @cached_property
    def _packer(self) -> Packer:
        from svmref.kernels.native.packing import Packer  # imports Numba

        packer = Packer(self.kernel, self.vectors, float32=self.float32)
        packer.check(packer.points, predicting=True)
        return packer

    @cached_property
    def _sparse_coef(self) -> Matrix:
        return sparse.csc_array(self.coef)

    def prepare(self, X: Matrix) -> PreparedRows:
        """Return new rows, ready for products with :attr:`sources`."""
        if self.kernel.is_precomputed:
            return StoredRows(X, np.arange(X.shape[0]))
        return self._packer(X) if self.compiled else self.kernel.prepare(X)

    @property
    def sources(self) -> PreparedRows:
        """The support vectors: ``prepare(X).apply(sources, coef)`` is K(X, vectors) @ coef."""
        if self.kernel.is_precomputed:
            return StoredRows(None, self.support)
        return self._packer.points if self.compiled else self.kernel.prepare(self.vectors)

    def reading(self, columns: Array, width: int) -> Self:
        """Return this precomputed-kernel machine for input whose support is at other columns."""
        return replace(self, support=columns, n_features=width)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def __call__(self, X: Any) -> Array:
        """Return f at each row of ``X``, shape (rows, outputs)."""
        X = checks.matrix(X, allow_empty=True)
        if X.shape[1] != self.n_features:
            raise InputError(f"X has {X.shape[1]} features, but the model has {self.n_features}.")
        return self.values(X)

    def values(self, X: Matrix) -> Array:
        """The same, for rows that are checked already."""
        if self.w is not None:
            X = X if self.centre is None else shifted(X, self.centre)
            return np.asarray(X @ self.w + self.b)
        as_it_is = not self.compiled or self.kernel.is_precomputed or self._uses_loops(X)
        return (self if as_it_is else replace(self, compiled=False)).by_kernel(X)

    def by_kernel(self, X: Matrix) -> Array:
        """Return K(X, vectors) @ coef + b. A subclass with another layout overrides this."""
        if self.kernel.is_precomputed:
            # BLAS rounds a row otherwise alone than among others, and that can decide a tie.
            return np.asarray(dense(X[:, self.support] @ self._sparse_coef) + self.b)
        return np.asarray(self.prepare(X).apply(self.sources, self.coef) + self.b)

    def _work(self, X: Matrix) -> float:
        """The multiply-adds that the kernel values cost, roughly."""
        return float(len(self.support) * (X.size + 16 * X.shape[0]))

    def _uses_loops(self, X: Matrix) -> bool:
        """A small prediction does not wait for the loops to be compiled."""
        if not self.compiled or "_packer" in vars(self):
            return self.compiled
        from svmref.kernels.native import panels

        return panels.apply.pays(1e-4 + 3e-10 * self._work(X))

    def values_for_labels(self, X: Matrix) -> Array:
        """Return f, only as precisely as it takes to settle each row's label.

        With the RBF kernel that is float32, at twice the speed, and float64 for the close calls.
        """
        is_large = self._work(X) > limits.FLOAT32_LABEL_WORK
        if not (is_large and type(self.kernel) is RBF and self._uses_loops(X)):
            return self.values(X)
        # A value's error is a few roundings of the terms in its exponent. All are taken to add up.
        rounding = 8 * float(np.finfo(np.float32).eps) * (2 + self.sources.cancellation())
        error = rounding * float(abs(self.coef).sum(axis=0).max())
        if not (error < 0.3 and 1e-20 < self.kernel.gamma < 1e20):  # float32 would settle few
            return self.values(X)
        f: Array = self._in_float32.values(X)
        close = np.flatnonzero(~self.is_settled(f, error))
        f[close] = self.values(X[close])
        return f

    @cached_property
    def _in_float32(self) -> Self:
        return replace(self, float32=True)

    def is_settled(self, f: Array, error: float) -> Array:
        """Mark the rows whose label no change of up to ``error`` in each output can alter.

        Here the label depends on the signs. A subclass with another rule overrides this.
        """
        return np.asarray((np.abs(f) > error).all(axis=1))
