"""From a formulation to a certified answer, through its CVXPY dual."""

import numpy as np

from svmref import checks, limits
from svmref._runtime.arrays import Array, spread_rows
from svmref.equalities import wrong_way
from svmref.errors import ContradictionError, TooLargeError
from svmref.formulations import Formulation, Model
from svmref.qp import DualPoint
from svmref.solvers.crossover.pivoting import crossover
from svmref.solvers.exact.backends import available, run_model
from svmref.solvers.exact.statements import Optimum, infeasibility
from svmref.solvers.solution import Attempt

#: CVXPY and the solvers hold some twenty copies of each coefficient between them.
BYTES_PER_ENTRY = 160

_WAY_OUT = 'Use solver="fast" with a small tol: its answer is certified too.'


def solve_exactly(problem: Formulation, solver: str, tol: float) -> Attempt:
    """Try each solver in turn, or the pinned one, until the certificate accepts."""
    large = problem.qp.size > limits.WHOLE_TERMS and problem.has_sparse_dual
    if large:
        _require_few_support_vectors(problem)
    else:
        require_room(problem, problem.n)
    problem.qp.gram.require_psd(centred=problem.has_free_bias)
    names = [solver]
    if solver == "exact":
        names = [
            name for name in available() if name != "ecos" or problem.qp.size <= limits.ECOS_TERMS
        ]
    attempts = []
    for name in names:
        attempts.append(_on_growing_subset(problem, name) if large else _whole(problem, name))
        if attempts[-1].meets(tol, np.inf):
            return attempts[-1]
    raise min(attempts, key=lambda attempt: attempt.certificate.relative_gap).refusal(tol)


def _entries(problem: Formulation, rows: int) -> float:
    """Return the number of coefficients in a model on so many of the rows."""
    qp, share = problem.qp, rows / problem.n
    gram = qp.gram
    entries = share * gram.X.size + 4 * gram.X.shape[1] if gram.is_linear else (share * gram.n) ** 2
    return float(entries * qp.outputs * qp.size / gram.n)


def require_room(problem: Formulation, rows: int) -> None:
    """Refuse a model on so many of the rows, if it cannot fit in memory."""
    what = f"The exact path on {'about ' * (rows < problem.n)}{rows:,} rows at once"
    checks.require_memory(BYTES_PER_ENTRY * _entries(problem, rows), what, _WAY_OUT)


def _require_few_support_vectors(problem: Formulation) -> None:
    """Refuse a growing subset that would end too large. Each of its many rounds solves a model."""
    entries = _entries(problem, problem.n)
    if entries <= limits.EXACT_ENTRIES and checks.fits_in_memory(BYTES_PER_ENTRY * entries):
        return
    rows = _expected_support(problem)
    require_room(problem, rows)
    if _entries(problem, rows) > limits.EXACT_ENTRIES:
        raise TooLargeError(
            f"This problem has about {rows:,} support vectors, on which the exact path would take "
            f"hours. {_WAY_OUT}"
        )


def _expected_support(problem: Formulation) -> int:
    """Extrapolate the number of support vectors from two samples, to within about a factor of 2."""
    samples = [problem.on_rows(sample_rows(problem, terms)) for terms in (200, 800)]
    m, n = np.array([part.n for part in samples]), problem.n
    counts = np.array([len(part.support_at(_whole(part, "osqp").point)) + 1 for part in samples])
    if m[0] == m[1]:
        return int(counts[1])
    # A power of n tends to be too low. So much per row, for the noise, plus a root is too high.
    low = counts[1] * (n / m[1]) ** np.clip(np.diff(np.log(counts)) / np.diff(np.log(m)), 0, 1)[0]
    per_row, per_root = np.linalg.solve(np.column_stack([m, np.sqrt(m)]), counts)
    return min(int(np.sqrt(low * max(low, per_row * n + per_root * np.sqrt(n)))), n)


def _snapped(problem: Formulation, a: Array) -> DualPoint:
    """Move onto its bound each variable that is near one and is being pushed that way."""
    qp = problem.qp
    point = qp.point(qp.feasible(a))
    a, g = point.a, point.gradient + qp.equalities.spread(point.multipliers.value)
    # An interior-point solver ends with room × |gradient| small, and the smaller factor is the 0.
    unit, size = np.abs(qp.p).max() or np.abs(point.gradient).max() or 1.0, np.abs(a).max()
    near = size * np.clip(np.abs(g) / unit, 1e-9, 1e-3)
    pushed = np.where(a - qp.lower < qp.upper - a, g >= 0, g <= 0)
    a = qp.snapped(a, near * pushed)
    return qp.point(qp.feasible(a), hint=point.multipliers.value)


def polished(
    problem: Formulation, point: DualPoint, solver: str, steps: int = 0, done: int = 0
) -> Attempt:
    """Run the crossover from a solver's point, and judge the result."""
    point, pivots, _ = crossover(point, 50 * problem.qp.size + 1000)
    return Attempt.judged(problem, point, solver, steps, done + pivots)


def _whole(problem: Formulation, solver: str) -> Attempt:
    require_room(problem, problem.n)
    qp, model = problem.qp, problem.dual()
    # The crossover needs the active set, not digits, and OSQP pays dearly for each digit.
    tol = 1e-9 if solver != "osqp" else 1e-5 if qp.size <= 300 else 1e-4
    solved = model.problem.is_dcp() and run_model(model, solver, tol, iterations=4000)
    start = origin = qp.point(qp.feasible())
    steps = 0
    if solved:
        proposed = _snapped(problem, problem.pack(problem.read(model)))
        if proposed.objective <= origin.objective + proposed.rounding:
            start, steps = proposed, model.problem.solver_stats.num_iters or 0
    attempt = polished(problem, start, solver, steps)
    _require_agreement(Optimum(problem, attempt), model, solved=solved)
    # The answer is the solver's only if that made most of the descent.
    halfway = (origin.objective + attempt.point.objective) / 2 + attempt.point.rounding
    is_own = start is not origin and start.objective <= halfway
    return attempt if is_own else attempt._replace(solver="crossover", steps=0)


def _require_agreement(optimum: Optimum, model: Model, *, solved: bool) -> None:
    """The crossover works on the standard form, so it would hide a dual model that differs."""
    fault = optimum.fault_at_answer(model)
    if not fault and solved:
        fault = optimum.fault_at_own_point(model)
        value = float(model.problem.objective.value)
        suspect = optimum.gain(model) > 0 and optimum.excludes(value, infeasibility(model))
        if not fault and suspect and run_model(model, "clarabel"):  # its points are feasible
            fault = optimum.fault_at_own_point(model)
    if fault:
        raise ContradictionError(
            f"{type(optimum.problem).__name__}.dual() contradicts its standard form: it {fault}. "
            "svmref.crosscheck(problem) says which statement is the odd one."
        )


def sample_rows(problem: Formulation, terms: int) -> Array:
    """Evenly spaced rows with about so many ``terms``, and some of every class."""
    qp = problem.qp
    movable = np.flatnonzero(qp.lower < qp.upper)
    kinds = np.unique(np.sign(qp.directions[movable]), axis=0, return_inverse=True)[1].ravel()
    each = max(2, terms // int(kinds.max() + 1))
    members = (movable[kinds == kind] for kind in range(kinds.max() + 1))
    return np.unique(np.concatenate([qp.rows[m[spread_rows(len(m), each)]] for m in members]))


def _on_growing_subset(problem: Formulation, solver: str) -> Attempt:
    """Solve on some rows, keep those that matter, add the worst violators, and repeat."""
    qp = problem.qp
    rows, anchors = sample_rows(problem, 200), sample_rows(problem, 0)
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
        violation = np.zeros(problem.n)
        np.maximum.at(violation, qp.rows, wrong_way(g, point.a, qp.lower, qp.upper))
        violation[rows] = 0
        violators = np.flatnonzero(violation > 1e-7)
        # A handful of violators is less work for the crossover than one more model.
        if len(violators) <= max(20, len(rows) // 10) or len(point.free) > limits.CROSSOVER_FREE:
            break
        if round_number < 8:  # dropping rows for ever could cycle
            close = qp.rows[(point.a != 0) | (np.abs(g) < 0.05 * np.abs(qp.p).max())]
            rows = np.union1d(np.intersect1d(rows, close), anchors)
        worst = violators[np.argsort(-violation[violators], kind="stable")]
        rows = np.union1d(rows, worst[: max(200, len(rows) // 2)])
    return polished(problem, point, part.solver, steps, pivots)
