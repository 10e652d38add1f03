"""The answer to a model that states only its primal."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from svmref._runtime.arrays import Array, read_only
from svmref.errors import InputError
from svmref.formulations import Model
from svmref.formulations._shared.derived import NamedParts
from svmref.reduction.machines import Unknown
from svmref.solvers.exact.conic import Residuals
from svmref.solvers.solution import Solution


def _frozen(value: Any) -> Any:
    return value if isinstance(value, list) else read_only(np.asarray(value)[()])


@dataclass(frozen=True, eq=False, repr=False)
class ModelSolution(Solution):
    """A solution that also has the model's parts by name.

    ``alpha`` holds the variables of the derived dual, and ``b`` is f at the origin.
    """

    variables: dict[str, Any]  #: under a kernel, a method's weight vectors may be left out
    multipliers: dict[str, Any]  #: with CVXPY's signs: non-negative for an inequality
    #: The multiplier of each row's scores, from every part that holds them; shape (n, outputs).
    #: Under the penalty ½‖w‖², w is Σ coefficient·φ, plus what parts on w's coordinates add.
    coefficients: Array
    kkt: Residuals
    sense: float  #: −1 if the model maximises. The certificate is then that of its negative

    @classmethod
    def named(
        cls, solution: Solution, parts: NamedParts, kkt: Residuals, sense: float
    ) -> ModelSolution:
        """Add the named parts to a solution."""
        return cls(
            **{item.name: getattr(solution, item.name) for item in fields(solution)},
            variables={name: _frozen(value) for name, value in parts.variables.items()},
            multipliers={name: _frozen(value) for name, value in parts.multipliers.items()},
            coefficients=_frozen(parts.coefficients),
            kkt=kkt,
            sense=sense,
        )

    @cached_property
    def model(self) -> Model:
        """The primal that was solved."""
        model: Model = self.problem.primal()
        return model

    @property
    def objective(self) -> float:
        """The value of the model's objective."""
        return self.sense * super().objective

    def _require_decision(self) -> None:
        if isinstance(self.machine, Unknown):
            raise InputError(self.machine.reason)

    @property
    def b(self) -> Any:
        """One optimal bias."""
        self._require_decision()
        return super().b

    @property
    def w(self) -> Array:
        """The weights, for the linear kernel and an f that is X @ w + b."""
        self._require_decision()
        return super().w

    def summary(self) -> dict[str, str]:
        lines = {"problem": repr(self.problem), "objective": f"{self.objective:.12g}"}
        return (lines if isinstance(self.machine, Unknown) else super().summary()) | {
            "variables": ", ".join(self.variables),
            "multipliers": ", ".join(self.multipliers),
        }

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}
