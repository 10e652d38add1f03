"""``solve``: the one way in to every solver."""

import warnings
from functools import singledispatch
from typing import Any

from svmref import checks
from svmref.errors import InputError
from svmref.formulations import Formulation, HardMargin
from svmref.solvers.exact import CVXPY_SOLVERS, solve_exactly
from svmref.solvers.fast import solve_fast
from svmref.solvers.separability import require_separable
from svmref.solvers.settings import Settings
from svmref.solvers.solution import EXACT_TOL, Solution
from svmref.threads import cores

SOLVERS = ("exact", *CVXPY_SOLVERS, "fast", "smo")


@singledispatch
def solve(problem: Any, solver: str = "exact", **options: Any) -> Solution:
    """Solve a problem and certify the answer, or raise :class:`~svmref.NotCertifiedError`.

    Parameters
    ----------
    solver
        ``"exact"`` tries OSQP, ECOS and Clarabel on the CVXPY dual, each followed by the crossover,
        until the relative gap is at most 1e-9; ``"osqp"``, ``"ecos"`` and ``"clarabel"`` pin one.
        ``"smo"`` is the hand-written engine, and ``"fast"`` the quickest hand-written path that
        fits the problem.
    tol
        The bound on the relative gap, and on the fast path's KKT violation (default 1e-3). It can
        tighten the exact path but never loosen it.
    warm_start
        Multipliers for the fast path to start from. They need not be feasible.
    max_iter, shrinking, cache_size, verbose
        The fast path's limit on iterations, its shrinking, the megabytes of kernel values that it
        may keep, and whether it reports progress on standard error.
    n_jobs
        The number of threads. The default is all cores.

    >>> from svmref.formulations import HardMargin
    >>> solution = solve(HardMargin([[3, 3], [4, 3], [1, 1]], [1, 1, -1]))
    >>> solution.w.round(12), round(solution.b, 12), solution.support
    (array([0.5, 0.5]), -2.0, array([0, 2]))
    """
    raise InputError(f"solve takes a formulation such as SoftMargin(X, y), not {problem!r}.")


@solve.register
def _solve_convex(
    problem: Formulation,
    solver: str = "exact",
    *,
    warm_start: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Solution:
    settings = Settings(**options)
    checks.choice(solver, "solver", SOLVERS)
    with cores(n_jobs):
        working, centre = problem.centred()
        if isinstance(working, HardMargin):
            require_separable(working)
        if solver in ("fast", "smo"):
            start = None if warm_start is None else working.pack(warm_start)
            attempt = solve_fast(working, start, settings, only_smo=solver == "smo")
            solved = attempt.meets(settings.tol, settings.tol)
        else:
            attempt, solved = solve_exactly(working, solver, min(settings.tol, EXACT_TOL)), True
        status = "optimal" if attempt.certificate.convex else "stationary point"
        if not solved:
            status = "iteration limit"
            _warn_of_limit(settings, attempt.certificate.relative_gap)
        return Solution.of(problem, working, centre, attempt, status)


def _warn_of_limit(settings: Settings, gap: float) -> None:
    from sklearn.exceptions import ConvergenceWarning

    message = f"Stopped at max_iter={settings.max_iter} with a relative gap of {gap:.2g}."
    warnings.warn(message, ConvergenceWarning, stacklevel=4)
