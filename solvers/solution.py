"""What a solver returns."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from svmref._runtime.arrays import Array, read_only
from svmref.certificate import Certificate, judge
from svmref.certificate.returned import Returned, as_returned
from svmref.certificate.summary import Summarised
from svmref.errors import NotCertifiedError
from svmref.formulations import Bias, Formulation
from svmref.machine import Machine
from svmref.qp import DualPoint

#: The exact path's bound on the relative gap.
EXACT_TOL = 1e-9
#: An answer is refused if float64 cannot evaluate its decision values to this, or a tenth of tol.
ROUNDING_TOL = 1e-5


class Attempt(NamedTuple):
    """A dual point, judged, with the record of who made it."""

    point: DualPoint
    bias: Bias
    certificate: Certificate
    solver: str
    steps: int = 0  #: iterations of that solver
    pivots: int | None = None  #: iterations of the crossover, or None if it did not run

    @classmethod
    def judged(
        cls,
        problem: Formulation,
        point: DualPoint,
        solver: str,
        steps: int = 0,
        pivots: int | None = None,
        *,
        convex: bool = True,
    ) -> Attempt:
        bias = problem.bias_at(point)
        certificate = judge(problem, point, bias.value, remainder=bias.remainder, convex=convex)
        return cls(point, bias, certificate, solver, steps, pivots)

    def is_decidable(self, tol: float) -> bool:
        """Whether rounding is small enough for the certificate to mean something."""
        return self.certificate.rounding <= max(tol / 10, ROUNDING_TOL)

    def meets(self, tol: float, kkt_tol: float) -> bool:
        """Whether this counts as solved."""
        found = self.certificate
        return (
            found.relative_gap <= tol and found.kkt_violation <= kkt_tol and self.is_decidable(tol)
        )

    def refusal(self, tol: float) -> NotCertifiedError:
        """The error to raise when this is the best there is."""
        found, point = self.certificate, self.point
        kappa = np.abs(point.a).max() * point.qp.gram.largest
        return NotCertifiedError(
            f"Could not certify an answer to {tol:g}. The relative gap is "
            f"{found.relative_gap:.2g}, the KKT violation {found.kkt_violation:.2g}, and float64 "
            f"rounding in a decision value about {found.rounding:.2g} (largest multiplier × "
            f"largest kernel value = {kappa:.2g}). Scale the features, lower C, or raise tol.",
            found,
        )


def _per_output(values: Array) -> Any:
    """Drop the axis of outputs where there is only one."""
    if len(values) > 1:
        return read_only(values)
    return float(values[0]) if values.ndim == 1 else read_only(values[0])


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Summarised):
    """A certified answer. With several outputs, ``b``, ``w`` and the interval have a row each."""

    problem: Any
    alpha: Any  #: the multipliers, in the shape that the formulation states
    support: Array  #: the rows that are support vectors
    bias_interval: Array  #: the least and the greatest optimal bias
    machine: Machine
    certificate: Certificate
    solver: str  #: who found the answer: "crossover" if no solver gave that a useful start
    status: str  #: "optimal", "stationary point" (indefinite kernel) or "iteration limit"
    iterations: int  #: of that solver
    pivots: int | None  #: iterations of the crossover, or None if it did not run
    _objective: float | None = field(default=None, kw_only=True)
    _margin: float | None = field(default=None, kw_only=True)

    @classmethod
    def of(
        cls,
        problem: Formulation,
        working: Formulation,
        centre: Array | None,
        attempt: Attempt,
        status: str,
    ) -> Solution:
        """Map an attempt on the centred problem, ``working``, back to the user's ``problem``."""
        bias, found = attempt.bias, attempt.certificate
        answer = Returned(attempt.point, bias.value, found)
        point, b, certificate = as_returned(working, centre, answer)
        machine = replace(working.machine_at(point, b), compiled=point.qp.gram.is_compiled)
        if centre is not None:
            machine = replace(machine, centre=centre)
        interval = np.array([bias.low, bias.high]) + (machine.intercept - bias.value)
        return cls(
            problem,
            read_only(working.unpack(point.a)),
            read_only(working.support_at(point)),
            _per_output(interval.T),
            machine,
            certificate,
            attempt.solver,
            status,
            attempt.steps,
            attempt.pivots,
            _objective=found.primal,
            _margin=working.margin_at(point),
        )

    @property
    def objective(self) -> float:
        """The primal value that the solver reached, before its answer was rounded to float64."""
        return self.certificate.primal if self._objective is None else self._objective

    @property
    def margin(self) -> float:
        """The distance in feature space from the boundary to either margin: 1/‖w‖, or ρ/‖w‖."""
        if self._margin is None:
            raise AttributeError("margin exists only for a binary classifier that minimises ‖w‖².")
        return self._margin

    @property
    def b(self) -> Any:
        """The bias: the midpoint of its interval."""
        return _per_output(self.machine.intercept)

    @property
    def w(self) -> Array:
        """The weights, for the linear kernel."""
        if self.machine.w is None:
            raise AttributeError("w exists only for the linear kernel; use decision_function.")
        return np.asarray(_per_output(self.machine.w.T))

    def decision_function(self, X: Any) -> Array:
        """Return f at each row: shape (rows,), or (rows, outputs) if there are several."""
        values = self.machine(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def summary(self) -> dict[str, str]:
        """Return the findings as labelled text."""
        solver = self.solver
        if self.pivots is not None:
            solver += " + crossover" * (solver != "crossover") + f" ({self.pivots} pivots)"
        return {
            "problem": repr(self.problem),
            "status": self.status,
            "solver": solver,
            "objective": f"{self.objective:.12g}",
            "relative gap": f"{self.certificate.relative_gap:.1e}",
            "KKT violation": f"{self.certificate.kkt_violation:.1e}",
            "support vectors": str(len(self.support)),
            "b": np.array2string(np.asarray(self.b), precision=6, threshold=8),
        }
