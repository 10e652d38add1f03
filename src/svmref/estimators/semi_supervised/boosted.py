"""The boosted semi-supervised SVM as a classifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from svmref.arrays import Array
from svmref.estimators.base import Training
from svmref.estimators.semi_supervised.base import SearchingClassifier, side_by_side
from svmref.formulations import Transductive
from svmref.solvers.transductive import boost
from svmref.solvers.transductive.refits import sign


@dataclass(kw_only=True, eq=False, repr=False)
class BoostedSVC(SearchingClassifier):
    """:func:`~svmref.solvers.transductive.boost` as a classifier.

    ``dual_coef_`` and ``intercept_`` have a row for each member, and so has ``votes_``: its vote
    on each class that was sought.
    """

    C: float = 1.0
    n_rounds: int = 10
    unlabeled_weight: float = 0.3

    def _problem(self, X: Any, y: Any, rest: Any, kernel: Any) -> Transductive:
        return Transductive(X, y, rest, self.C, kernel=kernel)

    def _solution(self, problem: Any, start: Any) -> Any:
        own: dict[str, Any] = {"n_rounds": self.n_rounds, "unlabeled_weight": self.unlabeled_weight}
        return boost(problem, **own, **self._options())

    def _adopt(self, data: Training, solutions: list[Any]) -> Array:
        self._record(solutions)
        members = [member for committee in solutions for member in committee.members]
        machine = side_by_side([member.machine for member in members], data)
        self._keep(data, machine, members)
        # Each committee's votes add up to 1, so that those of different classes compare.
        self.votes_ = block_diag(*(np.divide(c.votes, sum(c.votes)) for c in solutions)).T
        return np.asarray(sign(machine.values(data.X[len(data.y) :])) @ self.votes_)

    def _outputs(self, X: Any) -> Array:
        return np.asarray(sign(super()._outputs(X)) @ self.votes_)
