"""The standard form, whose certified optimum the other rows are held to."""

from contextlib import suppress

import numpy as np

from svmref import limits
from svmref._runtime.arrays import Array
from svmref.errors import SVMError
from svmref.formulations import Formulation, SoftMargin
from svmref.solvers.crosscheck.row import Row
from svmref.solvers.exact.driver import polished, require_room, sample_rows
from svmref.solvers.exact.statements import Optimum
from svmref.solvers.solution import EXACT_TOL


def find_optimum(problem: Formulation) -> Optimum:
    """Solve the standard form, with no help from the CVXPY models."""
    from svmref.solvers.fast.unaided import hand_written, run_unaided

    qp, start, solver = problem.qp, None, "crossover"
    # On a large problem the crossover needs a start.
    if qp.size > limits.WHOLE_TERMS and "smo" in hand_written(problem):
        with suppress(SVMError):  # its own row will say so
            start, solver = run_unaided(problem, "smo", 1e-3).attempt.point.a, "smo"
    return Optimum(problem, polished(problem, qp.point(qp.feasible(start)), solver))


def on_rows_that_matter(optimum: Optimum) -> Optimum:
    """Leave most rows with no multiplier out of a large problem, which keeps its optimum."""
    problem, point = optimum.problem, optimum.point
    if problem.qp.size <= limits.WHOLE_TERMS or not problem.has_sparse_dual:
        return optimum
    rows = np.union1d(problem.qp.rows[point.a != 0], sample_rows(problem, 200))
    require_room(problem, len(rows))
    part = problem.on_rows(rows)
    start = part.qp.point(part.qp.feasible(point.a[np.isin(problem.qp.rows, rows)]))
    return Optimum(part, polished(part, start, optimum.attempt.solver))


def standard_row(optimum: Optimum) -> Row:
    """Hold ``primal_value`` to the optimum of ``standard_form``."""
    attempt, found = optimum.attempt, optimum.attempt.certificate
    row = Row("agrees", "", attempt.solver, found.primal, 0.0, found.relative_gap)
    row = row._replace(pivots=attempt.pivots)
    if not attempt.meets(EXACT_TOL, np.inf) and not _crosses_over_an_easy_problem():
        return row._replace(status="disagrees", note="The crossover fails even on an easy problem.")
    # A margin that is too wide leaves no gap at its own answer, but a shorter w does better.
    candidate = optimum.problem.candidate_at(optimum.point, attempt.bias.value)
    least = min(found.primal, optimum.problem.primal_value(candidate.scaled(0.999)))
    if optimum.score_error < 1e-3 * optimum.point.qp.unit and optimum.excludes(least):
        note = (
            f"standard_form() has the optimum {found.dual:.7g}; primal_value() gives {least:.7g}."
        )
        return row._replace(status="disagrees", note=note)
    if attempt.meets(EXACT_TOL, np.inf):
        return row
    return row._replace(status="not certified", note=str(attempt.refusal(EXACT_TOL)))


def easy_rows() -> tuple[Array, Array]:
    """Twelve overlapping points of unit length, which tell a broken solver from a slow one."""
    X = np.column_stack([np.cos(np.arange(12)), np.sin(np.arange(12))])
    return X, np.sign(X[:, 0] + np.resize([0.6, -0.3], 12))


def _crosses_over_an_easy_problem() -> bool:
    """Only the KKT conditions count: it may be SoftMargin's own statements that are wrong."""
    easy = SoftMargin(*easy_rows())
    return polished(easy, easy.qp.point(easy.qp.feasible()), "").certificate.kkt_violation < 1e-9
