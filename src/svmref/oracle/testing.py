"""Judging a solver on the cases, from a test or a script."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import joblib

from svmref import checks
from svmref.certificate import Report
from svmref.errors import InputError, SVMError
from svmref.formulations import Formulation
from svmref.oracle.answer import STATUSES, Answer
from svmref.oracle.corpus import Case, cases
from svmref.oracle.diagnosis import diagnose

#: Takes a problem and returns what :meth:`Answer.of` accepts.
Solver = Callable[[Any], Any]
#: The results that count against a solver. The others are "passed", "undecided" and "skipped".
FAILURES = ("wrong", "malformed", "crashed", "timed out")
#: An answer that float64 leaves undecided is evaluated exactly, on up to this many rows.
EXACT_ROWS = 600


class Outcome(NamedTuple):
    """How a solver did on one case."""

    case: Case
    result: str
    detail: str = ""
    report: Report | None = None

    @property
    def failed(self) -> bool:
        """Whether the result counts against the solver."""
        return self.result in FAILURES


def best_report(problem: Formulation, answer: Answer, tol: float) -> Report:
    """Certify in float64, and again in exact arithmetic if that is needed and cheap."""
    report = answer.report(problem)
    if report.verdict(tol) == "undecided" and report.convex and problem.n <= EXACT_ROWS:
        with suppress(SVMError):
            return answer.report(problem, exact=True)
    return report


def assert_optimal(
    problem: Formulation, *, alpha: Any = None, b: Any = None, w: Any = None, tol: float = 1e-6
) -> Report:
    """Raise an ``AssertionError`` with the diagnosis, unless the answer is proved optimal."""
    __tracebackhide__ = True
    report = best_report(problem, Answer(alpha, b, w), tol)
    if (verdict := report.verdict(tol)) != "optimal":
        found = diagnose(problem, alpha=alpha, b=b, w=w, tol=tol)
        raise AssertionError(f"The answer is {verdict} at tol={tol:g}. {found}")
    return report


def parametrize(
    tags: str | Iterable[str] | None = None,
    max_rows: int | None = None,
    *,
    exclude: str | Iterable[str] | None = None,
) -> Any:
    """Return a pytest decorator that runs a test once for each ``case``, with its name as id."""
    import pytest

    chosen = cases(tags, max_rows, exclude=exclude)
    return pytest.mark.parametrize("case", chosen, ids=[case.name for case in chosen])


def _without_answer(case: Case, status: str) -> Outcome:
    if status == "unsupported":
        return Outcome(case, "skipped", "the solver does not support it")
    if status == "refused":
        if "beyond-float64" in case.tags:
            return Outcome(case, "skipped", "refused, as it may be beyond float64")
        return Outcome(case, "wrong", "refused a problem that float64 can decide")
    if "not-separable" in case.tags:
        return Outcome(case, "passed")
    return Outcome(case, "wrong", "called a solvable problem infeasible")


def grade(case: Case, answer: Any, tol: float = 1e-6) -> Outcome:
    """Judge one answer to one case, and diagnose it if it is wrong."""
    checks.positive(tol, "tol")
    answer = Answer.of(answer)
    try:
        if checks.choice(answer.status, "status", STATUSES) != "solved":
            return _without_answer(case, answer.status)
        if case.optimum is None:
            return Outcome(case, "wrong", "returned a model, but the classes are not separable")
        borrow = answer.alpha is None and answer.w is not None  # the known optimum is the bound
        whole = answer._replace(alpha=case.optimum.alpha) if borrow else answer
        report = best_report(case.problem, whole, tol)
    except InputError as error:
        return Outcome(case, "malformed", str(error))
    verdict, gap = report.verdict(tol), f"relative gap {report.relative_gap:.1e}"
    if verdict == "optimal":
        return Outcome(case, "passed", gap, report)
    if verdict == "undecided":
        return Outcome(case, "undecided", f"{gap}, which rounding the answer can explain", report)
    found = diagnose(case.problem, alpha=answer.alpha, b=answer.b, w=answer.w, tol=tol)
    return Outcome(case, "wrong", f"{gap}; {found.cause}: {found.explanation}", report)


def _attempt(solver: Solver, case: Case, tol: float) -> Outcome:
    try:
        answer = Answer.from_solver(solver, case.problem)
    except Exception as error:
        return Outcome(case, "crashed", f"{type(error).__name__}: {error}")
    return grade(case, answer, tol)


def conform(
    solver: Solver, chosen: Iterable[Case] | None = None, tol: float = 1e-6
) -> list[Outcome]:
    """Grade ``solver(problem)`` on some cases, by default all. There is no time limit.

    The solver need not be thread-safe, so cases run in turn unless ``joblib.parallel_config``
    says otherwise.
    """
    chosen = cases() if chosen is None else chosen
    return list(joblib.Parallel()(joblib.delayed(_attempt)(solver, case, tol) for case in chosen))
