"""The Laplacian SVM as a classifier. ``power=1`` is the paper's."""

from dataclasses import dataclass
from typing import Any

from svmref.estimators.semi_supervised.base import SemiSupervisedClassifier
from svmref.formulations import Laplacian


@dataclass(kw_only=True, eq=False, repr=False)
class LaplacianSVC(SemiSupervisedClassifier):
    """:class:`~svmref.formulations.Laplacian` as a classifier."""

    C: float = 1.0
    gamma_A: float | None = None
    gamma_I: float | None = None
    n_neighbors: int = 5
    power: int = 2

    def _problem(self, X: Any, y: Any, rest: Any, kernel: Any) -> Laplacian:
        own = self.gamma_A, self.gamma_I, self.n_neighbors, self.power, self.C
        return Laplacian(X, y, rest, *own, kernel=kernel)
