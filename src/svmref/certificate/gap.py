r"""The duality gap of a primal and a dual point.

Any :math:`(w, b)` gives an upper bound :math:`P` on the optimum, and any feasible :math:`\alpha`
gives a lower bound :math:`D`. So :math:`P - D` bounds how far both are from optimal, whoever
found them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from svmref import checks
from svmref._runtime.arrays import EPS, Array
from svmref.certificate import noise
from svmref.formulations import Candidate, Formulation
from svmref.qp import DualPoint

Verdict = Literal["optimal", "suboptimal", "undecided"]


@dataclass(frozen=True)
class Certificate:
    """What is known about an answer."""

    primal: float
    dual: float  #: −∞ if there are no multipliers
    relative_gap: float  #: |P − D| / max(|P|, |D|), or 0 where both are zero to rounding
    kkt_violation: float  #: on LIBSVM's scale
    rounding: float  #: the estimated float64 error in a decision value, relative to the margin
    convex: bool  #: False if the kernel failed the Mercer check; then D is no bound
    #: The estimated float64 error in ``relative_gap``.
    gap_error: float = field(default=0.0, kw_only=True, repr=False)
    #: The relative gap that rounding an optimal answer to float64 could leave.
    gap_floor: float = field(default=0.0, kw_only=True, repr=False)

    @property
    def gap(self) -> float:
        """P − D."""
        return self.primal - self.dual

    def verdict(self, tol: float = 1e-6) -> Verdict:
        """Say whether the relative gap is within ``tol``, if float64 can tell.

        Rounding only ever leads to "undecided": it excuses no gap and proves none.
        """
        checks.positive(tol, "tol", or_zero=True)
        if not self.convex or (self.dual == -np.inf and self.primal < np.inf):
            return "undecided"
        if self.relative_gap + self.gap_error <= tol:
            return "optimal"
        excuse = tol + self.gap_error + self.gap_floor
        return "suboptimal" if self.relative_gap > excuse else "undecided"


def relative_gap(primal: Any, dual: Any) -> Any:
    """Return |P − D| / max(|P|, |D|) for numbers or arrays of them: 0 for 0/0, and ∞ for ∞/∞."""
    size = np.maximum(abs(primal), abs(dual))
    return abs(primal - dual) / np.where((size == 0) | (size == np.inf), 1, size)[()]


class Certificates(Sequence[Certificate]):
    """The certificates of many problems with a unit margin, held as arrays."""

    def __init__(
        self, primal: Array, dual: Array, violation: Array, rounding: Array, *, convex: bool = True
    ) -> None:
        self._convex = convex
        self.relative_gaps = relative_gap(primal, dual)
        self._table = np.array([primal, dual, self.relative_gaps, violation, rounding]).T

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        primal, dual, gap, violation, rounding = self._table[index].tolist()
        error = 2 * rounding  # each score counts α times, and near the optimum Σα ≤ 2D
        return Certificate(
            primal,
            dual,
            gap,
            violation,
            rounding,
            self._convex,
            gap_error=error,
            gap_floor=4 * error,
        )

    @property
    def worst(self) -> Certificate:
        """The one with the largest relative gap."""
        worst: Certificate = self[int(self.relative_gaps.argmax())]
        return worst


def margin_unit(point: DualPoint) -> float:
    """Return the size of the margin, against which an error in a decision value is measured."""
    return float(np.abs(point.qp.p).max() or np.abs(point.scores).max() or 1.0)


def least_lifted(problem: Formulation, candidate: Candidate, rounding: float, primal: Any) -> Any:
    """Return the least P over t·(w, b), for t above 1 by no more than a few rounding errors.

    A margin that rounds to just under 1 is charged C times the shortfall, which at a large C
    swamps the true gap. Any t gives a valid bound, and P is convex in t.
    """
    lift, previous = min(16 * rounding, 1e-4), np.inf
    number = type(candidate.norm2)  # exact arithmetic must not round t²
    while lift > EPS / 2:
        value = problem.primal_value(candidate.scaled(number(1 + lift)))
        if value > previous:
            break
        lift, previous = lift / 4, value
    return min(primal, previous)


def judge(
    problem: Formulation,
    point: DualPoint,
    b: Array,
    *,
    remainder: Array | float = 0.0,
    convex: bool = True,
) -> Certificate:
    """Certify a solver's feasible dual point, with its own w and the bias ``b + remainder``.

    This decides whether the solver has found the optimum. What is lost when its answer is rounded
    to float64 is left to :func:`~svmref.certificate.returned.as_returned`.
    """
    candidate = problem.candidate_at(point, b)
    if np.any(remainder):
        candidate = candidate._replace(scores=candidate.scores + remainder)
    primal, dual = float(problem.primal_value(candidate)), problem.dual_value(point)
    # C times a shortfall of a few rounding errors can be the whole gap. Nothing larger can.
    rounding = problem.rounding_at(point)
    if primal - dual > 1e-13 * abs(dual) and point.multipliers.violation <= 64 * rounding:
        primal = least_lifted(problem, candidate, rounding / margin_unit(point), primal)
    floor = noise.cost_of(rounding, point, point.free)
    return certificate_of(point, primal, dual, convex=convex, score_error=rounding, floor=floor)


def certificate_of(
    point: DualPoint,
    primal: Any,
    dual: Any,
    *,
    convex: bool,
    score_error: float,
    floor: float,
) -> Certificate:
    """Return the certificate for two bounds, which may be fractions, at a feasible dual point.

    ``score_error`` is that of a decision value in their evaluation, and ``floor`` is the gap that
    rounding an optimal answer could leave.
    """
    # An exact bound can be too large for float64.
    P = float(primal) if abs(primal) < 1e300 else np.inf
    D = float(dual) if abs(dual) < 1e300 else -np.inf
    size, gap, error = max(abs(P), abs(D)), np.inf, score_error * np.abs(point.a).sum()
    if size < np.inf and noise.are_both_zero(P, D, point):
        size, gap = np.inf, 0.0
    elif size < np.inf:
        gap = float(relative_gap(primal, dual))
    violation = point.multipliers.violation * point.qp.violation_scale
    rounding = float(score_error / margin_unit(point))
    errors = {
        "gap_error": float(error / size),
        "gap_floor": floor / size if floor < np.inf else floor,
    }
    return Certificate(P, D, gap, violation, rounding, convex, **errors)
