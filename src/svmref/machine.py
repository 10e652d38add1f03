"""A trained function f(x) = w·φ(x) + b, apart from the problem that it solved."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from svmref import checks
from svmref.arrays import Array, Matrix, shifted
from svmref.embedding import Embedding
from svmref.errors import InputError
from svmref.kernels import Kernel, Precomputed
from svmref.lazy import cached_property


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

    @property
    def intercept(self) -> Array:
        """The bias in the user's own coordinates."""
        if self.centre is None or self.w is None:
            return self.b
        return np.asarray(self.b - self.centre @ self.w)

    @cached_property
    def _embedding(self) -> Embedding:
        return Embedding(self.kernel, self.vectors)

    def reading(self, columns: Array, width: int) -> Self:
        """Return this precomputed-kernel machine for input whose support is at other columns."""
        return replace(self, support=columns, n_features=width)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_embedding"}

    def __call__(self, X: Any) -> Array:
        """Return f at each row of ``X``, shape (rows, outputs)."""
        X = checks.matrix(X, allow_empty=True)
        if X.shape[1] != self.n_features:
            raise InputError(f"X has {X.shape[1]} features, but the model has {self.n_features}.")
        return self.values(X)

    def values(self, X: Matrix) -> Array:
        """The same, for rows that are checked already."""
        if self.w is not None:
            scores = (X if self.centre is None else shifted(X, self.centre)) @ self.w
        elif isinstance(self.kernel, Precomputed):
            scores = X[:, self.support] @ self.coef
        else:
            scores = self._embedding(X).apply(self._embedding.points, self.coef)
        return np.asarray(scores + self.b)
