"""What a solver promises, and so what it is held to."""

from dataclasses import dataclass, replace

import numpy as np

from svmref import checks
from svmref._runtime.arrays import EPS, Array, squared_norms
from svmref.certificate import Report
from svmref.certificate.gap import Verdict
from svmref.errors import NotCertifiedError, SVMError
from svmref.formulations import Formulation, NuRegression
from svmref.kernels import RBF
from svmref.oracle.answer import Answer
from svmref.oracle.corpus import Case


def _sizes(report: Report, answer: Answer) -> Array:
    return np.abs(report.problem.pack(answer.shaped(report.problem).alpha))


def kkt_error(report: Report, answer: Answer, tol: float) -> float:
    """Return the largest KKT violation of any row, at the answer's own b.

    An interior-point answer never touches a bound. So a multiplier counts as on one if the move
    there is below ``tol`` times the largest multiplier, and changes no decision value by ``tol``.
    """
    problem, qp = report.problem, report.problem.qp
    effect = _sizes(report, answer).max() * qp.gram.largest * qp.violation_scale
    violation = report.violations(tol / max(effect, 1)).max()
    if (
        isinstance(problem, NuRegression)
        and np.abs(answer.shaped(problem).alpha).sum() < (1 - 1e-9) * problem.mass
    ):
        violation /= 2  # α − α* has lost how they overlapped, and each side had its own tolerance
    return float(max(report.residuals.relative, violation))


@dataclass(frozen=True)
class Profile:
    """A tolerance, what it bounds, and the precision of the solver's kernel values.

    ``criterion`` is ``"gap"``, the relative duality gap, or ``"kkt"``, the largest violation of the
    KKT conditions on LIBSVM's scale. ``precision`` is ``"float64"`` or ``"float32"``.
    """

    tol: float = 1e-6
    criterion: str = "gap"
    precision: str = "float64"

    def __post_init__(self) -> None:
        checks.positive(self.tol, "tol", or_zero=True)
        checks.choice(self.criterion, "criterion", ("gap", "kkt"))
        checks.choice(self.precision, "precision", ("float64", "float32"))

    @classmethod
    def of(cls, profile: str | Profile, tol: float | None = None) -> Profile:
        """Return a profile, or the one of that name, with ``tol`` in place of its own."""
        if not isinstance(profile, Profile):
            profile = PROFILES[checks.choice(profile, "profile", PROFILES)]
        return profile if tol is None else replace(profile, tol=tol)

    def _rounding(self, problem: Formulation, total: float) -> float:
        """Bound the error in a decision value, if the multipliers sum to ``total``."""
        qp, error = problem.qp, 0.0
        if isinstance(problem.kernel, RBF):  # solvers expand ‖x − z‖² in float64, which cancels
            error = EPS * problem.kernel.gamma * squared_norms(problem.X).max()
        error += float(np.finfo(self.precision).eps) * (qp.gram.largest + qp.offset)
        return float(error * total * qp.violation_scale) if error else 0.0

    def decides(self, case: Case) -> bool:
        """Say whether ε·max K·max(C, Σα*) ≤ tol, where ε is that of the precision.

        A gap in float64 needs no such rule: its certificate says when it is undecided.
        """
        if (self.criterion, self.precision) == ("gap", "float64"):
            return True
        if not case.problem.has_standard_form:
            return True
        upper = case.problem.qp.upper
        if self.criterion == "kkt" and self._rounding(case.problem, upper.sum()) <= self.tol:
            return True  # whatever α* is
        costs = upper[upper < np.inf]
        try:
            if (
                self._rounding(case.problem, costs.max(initial=0)) > self.tol
                or case.optimum is None
            ):
                return False
        except SVMError as refusal:  # from the exact path, for a problem that is in no corpus
            return not isinstance(refusal, NotCertifiedError)
        total = np.abs(case.problem.pack(case.optimum.alpha)).sum()
        error = self._rounding(case.problem, total)
        if self.criterion == "kkt":
            return error <= self.tol
        return bool(error * max(costs.sum(), total) <= self.tol * abs(case.objective))

    def _by_kkt(self, report: Report, answer: Answer) -> bool:
        has_conditions = answer.alpha is not None and report.problem.has_standard_form
        return self.criterion == "kkt" and has_conditions

    def measure(self, report: Report, answer: Answer) -> tuple[str, float]:
        """Return the name and the value of the figure that is held to ``tol``."""
        if not self._by_kkt(report, answer):
            return "relative gap", report.relative_gap
        error = kkt_error(report, answer, self.tol)
        if answer.w is not None and report.relative_gap > self.tol:
            # The KKT conditions also say that w is the one that α makes.
            own = answer._replace(w=None, b=report.b).report(report.problem)
            if (added := report.relative_gap - own.relative_gap) > max(error, self.tol):
                return "gap from w", added
        return "KKT violation", error

    def verdict(self, report: Report, answer: Answer) -> Verdict:
        """Judge an answer by its report."""
        if not self._by_kkt(report, answer):
            return report.verdict(self.tol)
        if report.verdict(self.tol**2) == "optimal":
            return "optimal"  # near the optimum, the dual falls short by the violation's square
        rounding = self._rounding(report.problem, _sizes(report, answer).sum())
        if self.measure(report, answer)[1] > self.tol + min(self.tol, rounding):
            return "suboptimal"
        return "optimal" if report.convex else "undecided"

    def is_near(self, report: Report, answer: Answer) -> bool:
        """Say whether an answer has half the digits that are asked for."""
        coarse = self.tol**0.5
        return any(
            replace(self, tol=coarse, criterion=criterion).verdict(report, answer) != "suboptimal"
            for criterion in {self.criterion, "kkt"}
        )


PROFILES = {"strict": Profile(), "everyday": Profile(1e-3, "kkt", "float32")}
