"""Classifiers that give a row to the class whose plane is nearer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmref.arrays import EPS, Array
from svmref.errors import InputError
from svmref.estimators.base import SVMClassifier, Training
from svmref.formulations import LeastSquaresTwin, Nonparallel, Twin


@dataclass(kw_only=True, eq=False, repr=False)
class NearerPlaneClassifier(SVMClassifier):
    """A binary classifier with a plane per class. The first plane belongs to ``classes_[1]``.

    ``normalize`` divides each |f_j(x)| by ‖w_j‖, which makes it a distance. Some implementations
    leave that out.
    """

    normalize: bool = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _problem(self, data: Training) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        """Fit and certify both planes."""
        before = getattr(self, "_labels", None) if self.warm_start else None
        data = self._training(X, y)
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported, and y has {len(self.classes_)} classes. "
                f"Use svmref.multiclass.OneVsOne({type(self).__name__}())."
            )
        problem = self._problem(data)
        same = before is not None and np.array_equal(before, data.y)
        solution = self._solve(problem, self.alpha_ if same else None)
        self._keep(data, solution.machine, [solution])
        self.alpha_: Any = solution.alpha
        self._labels = data.y.astype(np.int8)
        self.plane_norms_ = problem.plane_norms(solution.machine)
        return self

    def plane_distances(self, X: Any) -> Array:
        """Return how far each row is from the plane of each class, in the order of ``classes_``."""
        distances = np.abs(self._outputs(X))
        # A plane with w = 0 has no distance, so then neither value is divided.
        if self.normalize and self.plane_norms_.min() > 1e4 * EPS * self.plane_norms_.max():
            distances /= self.plane_norms_
        return np.asarray(distances[:, ::-1])

    def _scores(self, X: Any) -> Array:
        distances = self.plane_distances(X)
        return np.asarray(distances[:, 0] - distances[:, 1])


@dataclass(kw_only=True, eq=False, repr=False)
class TwinSVC(NearerPlaneClassifier):
    """:class:`~svmref.formulations.Twin` as a binary classifier."""

    C1: float = 1.0
    C2: float = 1.0
    delta: float = 2**-7

    def _problem(self, data: Training) -> Twin:
        return Twin(data.X, data.signs(), self.C1, self.C2, self.delta, kernel=data.kernel)


@dataclass(kw_only=True, eq=False, repr=False)
class LeastSquaresTwinSVC(TwinSVC):
    """:class:`~svmref.formulations.LeastSquaresTwin` as a binary classifier."""

    def _problem(self, data: Training) -> Any:
        y = data.signs()
        return LeastSquaresTwin(data.X, y, self.C1, self.C2, self.delta, kernel=data.kernel)


@dataclass(kw_only=True, eq=False, repr=False)
class NonparallelSVC(NearerPlaneClassifier):
    """NPSVM, :class:`~svmref.formulations.Nonparallel`, as a binary classifier."""

    C1: float = 1.0
    C2: float = 1.0
    epsilon: float = 0.1
    normalize: bool = False

    def _problem(self, data: Training) -> Nonparallel:
        return Nonparallel(data.X, data.signs(), self.C1, self.C2, self.epsilon, kernel=data.kernel)
