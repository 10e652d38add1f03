"""The choice of a form for the rows, and its check against the kernel's definition."""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from svmref import limits
from svmref._runtime.arrays import (
    Array,
    Matrix,
    centre_of,
    dense,
    read_only,
    shifted,
    spread_rows,
    squared_norms,
)
from svmref.kernels import RBF, Combination, Kernel, Linear, Polynomial, Sigmoid
from svmref.kernels.combined import CombinedRows
from svmref.kernels.native import panels
from svmref.kernels.native.packed import (
    CompiledLinearRows,
    CompiledRows,
    PanelRows,
    WideRows,
    csr_arrays,
)
from svmref.kernels.prepared import PreparedRows

#: The loops compute eˢ as 2^(s / ln 2).
LN2 = math.log(2)


class Packer:
    """Prepares ``X`` for ``kernel`` as ``points``; calling it prepares new rows to match.

    Wide rows are left to BLAS, unless ``blas`` is off because they are wanted a few at a time.
    """

    def __init__(
        self, kernel: Kernel, X: Matrix, *, float32: bool = False, blas: bool = True
    ) -> None:
        self.kernel, self.X, self.float32, (n, d) = kernel, X, float32, X.shape
        self.is_sparse = not isinstance(X, np.ndarray)
        if isinstance(kernel, Combination):
            self.parts = [Packer(part, X) for part in kernel.parts]
            self.points: PreparedRows = kernel.combine([part.points for part in self.parts])
            return
        # The RBF sees only differences, and inner products of centred rows lose fewer digits.
        self.centre = centre_of(X) if type(kernel) is RBF and n else np.zeros(d)
        density = 0.0
        if n and not self.is_sparse:
            differs = X[:: -(-n // 32)] != self.centre
            density = np.count_nonzero(differs) / differs.size
        # Skipping zeros makes each other entry slower: by half, or more once a panel leaves L1.
        self.is_full = bool(density > (0.65 if d <= panels.NARROW else 0.35))
        self.is_wide = blas and self.is_full and d > limits.WIDE_FEATURES
        copies = self.is_wide or (self.is_sparse and d > panels.NARROW)
        if copies and type(kernel) is RBF and kernel.gamma * (self.centre @ self.centre) < 4:
            self.centre = np.zeros(d)  # so near that it is not worth a copy of the data
        self.points = self(X)

    @cached_property
    def _sample(self) -> tuple[Array, Array]:
        """Some rows, and the definition's values between them and the first two of them."""
        rows = spread_rows(self.X.shape[0], 24)
        X = self.X[rows]
        return rows, self.kernel.evaluate(X, X[:2])

    def check(
        self, points: PreparedRows, *, predicting: bool = False, K: Array | None = None
    ) -> None:
        """Hold these rows, in either precision, to the definition; or else their whole ``K``."""
        if isinstance(points, CombinedRows):
            for part, its_rows in zip(self.parts, points.parts, strict=True):
                part.check(its_rows, predicting=predicting)
        elif isinstance(points, CompiledRows) and len(points):
            rows, right = self._sample
            some = points.take(rows)
            if K is None:
                found = np.array([*some.by_every_loop(some.take(slice(2)), predicting=predicting)])
            else:
                found = K[rows[:, None], rows[:2]]
            some.require_close(self.kernel, found, right)

    def __call__(self, X: Matrix) -> PreparedRows:
        kernel, (n, d) = self.kernel, X.shape
        # A user's subclass keeps its own definition.
        if type(kernel) is RBF:
            degree, scale, shift = panels.EXP2, 2 * kernel.gamma / LN2, 0.0
        elif type(kernel) is Polynomial:
            degree, scale, shift = kernel.degree, kernel.gamma, kernel.coef0
        elif type(kernel) is Sigmoid:
            degree, scale, shift = panels.TANH, kernel.gamma, kernel.coef0
        elif isinstance(kernel, Combination):
            return kernel.combine([part(X) for part in self.parts])
        elif type(kernel) is Linear:
            return CompiledLinearRows(sparse.csr_array(X) if self.is_sparse else dense(X))
        else:
            return kernel.prepare(X)

        parts: tuple[Array, ...]
        if self.is_wide:
            X = dense(X) - self.centre if self.centre.any() else dense(X)
            parts = (np.ascontiguousarray(X),)
        elif isinstance(X, np.ndarray):
            parts = panels.pack(read_only(np.ascontiguousarray(X)), self.centre, self.is_full)
        else:
            parts = csr_arrays(shifted(X, self.centre))
        if degree != panels.EXP2:
            h = np.full(n, -shift / 2)
        else:
            lengths = squared_norms(*parts) if self.is_wide else panels.squared_lengths(*parts[::2])
            h = scale / 2 * lengths
        family = WideRows if self.is_wide else PanelRows
        rows = family((*parts, h), np.arange(n), d, np.array([degree, scale], float), shift)
        return rows.in_float32() if self.float32 else rows
