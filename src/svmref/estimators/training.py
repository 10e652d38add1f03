"""What passes between an estimator and its problems."""

from typing import Any, NamedTuple, Self

import numpy as np

from svmref._runtime.arrays import Array, Matrix
from svmref.formulations._shared.problem import as_checked, borrowed
from svmref.kernels import Kernel


class Training(NamedTuple):
    """Checked training data. Rows of zero weight are gone, as if they had never been given."""

    X: Matrix
    y: Array  #: for a classifier, positions in ``classes_``
    weight: Array | None
    kernel: Kernel
    rows: Array  #: where each row stood in the user's input
    given: Matrix  #: that input

    def signs(self) -> Array:
        """Two classes as −1 and +1."""
        return np.asarray(2.0 * self.y - 1)

    def on_rows(self, rows: Array) -> Self:
        """The data of some rows, given in ascending order."""
        if len(rows) == len(self.y):
            return self
        X = self.kernel.restrict(self.X, rows)
        X = as_checked(X) if isinstance(X, np.ndarray) and X.flags.c_contiguous else borrowed(X)
        weight = None if self.weight is None else self.weight[rows]
        return self._replace(X=X, y=self.y[rows], weight=weight, rows=self.rows[rows])


class Stated(NamedTuple):
    """One convex problem of a fitted estimator, with its answer on the formulation's own scale."""

    name: str
    problem: Any
    alpha: Any  #: None if the estimator keeps only w and b
    b: Any
    w: Array | None  #: shape (outputs, features), for the linear kernel

    def times(self, t: float) -> Self:
        """The same, with the answer multiplied by ``t``."""
        w = None if self.w is None else t * self.w
        return self._replace(alpha=t * self.alpha, b=t * self.b, w=w)
