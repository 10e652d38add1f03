"""CCCP-TSVM as a classifier."""

from dataclasses import dataclass
from typing import Any

from svmref.estimators.semi_supervised.base import SearchingClassifier
from svmref.formulations import RampTransductive


@dataclass(kw_only=True, eq=False, repr=False)
class RampTransductiveSVC(SearchingClassifier):
    """:class:`~svmref.formulations.RampTransductive`, or CCCP-TSVM, as a classifier."""

    C: float = 1.0
    C_star: float | None = None
    s: float = -0.3

    def _problem(self, X: Any, y: Any, rest: Any, kernel: Any) -> RampTransductive:
        return RampTransductive(X, y, rest, self.C, self.C_star, self.s, kernel=kernel)
