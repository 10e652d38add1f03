"""From a formulation to a certified answer, through its CVXPY dual."""

import numpy as np

from svmref import checks
from svmref.arrays import Array, spread_rows
from svmref.equalities import wrong_way
from svmref.formulations import Formulation
from svmref.qp import Point
from svmref.solvers.crossover import MAX_FREE, crossover
from svmref.solvers.exact.backends import available, run_model
from svmref.solvers.solution import Attempt

#: Above this many multipliers, the model is solved on a growing subset of the rows.
WHOLE_TERMS = 1000
#: ECOS slows sharply with size, so `solver="exact"` passes it over above this.
ECOS_TERMS = 1000


def solve_exactly(problem: Formulation, solver: str, tol: float) -> Attempt:
    """Try each solver in turn, or the pinned one, until the certificate accepts."""
    problem.qp.gram.require_psd(centred=problem.has_free_bias)
    names = [solver]
    if solver == "exact":
        names = [name for name in available() if name != "ecos" or problem.qp.size <= ECOS_TERMS]
    attempts = []
    for name in names:
        large = problem.qp.size > WHOLE_TERMS and problem.has_sparse_dual
        attempts.append(_on_growing_subset(problem, name) if large else _whole(problem, name))
        if attempts[-1].meets(tol, np.inf):
            return attempts[-1]
    raise min(attempts, key=lambda attempt: attempt.certificate.relative_gap).refusal(tol)


def _require_room(problem: Formulation) -> None:
    gram = problem.qp.gram
    entries = gram.X.size + 4 * gram.X.shape[1] if gram.is_linear else gram.n**2
    checks.require_memory(
        # CVXPY and the solvers hold some twenty copies of each coefficient between them.
        160.0 * entries * problem.qp.outputs * (problem.qp.size / gram.n),
        f"The exact path on {problem.n:,} rows at once",
        "Use solver='fast' with a small tol: its answer is certified too.",
    )


def _snapped(problem: Formulation, a: Array) -> Point:
    """Move onto its bound each variable that is near one and is being pushed that way."""
    qp = problem.qp
    point = qp.point(qp.feasible(a))
    a, g = point.a, point.gradient + qp.equalities.spread(point.multipliers.value)
    # An interior-point solver ends with room × |gradient| small, and the smaller factor is the 0.
    unit, size = np.abs(qp.p).max() or np.abs(point.gradient).max() or 1.0, np.abs(a).max()
    near = size * np.clip(np.abs(g) / unit, 1e-9, 1e-3)
    a = np.where((a - qp.lower <= near) & (g >= 0), qp.lower, a)
    a = np.where((qp.upper - a <= near) & (g <= 0), qp.upper, a)
    return qp.point(qp.feasible(a), hint=point.multipliers.value)


def _polished(problem: Formulation, point: Point, solver: str, steps: int, done: int) -> Attempt:
    point, pivots, _ = crossover(point, 50 * problem.qp.size + 1000)
    return Attempt.judged(problem, point, solver, steps, done + pivots)


def _whole(problem: Formulation, solver: str) -> Attempt:
    _require_room(problem)
    qp, model = problem.qp, problem.dual()
    # The crossover needs the active set, not digits, and OSQP pays dearly for each digit.
    tol = 1e-9 if solver != "osqp" else 1e-5 if qp.size <= 300 else 1e-4
    if run_model(model, solver, tol, iterations=4000):
        start = _snapped(problem, problem.pack(problem.read(model)))
        if start.objective <= qp.point(qp.feasible()).objective + start.rounding:
            return _polished(problem, start, solver, model.problem.solver_stats.num_iters or 0, 0)
    return _polished(problem, qp.point(qp.feasible()), f"no start ({solver} failed)", 0, 0)


def _sample_rows(problem: Formulation, terms: int) -> Array:
    """Evenly spaced rows with about so many ``terms``, and some of every class."""
    qp = problem.qp
    movable = np.flatnonzero(qp.lower < qp.upper)
    kinds = np.unique(np.sign(qp.directions[movable]), axis=0, return_inverse=True)[1].ravel()
    each = max(2, terms // (kinds.max() + 1))
    members = (movable[kinds == kind] for kind in range(kinds.max() + 1))
    return np.unique(np.concatenate([qp.rows[m[spread_rows(len(m), each)]] for m in members]))


def _on_growing_subset(problem: Formulation, solver: str) -> Attempt:
    """Solve on some rows, keep those that matter, add the worst violators, and repeat."""
    qp = problem.qp
    rows, anchors = _sample_rows(problem, 200), _sample_rows(problem, 0)
    steps = pivots = 0
    for round_number in range(1000):
        part = _whole(problem.on_rows(rows), solver)
        steps, pivots = steps + part.steps, pivots + (part.pivots or 0)
        a = np.zeros(qp.size)
        a[np.isin(qp.rows, rows)] = part.point.a
        multipliers = part.point.multipliers.value
        shared = len(multipliers) == len(qp.equalities.total)  # not so with an equality per row
        point = qp.point(qp.feasible(a), hint=multipliers if shared else None)

        g = point.gradient + qp.equalities.spread(
            multipliers if shared else point.multipliers.value
        )
        pull = np.zeros(problem.n)
        np.maximum.at(pull, qp.rows, wrong_way(g, point.a, qp.lower, qp.upper))
        pull[rows] = 0
        violators = np.flatnonzero(pull > 1e-7)
        # A handful of violators is less work for the crossover than one more model.
        if len(violators) <= max(20, len(rows) // 10) or len(point.free) > MAX_FREE:
            break
        if round_number < 8:  # dropping rows for ever could cycle
            close = qp.rows[(point.a != 0) | (np.abs(g) < 0.05 * np.abs(qp.p).max())]
            rows = np.union1d(np.intersect1d(rows, close), anchors)
        worst = violators[np.argsort(-pull[violators], kind="stable")]
        rows = np.union1d(rows, worst[: max(200, len(rows) // 2)])
    return _polished(problem, point, part.solver, steps, pivots)
