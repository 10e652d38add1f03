"""Judging a solver on the cases, from a test or a script."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from svmref.certificate import Report
from svmref.formulations import Formulation
from svmref.io import file_error, read_text
from svmref.io.text import FilePath
from svmref.oracle.answer import Answer
from svmref.oracle.causes import diagnosis_of
from svmref.oracle.corpus import Case, case_of, cases
from svmref.oracle.grading import Outcome, Solver, attempt, best_report
from svmref.oracle.profiles import Profile

#: A file of case names, or the names themselves.
type Known = FilePath | Iterable[str] | None


def known_names(known: Known) -> set[str]:
    """Return the known failures. A file has a name on each line, and # starts a comment."""
    if not isinstance(known, str | os.PathLike):
        return set(known or ())
    lines = (line.partition("#")[0].split() for line in read_text(known).split("\n"))
    listed = {words[0]: number for number, words in enumerate(lines, 1) if words}
    if stray := listed.keys() - {case.name for case in cases()}:
        name = min(stray, key=listed.__getitem__)
        raise file_error(known, f"there is no case called {name[:60]!r}.", listed[name])
    return set(listed)


def assert_optimal(
    problem: Formulation,
    *,
    alpha: Any = None,
    b: Any = None,
    w: Any = None,
    tol: float | None = None,
    profile: str | Profile = "strict",
) -> Report:
    """Raise an ``AssertionError`` with the diagnosis, unless the answer meets the profile.

    If it does not, and the profile's precision cannot decide the problem, the test is skipped.
    """
    __tracebackhide__ = True
    profile, answer, case = Profile.of(profile, tol), Answer(alpha, b, w), case_of(problem)
    report = best_report(case, answer, profile)
    if (verdict := profile.verdict(report, answer)) == "optimal":
        return report
    if not profile.decides(case):
        from unittest import SkipTest

        raise SkipTest(f"{profile.precision} cannot decide this problem to {profile.tol:g}.")
    near = " (inexact)" * (verdict == "suboptimal" and profile.is_near(report, answer))
    name, error = profile.measure(report, answer)
    raise AssertionError(
        f"The answer is {verdict}{near} at tol={profile.tol:g}: its {name} is {error:.1e}. "
        f"{diagnosis_of(report, answer, profile)}"
    )


def parametrize(
    tags: str | Iterable[str] | None = None,
    max_rows: int | None = None,
    *,
    exclude: str | Iterable[str] | None = None,
    names: str | Iterable[str] | None = None,
    profile: str | Profile = "strict",
    known_failures: Known = None,
) -> Any:
    """Return a pytest decorator that runs a test once for each ``case``, with its name as id.

    A case that the profile cannot decide is skipped. A known failure is marked ``xfail``, so pytest
    reports it as ``xpassed`` once it is fixed.
    """
    import pytest

    profile, known = Profile.of(profile), known_names(known_failures)

    def param(case: Case) -> Any:
        marks = [pytest.mark.xfail(reason="a known failure", strict=False)] * (case.name in known)
        if not profile.decides(case):
            marks = [pytest.mark.skip(reason=f"{profile.precision} cannot decide it")]
        return pytest.param(case, id=case.name, marks=marks)

    chosen = cases(tags, max_rows, exclude=exclude, names=names)
    return pytest.mark.parametrize("case", list(map(param, chosen)))


class Outcomes(list[Outcome]):
    """A list of outcomes that prints as their tally."""

    @property
    def failures(self) -> list[Outcome]:
        """Those that count against the solver."""
        return [outcome for outcome in self if outcome.failed]

    @property
    def results(self) -> Counter[str]:
        """How many cases had each result."""
        return Counter(outcome.result for outcome in self)

    @property
    def causes(self) -> Counter[str]:
        """How many failures had each cause."""
        return Counter(outcome.cause or outcome.result for outcome in self.failures)

    def __repr__(self) -> str:
        results, causes = (
            ", ".join(f"{count} {name}" for name, count in tally.most_common())
            for tally in (self.results, self.causes)
        )
        return f"Outcomes({results}{f'; causes: {causes}' if causes else ''})"


def _against(known: set[str], outcome: Outcome) -> Outcome:
    if outcome.case.name in known and outcome.failed:
        return outcome._replace(result="known", detail=f"{outcome.result}: {outcome.detail}")
    if outcome.case.name in known and outcome.result == "passed":
        return outcome._replace(result="fixed")
    return outcome


def conform(
    solver: Solver,
    chosen: Iterable[Case] | None = None,
    tol: float | None = None,
    *,
    profile: str | Profile = "strict",
    known_failures: Known = None,
    n_jobs: int | None = None,
    done: Callable[[Outcome], object] = id,
) -> Outcomes:
    """Grade ``solver(problem)`` on some cases, by default all. Only a ``Program`` has a time limit.

    The solver need not be thread-safe, so cases run in turn, unless ``n_jobs`` asks for threads or
    ``joblib.parallel_config`` for other workers. ``done`` is called with each outcome.
    """
    import joblib

    profile, known = Profile.of(profile, tol), known_names(known_failures)
    tasks = (
        joblib.delayed(attempt)(solver, c, profile) for c in (cases() if chosen is None else chosen)
    )
    prefer = None if n_jobs is None else "threads"
    lazy = getattr(joblib.parallel.get_active_backend()[0], "supports_return_generator", False)
    outcomes = Outcomes()
    for outcome in joblib.Parallel(
        n_jobs, prefer=prefer, return_as="generator" if lazy else "list"
    )(tasks):
        outcomes.append(_against(known, outcome))
        done(outcomes[-1])
    return outcomes
