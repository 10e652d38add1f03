"""One problem, solved by independent routes that must agree."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from svmref.arrays import Array
from svmref.errors import NotCertifiedError, NotSeparableError, TooLargeError
from svmref.formulations import Formulation
from svmref.formulations.semi_supervised.base import SemiSupervised
from svmref.lazy import pd
from svmref.solvers.convex import solve
from svmref.solvers.exact import available, run_model
from svmref.solvers.exact.driver import WHOLE_TERMS
from svmref.solvers.solution import EXACT_TOL, Solution
from svmref.solvers.transductive import TransductiveSolution

#: Each certified objective is within EXACT_TOL of the optimum.
OBJECTIVE_TOL = 2 * EXACT_TOL
#: A gap bounds the square of the error in w, so decision values are owed half the digits.
DECISION_TOL = OBJECTIVE_TOL**0.5

_REFUSALS = {
    NotSeparableError: "not separable",
    NotCertifiedError: "not certified",
    TooLargeError: "too large",
}
_NUMBERS = ["objective", "gap", "unpolished", "pivots", "disagreement", "seconds"]


class _Answer(NamedTuple):
    objective: float
    f: Array  #: at the training rows, less its mean: w is unique, and b need not be
    rounding: float


def crosscheck(problem: Formulation | SemiSupervised) -> pd.DataFrame:
    """Solve a problem by OSQP, ECOS and SMO, and return a row for each of these routes.

    Clarabel takes the place of ECOS where that is not installed. A transductive problem is
    searched once, and the routes solve its convex problem at the final labels. The columns:

    ``solver``
        Who proposed the answer. It says so if the route's own solver failed.
    ``status``
        ``"agrees"``, ``"disagrees"``, or ``"unconfirmed"`` if no other route has an answer. With
        no answer: ``"not separable"``, ``"not certified"`` or ``"too large"``, and ``note`` has
        the reason.
    ``objective``, ``gap``
        The primal value and its certified relative gap.
    ``unpolished``, ``pivots``
        The crossover can repair a poor answer, and these show whether it did. The first is the
        relative error of the solver's own value for the CVXPY *primal*, up to 1,000 multipliers.
    ``disagreement``
        The largest relative difference from another route, in the objective or a decision value.
        Objectives must agree to 2e-9, and decision values to its square root.

    >>> from svmref.formulations import SoftMargin
    >>> table = crosscheck(SoftMargin([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=1 / 8))
    >>> table.objective.round(12).tolist(), set(table.status)
    ([0.1875, 0.1875, 0.1875], {'agrees'})
    """
    if not isinstance(problem, Formulation):
        search = solve(problem, "smo")
        assert isinstance(search, TransductiveSolution)
        problem = search.subproblem
    import_module("cvxpy")  # or the first route would be charged for it
    rows: dict[str, dict[str, Any]] = {}
    answers = {}
    for route in (*available()[:2], "smo"):
        fresh, start = replace(problem), perf_counter()  # no route inherits another's matrices
        try:
            solution = solve(fresh, route, tol=EXACT_TOL)
        except (NotSeparableError, NotCertifiedError, TooLargeError) as error:
            rows[route] = {"solver": route, "status": _REFUSALS[type(error)], "note": str(error)}
            rows[route]["seconds"] = perf_counter() - start
            continue
        rows[route] = {"seconds": perf_counter() - start, **_describe(solution, route)}
        f = solution.decision_function(problem.X)
        answers[route] = _Answer(solution.objective, f - f.mean(0), solution.certificate.rounding)

    contradicted = any(row.get("status") == "not separable" for row in rows.values())
    for route, answer in answers.items():
        others = [_compare(answer, answers[other]) for other in answers if other != route]
        status = "agrees" if others else "unconfirmed"
        if contradicted or not all(close for _, close in others):
            status = "disagrees"
        rows[route].update(status=status, disagreement=max((d for d, _ in others), default=np.nan))

    columns = ["solver", "status", *_NUMBERS, "note"]
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="route"), columns)
    return table.astype({"pivots": "Int64", "note": object}).fillna({"note": ""})


def _describe(solution: Solution, route: str) -> dict[str, Any]:
    row = {
        "solver": solution.solver,
        "objective": solution.objective,
        "gap": solution.certificate.relative_gap,
        "pivots": solution.pivots,
        "note": "",
    }
    if route != "smo" and solution.problem.qp.size <= WHOLE_TERMS:
        model = solution.problem.centred()[0].primal()
        solved = run_model(model, route, 1e-8, iterations=4000)
        row["unpolished"] = _relative(model.problem.value, solution.objective) if solved else np.inf
    return row


def _relative(first: Any, second: Any, least: float = 1e-300) -> float:
    size = max(np.abs(first).max(), np.abs(second).max(), least)
    return float(np.abs(first - second).max() / size)


def _compare(first: _Answer, second: _Answer) -> tuple[float, bool]:
    """Return how far apart two answers are, and whether their certificates allow that."""
    objective = _relative(first.objective, second.objective)
    decision = _relative(first.f, second.f, least=1.0)  # the margin sets the scale
    rounding = first.rounding + second.rounding
    close = objective <= OBJECTIVE_TOL + rounding and decision <= DECISION_TOL + rounding
    return max(objective, decision), close
