"""The fast path: hand-written solvers propose, in turn, until the certificate accepts."""

import numpy as np

from svmref.arrays import Array
from svmref.errors import NotConvexError
from svmref.formulations import Formulation
from svmref.qp import Point
from svmref.solvers.crossover import MAX_FREE, crossover
from svmref.solvers.settings import Settings
from svmref.solvers.smo import descend
from svmref.solvers.solution import Attempt

#: Up to this many rows the answer is always polished, and so is exact whatever `tol` says.
EXACT_ROWS = 1024
#: A kernel that is not known to be a Mercer kernel is checked on at most this many rows.
MERCER_ROWS = 2000


def _worth_polishing(problem: Formulation, point: Point) -> bool:
    """Always on few rows; on more, if a round of the crossover costs little beside the fit."""
    if problem.n <= EXACT_ROWS:
        return len(point.free) <= MAX_FREE
    return len(point.free) <= 64 and problem.n <= 4 * EXACT_ROWS


def solve_fast(
    problem: Formulation, start: Array | None, settings: Settings, *, only_smo: bool
) -> Attempt:
    """Return an attempt that meets ``tol`` or has used up ``max_iter``, or raise a refusal.

    SMO is quick to get near and slow on ill-conditioned problems; the crossover is the opposite.
    They alternate with doubling budgets, so the pair is never far behind the better one.
    """
    qp, tol = problem.qp, settings.tol
    convex = problem.is_convex(MERCER_ROWS)
    if not convex and np.isinf(qp.upper).any():
        raise NotConvexError(
            "The kernel matrix is not positive semidefinite, and this method's multipliers have no "
            "upper bound, so its dual need not have a stationary point. Use the hinge loss with a "
            "finite C, or pass svmref.repair_gram(K) with kernel='precomputed'."
        )
    point = qp.point(qp.feasible(start))
    allowed = settings.max_iter if settings.max_iter >= 0 else np.inf
    # Each SMO step that spares the crossover a pivot pays for hundreds of others.
    small = problem.n <= EXACT_ROWS
    target = min(tol / qp.violation_scale, 2e-5 if small else np.inf)
    effort, single, steps, pivots, stalls = 1, True, 0, None, 0

    while True:
        before, finished = point, False
        budget = int(min(effort * (100 * qp.size + 2000), allowed - steps))
        descent = descend(point, target, tol / 2, budget, settings, single=single)
        steps += descent.steps
        if np.isfinite(descent.a).all():
            point = point.moved_to(qp.feasible(descent.a), descent.multipliers)
        noise = point.rounding * np.abs(point.a).sum()
        misled = not point.objective <= before.objective + min(noise, abs(before.objective))
        if misled and steps < allowed:
            point = before
        violation = point.multipliers.violation
        if misled or violation > max(4 * target, before.multipliers.violation / 4):
            single = False

        slow = not descent.converged or misled or stalls > 0
        if steps < allowed and (slow or _worth_polishing(problem, point)):
            point, taken, finished = crossover(point, effort * (qp.size + 100))
            pivots = (pivots or 0) + taken
        attempt = Attempt.judged(problem, point, "smo", steps, pivots, convex=convex)
        found = attempt.certificate
        settings.report(
            f"{steps} steps: objective {found.primal:.9g}, relative gap {found.relative_gap:.2e}, "
            f"KKT violation {found.kkt_violation:.2e}"
        )
        unpolished = small and convex and not finished and effort < 4
        if steps >= allowed or (attempt.meets(tol, tol) and not unpolished):
            return attempt

        progress = point.objective < before.objective - noise or (
            point.multipliers.violation < before.multipliers.violation / 2
        )
        stalls = 0 if progress else stalls + 1
        if stalls > 2 or (not attempt.is_decidable(tol) and (finished or effort > 2)):
            raise attempt.refusal(tol)
        if descent.converged and found.kkt_violation <= tol < found.relative_gap:
            target = min(target, point.multipliers.violation) * max(
                tol / found.relative_gap / 2, 0.01
            )
        target = max(target, point.rounding)
        effort *= 2 if slow or small else 1
