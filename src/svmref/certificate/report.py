"""What :func:`~svmref.certify` finds out about an answer."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array
from svmref.certificate.gap import Certificate, Verdict
from svmref.certificate.summary import Summarised
from svmref.equalities import wrong_way
from svmref.errors import InputError
from svmref.formulations import Formulation
from svmref.qp import DualPoint

#: A repair below this share of the largest multiplier is rounding.
ROUNDING_REPAIR = 1e-13


class Residuals(NamedTuple):
    """How far the given multipliers were from feasible."""

    box: float = 0.0  #: the most by which one was outside its bounds
    equality: float = 0.0  #: the largest error in an equality, such as Σαy = 0
    repair: float = 0.0  #: the largest change that made them feasible
    relative: float = 0.0  #: ``repair`` over the largest multiplier


class Violation(NamedTuple):
    """A row whose multiplier and decision value break the KKT conditions."""

    row: int
    amount: float


class Slopes(NamedTuple):
    """Each multiplier with its bounds, and its reduced gradient at the answer's own w and b."""

    a: Array
    lower: Array
    upper: Array
    gradient: Array  #: on LIBSVM's scale
    rows: Array | None  #: the row of each multiplier, if it has one

    @classmethod
    def at(cls, problem: Formulation, point: DualPoint, gradient: Array) -> Slopes:
        qp, rows = point.qp, problem.qp_rows
        rows = None if rows is None else rows[qp.rows]
        return cls(point.a, qp.lower, qp.upper, gradient * qp.violation_scale, rows)

    def violations(self, near: float = 0.0) -> Array:
        room = near * np.abs(self.a).max()
        amounts = wrong_way(self.gradient, self.a, self.lower + room, self.upper - room)
        if self.rows is None:
            return amounts
        by_row = np.zeros(self.rows.max() + 1)
        np.fmax.at(by_row, self.rows, amounts)
        return by_row

    def worst(self, above: float) -> tuple[Violation, ...]:
        amounts = self.violations()
        rows = np.argsort(-amounts, kind="stable")[: 0 if self.rows is None else 5]
        return tuple(Violation(int(i), float(amounts[i])) for i in rows if amounts[i] > above)


@dataclass(frozen=True, eq=False, repr=False)
class Report(Summarised, Certificate):
    """A :class:`Certificate` for an answer from anywhere, with the evidence.

    Its ``rounding`` is relative to the objective: it is ``gap_error``.
    """

    problem: Formulation
    b: Any  #: the bias that was judged: the given one, or else the best for this w
    residuals: Residuals
    worst_rows: tuple[Violation, ...]  #: up to five, the worst first
    w_error: float  #: a bound on ‖w − w*‖, from strong convexity
    has_dual: bool  #: False if no multipliers were given; then ``dual`` is −∞
    exact: bool
    slopes: Slopes

    @property
    def blur(self) -> float:
        """``gap_floor``."""
        return self.gap_floor

    def verdict(self, tol: float = 1e-6) -> Verdict:
        """As for any certificate, unless the multipliers were more than ``tol`` from feasible."""
        verdict = super().verdict(tol)
        return "suboptimal" if self.residuals.relative > max(tol, ROUNDING_REPAIR) else verdict

    def certificate(self) -> Certificate:
        """Return the figures alone, without the problem and the evidence."""
        return Certificate(**{item.name: getattr(self, item.name) for item in fields(Certificate)})

    def violations(self, near: float = 0.0) -> Array:
        """Return each row's KKT violation, on LIBSVM's scale, at the answer's own w and b.

        A multiplier within ``near`` times the largest one of a bound counts as on that bound.
        """
        return self.slopes.violations(near)

    def decision_error(self, X: Any = None) -> Array:
        """Bound the error of w·φ(x) at each row of ``X``, by default the training rows.

        The bound leaves out b, which need not be unique.
        """
        X, d = None if X is None else checks.matrix(X), self.problem.X.shape[1]
        if X is not None and X.shape[1] != d:
            raise InputError(f"X has {X.shape[1]} features, but the problem has {d}.")
        length = self.problem.feature_norms(X)
        return np.asarray(np.where(length > 0, self.w_error, 0) * length)

    def summary(self) -> dict[str, str]:
        """Return the findings as labelled text."""
        box, equality, repair, _ = self.residuals
        worst = ", ".join(f"{row} (by {amount:.2g})" for row, amount in self.worst_rows)
        dual = f"{self.dual:.12g}" if self.has_dual else "none: no multipliers were given"
        lines = {
            "problem": repr(self.problem),
            "primal": f"{self.primal:.12g}",
            "dual": dual + ("" if self.convex else " (no bound: the kernel is indefinite)"),
            "relative gap": f"{self.relative_gap:.2e}",
            "rounding": "none" if self.exact else f"{self.gap_error:.1e}",
        }
        of_multipliers = {
            "KKT violation": f"{self.kkt_violation:.2e}",
            "infeasibility": f"box {box:.2g}, equality {equality:.2g}, repaired by {repair:.2g}",
            "worst rows": worst or "none",
        }
        lines |= {} if np.isnan(self.kkt_violation) else of_multipliers
        return lines | {"error of w": f"at most {self.w_error:.2g}"}
