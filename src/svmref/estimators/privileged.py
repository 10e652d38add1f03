"""The classifier that learns from privileged information."""

from dataclasses import dataclass
from typing import Any, Self

from svmref import checks
from svmref.estimators.binary import BinaryClassifier
from svmref.estimators.kernel_choice import choose_kernel
from svmref.formulations import Privileged


@dataclass(kw_only=True, eq=False, repr=False)
class PrivilegedSVC(BinaryClassifier):
    """SVM+, :class:`~svmref.formulations.Privileged`, as a binary classifier. Exact path only.

    ``kernel_star`` and ``gamma_star`` choose the kernel on the privileged features, and
    ``penalty_star`` is the γ that multiplies ½‖w*‖².
    """

    C: float = 1.0
    penalty_star: float = 1.0
    kernel_star: Any = "rbf"
    gamma_star: float | str = "scale"
    solver: str = "exact"

    def _remedy(self) -> str:
        return "Fit each class against the rest, with the same X_star."

    def fit(self, X: Any, y: Any, X_star: Any = None) -> Self:
        """Fit and certify the machine. With no ``X_star``, the slacks are a function of ``X``."""
        data = self._binary_training(X, y)
        X_star = data.X if X_star is None else checks.matrix(X_star, "X_star")
        star = choose_kernel(self.kernel_star, self.degree, self.gamma_star, self.coef0, X_star)
        penalty = checks.positive(self.penalty_star, "penalty_star")
        problem = Privileged(
            data.X, data.signs(), X_star, self.C, penalty, kernel=data.kernel, kernel_star=star
        )
        solution = self._solve(problem)
        self._keep(data, solution.machine, [solution])
        return self
