"""Classifiers that fit all classes in one problem."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmref.estimators.base import SVMClassifier
from svmref.formulations import WestonWatkins


@dataclass(kw_only=True, eq=False, repr=False)
class WestonWatkinsSVC(SVMClassifier):
    """:class:`~svmref.formulations.WestonWatkins` as a classifier.

    ``dual_coef_``, ``intercept_`` and ``coef_`` have one row per class.
    """

    C: float = 1.0
    margin: float = 1.0
    bias: str = "free"
    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit and certify the machine."""
        data = self._training(X, y, sample_weight)
        problem = WestonWatkins(
            data.X, data.y, self.C, self.margin, self.bias, data.weight, kernel=data.kernel
        )
        tau = self._previous(data, problem.k)
        solution = self._solve(problem, None if tau is None else np.maximum(-tau, 0))
        self._keep(data, solution.machine, [solution])
        return self
