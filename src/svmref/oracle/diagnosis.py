"""Why an answer is not optimal: find the nearby problem for which it is."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmref.certificate import Report
from svmref.errors import SVMError
from svmref.formulations import Formulation
from svmref.oracle.answer import Answer
from svmref.oracle.neighbours import NEIGHBOURS, Suspect


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The likely cause of a gap. It is evidence, not proof: only ``report`` is that."""

    #: "none" for an optimal answer; a name such as "float32 kernel"; "stopped early";
    #: "infeasible"; "undecided"; or "unknown".
    cause: str
    explanation: str
    report: Report

    def __repr__(self) -> str:
        details = repr(self.report).partition("\n")[2]
        return f"Likely cause: {self.cause} ({self.explanation}).\n{details}"


def _misfit(report: Report) -> float:
    return max(report.relative_gap, report.rounding, report.residuals.relative)


def _only_forgives(other: Report, report: Report, tol: float) -> bool:
    """Say whether another problem merely charges less for the same error, as a smaller C does."""
    if other.problem is report.problem or report.residuals.relative > tol:
        return False
    return other.kkt_violation > report.kkt_violation / 2


def _tried(report: Report, answer: Answer, tol: float) -> Iterator[tuple[float, Suspect]]:
    for neighbours in NEIGHBOURS:
        with suppress(SVMError):  # a neighbour that is no valid problem explains nothing
            for suspect in neighbours(report.problem, answer):
                with suppress(SVMError):
                    other = suspect.answer.report(suspect.problem)
                    if answer.alpha is None or not _only_forgives(other, report, tol):
                        yield _misfit(other), suspect


def _without_suspect(report: Report, answer: Answer, tol: float) -> tuple[str, str]:
    if report.residuals.relative > tol:
        box, equality, *_ = report.residuals
        return (
            "infeasible",
            f"alpha misses its bounds by {box:.2g} and an equality by {equality:.2g}",
        )
    qp = report.problem.qp
    start = report.problem.dual_value(qp.point(qp.feasible()))
    if report.dual > start and (answer.alpha is not None or report.relative_gap < 0.1):
        return "stopped early", "no other problem fits, and it is part of the way to the optimum"
    return "unknown", "no nearby problem fits it"


def diagnose(
    problem: Formulation, *, alpha: Any = None, b: Any = None, w: Any = None, tol: float = 1e-6
) -> Diagnosis:
    """Certify an answer, and if it is not optimal, certify it against neighbouring problems.

    >>> from svmref.formulations import SoftMargin
    >>> problem = SoftMargin([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=1 / 8)
    >>> diagnose(problem, alpha=[1 / 8, 0, 1 / 8], b=0.625).cause
    'flipped sign'
    """
    answer = Answer(alpha, b, w)
    report = answer.report(problem)
    verdict = report.verdict(tol)
    if verdict == "optimal":
        return Diagnosis("none", "the answer is optimal", report)
    if verdict == "undecided":
        why = "rounding is larger than the question; try exact=True, or give w"
        why = why if report.has_dual else "there is no dual bound"
        return Diagnosis("undecided", why if report.convex else "the kernel is indefinite", report)

    # A suspect must be solved, or else fit far better: the solver had a tolerance of its own.
    best, limit = None, max(tol, min(_misfit(report) / 30, 1e-2))
    with np.errstate(over="ignore"):
        for misfit, suspect in _tried(report, answer, tol):
            if misfit <= limit:
                best, limit = (suspect, misfit), misfit / 2
            if misfit <= tol / 100:
                break
    if best is None:
        return Diagnosis(*_without_suspect(report, answer, tol), report)
    suspect, misfit = best
    return Diagnosis(suspect.cause, f"{suspect.explanation}; the gap is then {misfit:.1e}", report)
