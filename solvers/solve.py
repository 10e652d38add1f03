"""``solve``: the one way in to every solver."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from svmref import checks, limits
from svmref._runtime.arrays import Array
from svmref._runtime.threads import cores
from svmref.errors import InputError
from svmref.formulations import Formulation, L1Margin, Model, RampTransductive, Transductive
from svmref.formulations._shared.changed import completed
from svmref.formulations._shared.derived import Derived
from svmref.formulations._shared.problem import Problem
from svmref.kernels.gram import Gram
from svmref.qp import DualPoint
from svmref.solvers.exact import CVXPY_SOLVERS, solve_exactly
from svmref.solvers.exact.changed import solve_derived
from svmref.solvers.exact.separability import require_feasible
from svmref.solvers.linear.l1_margin import solve_l1_exactly, solve_l1_fast
from svmref.solvers.settings import Settings
from svmref.solvers.solution import EXACT_TOL, Solution

FAST_SOLVERS = ("fast", "smo")
SOLVERS = ("exact", *CVXPY_SOLVERS, *FAST_SOLVERS)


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
    kkt_tol
        Another bound than ``tol`` on that KKT violation.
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
    # The other solvers are imported only for their own problems: some load Numba, and others CVXPY.
    if isinstance(problem, Formulation | Model):
        return _solve_convex(problem, solver, **options)
    if isinstance(problem, Transductive):
        from svmref.solvers.transductive.search import solve_transductive

        return solve_transductive(problem, solver, **options)
    if isinstance(problem, RampTransductive):
        from svmref.solvers.transductive.cccp import solve_by_cccp

        return solve_by_cccp(problem, solver, **options)
    raise InputError(f"solve takes a formulation such as SoftMargin(X, y), not {problem!r}.")


def _solve_convex(
    problem: Formulation | Model,
    solver: str = "exact",
    *,
    warm_start: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Solution:
    checks.choice(solver, "solver", SOLVERS)
    with cores(n_jobs):
        complete = completed(problem)
        stated = problem if isinstance(problem, Formulation) else complete
        working, centre = on_side_of(solver, complete).centred()
        start = None if warm_start is None else working.pack(warm_start)
        return _solved(stated, working, centre, solver, start, options)[0]


def solve_path(
    problem: Formulation,
    Cs: Iterable[float],
    solver: str = "fast",
    *,
    warm_start: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> list[Solution]:
    """Solve a problem at each of several values of C, and return the solutions in that order.

    The problems share their kernel values, and each starts from the answer at the next smaller C.
    The other arguments are those of :func:`solve`; a ``warm_start`` is for the least C.

    >>> from svmref.formulations import SoftMargin
    >>> problem = SoftMargin([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
    >>> [round(solution.objective, 12) for solution in solve_path(problem, [1, 1 / 8])]
    [0.25, 0.1875]
    """
    values = [checks.positive(C, "each C") for C in Cs]
    checks.choice(solver, "solver", SOLVERS)
    if not isinstance(problem, Formulation) or not hasattr(problem, "C"):
        raise InputError(f"A path needs a convex formulation with a parameter C, not {problem!r}.")
    solutions: dict[float, Solution] = {}
    last: DualPoint | None = None
    with cores(n_jobs):
        working, centre = on_side_of(solver, completed(problem)).centred()
        for C in sorted(set(values)):
            growth, working = C / getattr(working, "C", C), working.changed(C=C)
            start: Any = None if warm_start is None or solutions else working.pack(warm_start)
            if last is not None and solver in FAST_SOLVERS:
                from svmref.solvers.fast.warm_start import stretched

                start = stretched(last, working.qp, growth)
            stated = working if centre is None else replace(problem, C=C)  # type: ignore[call-arg]
            solutions[C], last = _solved(stated, working, centre, solver, start, options)
    return [solutions[C] for C in values]


def on_side_of[AnyProblem: Problem](solver: str, problem: AnyProblem) -> AnyProblem:
    """Give the exact path kernel values from their definition, and the fast path compiled ones.

    Until the loops have been compiled, the crossover alone answers a small problem sooner.
    """
    if solver not in FAST_SOLVERS:
        return problem.using(Gram)
    if problem.make_gram is not Gram:
        return problem
    from svmref.solvers.fast import small

    rows = problem.n if solver == "fast" and isinstance(problem, Formulation) else np.inf
    if rows <= limits.EXACT_ROWS and not small.pays(np.array([rows])):
        return problem
    return problem.using(small.deferred_gram)


def _solved(
    problem: Formulation,
    working: Formulation,
    centre: Array | None,
    solver: str,
    start: DualPoint | Array | None,
    options: dict[str, Any],
) -> tuple[Solution, DualPoint | None]:
    """Solve ``working``, the centred ``problem``. Return the solution, and its point if any."""
    settings = Settings(**options)
    if isinstance(problem, L1Margin) and solver in FAST_SOLVERS:
        return _warned(solve_l1_fast(problem, settings), settings), None
    if isinstance(problem, L1Margin):
        return solve_l1_exactly(problem, solver, min(settings.tol, EXACT_TOL)), None
    run = partial(_in_standard_form, problem, working, centre, solver, start, settings)
    if isinstance(working, Derived):  # it may have no standard form, and it names its parts
        return solve_derived(problem, working, solver, options.get("tol"), run)
    return run()


def _in_standard_form(
    problem: Formulation,
    working: Formulation,
    centre: Array | None,
    solver: str,
    start: DualPoint | Array | None,
    settings: Settings,
) -> tuple[Solution, DualPoint | None]:
    require_feasible(working)
    if solver not in FAST_SOLVERS:
        attempt = solve_exactly(working, solver, min(settings.tol, EXACT_TOL))
        return Solution.of(problem, working, centre, attempt, "optimal"), attempt.point
    from svmref.solvers.fast.driver import solve_fast

    attempt = solve_fast(working, start, settings, only_smo=solver == "smo")
    status = "optimal" if attempt.certificate.convex else "stationary point"
    if not attempt.meets(settings.tol, settings.kkt_bound):
        status = "iteration limit"
    solution = Solution.of(problem, working, centre, attempt, status)
    if not solution.machine.compiled:  # it predicts on the fast side, whoever found it
        solution = replace(solution, machine=replace(solution.machine, compiled=True))
    return _warned(solution, settings), attempt.point


def _warned(solution: Solution, settings: Settings) -> Solution:
    if solution.status == "iteration limit":
        from sklearn.exceptions import ConvergenceWarning

        gap = solution.certificate.relative_gap
        message = f"Stopped at max_iter={settings.max_iter} with a relative gap of {gap:.2g}."
        warnings.warn(message, ConvergenceWarning, stacklevel=6)
    return solution
