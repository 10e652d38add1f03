"""The Gram matrix of a training set. It is held whole only when small or given."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from svmref import checks, limits
from svmref._runtime.arrays import EPS, Array, Matrix, dense, read_only, spread_rows
from svmref._runtime.jit import Loop
from svmref.errors import InputError, NotConvexError
from svmref.kernels import RBF, Combination, Constant, Kernel, Linear, Polynomial, Sigmoid, mercer
from svmref.kernels.prepared import PreparedRows, StoredRows
from svmref.kernels.summation import accurate_sum


def has_compiled_form(kernel: Kernel) -> bool:
    """Whether :mod:`.native` has loops for it. A user's subclass keeps its own definition."""
    if isinstance(kernel, Combination):
        return all(map(has_compiled_form, kernel.parts))
    return type(kernel) in (RBF, Polynomial, Sigmoid, Linear, Constant)


class Gram:
    """K(X, X) from the kernel's definition, with what the solvers and the certificate ask of it.

    ``store=True`` holds the whole matrix, which pays when many problems share it. ``exact=False``
    does without it, and so without an exact answer, unless its values are costly. ``deferred=True``
    leaves it to the solver to call :meth:`store` if it turns out to need that.
    """

    is_compiled = False
    #: The size of the terms that cancel in a kernel value.
    cancellation = 0.0
    #: The relative error of one kernel value.
    precision = EPS

    _stored_points = StoredRows
    _accurate_sum = staticmethod(accurate_sum)

    def __init__(
        self,
        kernel: Kernel,
        X: Matrix,
        *,
        store: bool = False,
        exact: bool = True,
        deferred: bool = False,
    ) -> None:
        self.kernel, self.X, self.n = kernel, X, int(X.shape[0])
        self.is_linear, self.exact = type(kernel) is Linear, exact
        self.stored: Array | None = None
        self._psd: dict[tuple[bool, int], bool] = {}
        with np.errstate(over="ignore", invalid="ignore"):
            if kernel.is_precomputed:
                in_place = self.n > limits.EXACT_ROWS and isinstance(X, np.ndarray)
                in_place = in_place and X.flags.c_contiguous and mercer.is_symmetric(X)
                self._store(X if in_place else mercer.symmetrised(np.array(dense(X), order="C")))
            else:
                self.points = self._prepared()
                # With more features than rows, most rows are support vectors and need every value.
                costly = not has_compiled_form(kernel) or X.shape[1] >= self.n
                most = limits.EXACT_ROWS if exact and not deferred else 0
                most = limits.STORED_COSTLY_ROWS if costly else most
                if store or (self.n <= most and not self.is_linear):
                    self._store(self._whole())
            self.diagonal = self.points.diagonal()
        self.largest = float(np.abs(self.diagonal).max())
        if not kernel.always_psd:  # then the diagonal need not hold the largest entry
            self.largest = max(self.largest, np.abs(self.block(spread_rows(self.n, 64))).max())
        if not self.largest < 1e150:
            raise InputError("Kernel values overflow float64. Scale the features down.")

    def _prepared(self) -> PreparedRows:
        return self.kernel.prepare(self.X)

    def _whole(self) -> Array:
        self._require_room()
        return mercer.symmetrised(self.points.matrix(self.points))

    def store(self) -> None:
        """Hold the whole matrix from now on, unless products are cheap already."""
        if not self.has_cheap_products:
            self._store(self._whole())
            vars(self).pop("single", None)

    def _store(self, K: Array) -> None:
        self.stored, self.points = K, self._stored_points(read_only(K), np.arange(self.n))

    def run[Result](self, loop: Loop[..., Result], *arguments: Any) -> Result:
        """Call a loop that both sides share: compiled on the fast side, and here as written."""
        return loop(*arguments) if self.is_compiled else loop.plain(*arguments)

    @property
    def has_cheap_products(self) -> bool:
        """Whether products with K need no kernel value computed: it is stored, or linear."""
        return self.is_linear or self.stored is not None

    @cached_property
    def single(self) -> PreparedRows:
        """The rows in float32, where that is safe."""
        return self.points.single()

    @cached_property
    def column_sizes(self) -> Array:
        """The largest magnitude of each feature."""
        if isinstance(self.X, np.ndarray):
            return np.asarray(np.maximum(self.X.max(axis=0), -self.X.min(axis=0)))
        sizes = np.zeros(self.X.shape[1])
        np.maximum.at(sizes, self.X.indices, np.abs(self.X.data))
        return sizes

    def block(self, rows: Array) -> Array:
        """Return K[rows][:, rows]."""
        return self.points.take(rows).square()

    def _require_room(self) -> None:
        checks.require_memory(
            8.0 * self.n**2,
            f"The kernel matrix of {self.n:,} rows",
            "Use fewer rows, or a method that solver='smo' can fit without it.",
        )

    def matrix(self) -> Array:
        """Return the whole matrix, which the caller may overwrite."""
        self._require_room()
        return self.points.square() if self.stored is None else self.stored.copy()

    def times(self, coef: Array, rows: Array | None = None) -> Array:
        """Return K[rows] @ coef in float64, for ``coef`` of shape (n, outputs) and sorted rows."""
        counts = np.asarray(coef.any(axis=1) if coef.shape[1] > 1 else coef[:, 0] != 0)
        support = counts.nonzero()[0]
        if self.stored is not None:
            out = self._accurate_sum(read_only(self.stored), support, coef[support])
            return out if rows is None else out[rows]
        rows = np.arange(self.n) if rows is None else rows
        sources, among = self.points.take(support).together(), counts[rows]
        if self.is_linear or np.count_nonzero(among) < len(support) or len(support) < 256:
            targets = self.points if len(rows) == self.n else self.points.take(rows)
            return targets.apply(sources, coef[support])
        out = np.empty((len(rows), coef.shape[1]))
        out[among] = sources.apply_to_self(coef[support])
        out[~among] = self.points.take(rows[~among]).apply(sources, coef[support])
        return out

    def is_psd(self, *, centred: bool = False, most: int | None = None) -> bool:
        """Apply the Mercer check, unless the kernel always passes it.

        With a free bias only the ``centred`` matrix matters. ``most`` caps the rows that are tried.
        """
        if self.kernel.always_psd:
            return True
        rows = spread_rows(self.n, most or self.n)
        key = centred, len(rows)
        if key not in self._psd:
            self._psd[key] = self._has_factor(rows, centred)
        return self._psd[key]

    def _has_factor(self, rows: Array, centred: bool) -> bool:
        if len(rows) > 256:  # a plainly indefinite matrix shows it on a few rows
            sample, allowance = (
                self.block(rows[:: len(rows) // 64]),
                4e-6 * len(rows) * self.largest,
            )
            if not mercer.has_factor(sample, centred=centred, allowance=allowance):
                return False
        K = self.matrix() if len(rows) == self.n else self.block(rows)
        return mercer.has_factor(K, centred=centred)

    def require_psd(self, *, centred: bool = False) -> None:
        """Refuse an indefinite matrix."""
        if not self.is_psd(centred=centred):
            raise NotConvexError(
                "The kernel matrix is not positive semidefinite, so the problem is not convex and "
                "has no primal. Use solver='smo' for a stationary point, or pass "
                "svmref.repair_gram(K) with kernel='precomputed'."
            )

    def features(self, *, centred: bool = False) -> Matrix:
        """Return rows φ with K = φφᵀ: X itself if linear, else a pivoted Cholesky factor."""
        if self.is_linear:
            return self.X
        self.require_psd(centred=centred)
        K = self.matrix() if self.is_psd() else mercer.centre(self.matrix())
        L, order, rank, _ = lapack.dpstrf(K.T, lower=True, overwrite_a=True)
        phi = np.zeros((self.n, max(rank, 1)))
        phi[order - 1, :rank] = np.tril(L[:, :rank])
        return phi
