"""The Laplacian SVM as a classifier."""

from dataclasses import dataclass
from typing import Any

from svmref import checks
from svmref.estimators.semi_supervised.base import SemiSupervisedClassifier
from svmref.formulations import Laplacian


@dataclass(kw_only=True, eq=False, repr=False)
class LaplacianSVC(SemiSupervisedClassifier):
    """:class:`~svmref.formulations.Laplacian` as a classifier.

    ``C`` means what it does in ``SVC``: γ_A = 1/(2Cl) for l labelled rows. With ``gamma_I=0``
    this is ``SVC`` on those rows.
    """

    C: float = 1.0
    gamma_I: float | None = None
    n_neighbors: int = 10

    def _problem(self, X: Any, y: Any, rest: Any, kernel: Any) -> Laplacian:
        gamma_A = 1 / (2 * checks.positive(self.C, "C") * len(y))
        return Laplacian(X, y, rest, gamma_A, self.gamma_I, self.n_neighbors, kernel=kernel)
