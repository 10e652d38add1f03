"""The hand-written solvers, each with no crossover and no other to take over."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np

from svmref._runtime.arrays import EPS
from svmref.errors import SVMError
from svmref.formulations import LeastSquares, SoftMargin, WestonWatkins
from svmref.solvers.crosscheck.row import TOL, Row
from svmref.solvers.crosscheck.standard import easy_rows
from svmref.solvers.exact.statements import AGREE, Optimum
from svmref.solvers.solution import Attempt


def hand_written_rows(optimum: Optimum) -> Iterator[tuple[str, Row]]:
    """Yield the name and the row of each solver that applies."""
    from svmref.solvers.fast.unaided import hand_written, run_unaided

    for name in hand_written(optimum.problem):
        start = perf_counter()
        try:
            with np.errstate(all="ignore"):  # with nothing to catch it, a solver may diverge
                row = _hand_written_row(optimum, run_unaided(optimum.problem, name, TOL).attempt)
        except SVMError as error:  # the reference side has just solved the same problem
            row = Row("disagrees", str(error))
        yield name, row._replace(solver=name, seconds=perf_counter() - start)


def _hand_written_row(optimum: Optimum, own: Attempt) -> Row:
    """Judge a solver's multipliers afresh, with kernel values from the definition."""
    problem, name = optimum.problem, own.solver
    point = problem.qp.point(problem.qp.feasible(own.point.a), hint=own.point.hint)
    again = Attempt.judged(problem, point, name)
    value = again.certificate.dual
    row = Row("agrees", "", name, value, optimum.difference(value), own.certificate.relative_gap)
    if _compiled_values_differ(optimum, own, again):
        return row._replace(status="disagrees", note="The compiled kernel is not its definition.")
    if row.disagreement <= AGREE:
        return row
    if not _fits_easy_problems(name):
        note = f"{name} fails even on an easy problem."
        return row._replace(status="disagrees", note=note)
    return row._replace(status="unconfirmed", note=f"{name} alone does not finish this problem.")


def _fits_easy_problems(name: str) -> bool:
    """Try each of a solver's loops: with an equality, with none, and with several outputs."""
    from svmref.solvers.fast.unaided import hand_written, run_unaided

    X, y = easy_rows()
    problems = [SoftMargin(X, y), SoftMargin(X, y, bias="none"), LeastSquares(X, y)]
    problems.append(WestonWatkins(X, np.arange(len(y)) % 3))
    runs = (run_unaided(easy, name, AGREE) for easy in problems if name in hand_written(easy))
    return all(run.attempt.certificate.kkt_violation <= 1e-3 for run in runs)


def _compiled_values_differ(optimum: Optimum, own: Attempt, again: Attempt) -> bool:
    """Compare the two sides at the same multipliers: the dual's value, and the predictions."""
    problem, point = optimum.problem, again.point
    allowed = AGREE * optimum.size + Optimum(problem, again).rounding
    if problem.is_on_own_kernel and abs(own.certificate.dual - again.certificate.dual) > allowed:
        return True
    machine = problem.machine_at(point, again.bias.value)
    rounding = problem.rounding_at(point) + EPS * problem.gram.largest * abs(machine.coef).sum()
    plain, fast = (replace(machine, compiled=side).values(problem.X) for side in (False, True))
    return bool(np.abs(plain - fast).max() > TOL * np.abs(plain).max() + 64 * rounding)
