"""The fast path: hand-written methods propose, round after round, until the certificate accepts.

The decisions are made elsewhere: :mod:`.route` says which method runs, :mod:`.budget` for how long,
:mod:`.precision` how closely, and :mod:`.polish` whether the crossover follows.
"""

import numpy as np

from svmref import limits
from svmref._runtime.arrays import Array
from svmref.errors import InputError, NotConvexError
from svmref.formulations import Formulation
from svmref.qp import DualPoint
from svmref.solvers.crossover.pivoting import crossover
from svmref.solvers.fast.budget import NEWTON_METHODS, Budget
from svmref.solvers.fast.float64_check import evaluated, settled
from svmref.solvers.fast.polish import (
    EXACT_GAP,
    Credit,
    is_at_rounding,
    is_cheap_to_polish,
    is_exact,
    without_far_rows,
)
from svmref.solvers.fast.precision import Goal, Precision, fell_short, is_vanishing, went_uphill
from svmref.solvers.fast.proposal import Request
from svmref.solvers.fast.route import METHODS, choose_route, keeps_equalities, smo_route
from svmref.solvers.settings import Settings
from svmref.solvers.solution import Attempt


def solve_fast(
    problem: Formulation, start: DualPoint | Array | None, settings: Settings, *, only_smo: bool
) -> Attempt:
    """Return an attempt that meets ``tol`` or has used up ``max_iter``, or raise a refusal."""
    qp, tol = problem.qp, settings.tol
    if not keeps_equalities(qp):
        raise InputError("The fast path cannot keep this method's equalities. Use solver='exact'.")
    point = start if isinstance(start, DualPoint) else qp.start(start)
    fit = _Fit(problem, point, settings, (smo_route if only_smo else choose_route)(qp))
    budget, precision = fit.budget, fit.precision
    if not qp.gram.is_compiled and fit.convex and settings.max_iter < 0:  # see `on_side_of`
        polished, attempt = fit.polish(effort=4), fit.judge("crossover")
        if polished and fit.accepts(attempt):
            return attempt

    while True:
        before, method = fit.point, fit.route[0]
        goal = precision.goal(method, before)
        converged, struggled = fit.propose(goal)
        if not fit.exact and is_vanishing(fit.point, tol) and not budget.is_spent:
            return fit.last_resort(fit.judge(method))
        if fit.is_handed_over:
            continue
        if fit.exact and not struggled:
            polished = fit.finish_exactly()
        else:
            # Beside Newton's method it is never cheap, so there it waits for a second round.
            cheap = method != "newton" or budget.rounds > 0
            cheap = cheap and is_cheap_to_polish(fit.point, is_partial=goal.is_partial)
            polished = (struggled or cheap) and fit.polish()
        attempt = fit.judge(method)

        # An exact fit gets a few more rounds to reach its last digits.
        unfinished = fit.exact and fit.convex and not polished and budget.effort < 8
        if budget.is_spent or (fit.accepts(attempt) and not unfinished):
            return attempt
        budget.note_progress(fit.point, before)
        is_final = converged and not (fit.exact or qp.gram.is_linear)  # its multipliers will stay
        if budget.is_hopeless(decidable=attempt.is_decidable(tol), polished=polished or is_final):
            return fit.last_resort(attempt)
        precision.tighten(fit.point, attempt.certificate, converged=converged)
        budget.effort *= 2 if struggled or fit.exact else 1


class _Fit:
    """The best point so far, and what a round does to it."""

    def __init__(
        self, problem: Formulation, start: DualPoint, settings: Settings, route: list[str]
    ) -> None:
        qp = problem.qp
        self.problem, self.point, self.settings, self.route = problem, start, settings, route
        #: Whether the next method is to start at once, with no crossover or certificate between.
        self.is_handed_over = False
        self.last: Attempt | None = None
        self.convex = problem.is_convex(limits.MERCER_ROWS)
        self.exact = problem.n <= limits.EXACT_ROWS and qp.gram.exact
        if self.exact and route[0] == "smo":
            qp.gram.store()
        self.budget, self.credit = Budget(qp, settings.max_iter), Credit(route[0])
        self.precision = Precision(settings, qp.violation_scale, exact=self.exact)

    def propose(self, goal: Goal) -> tuple[bool, bool]:
        """Run the route's first method. Return whether it converged, and whether it struggled.

        A poor round turns float32 off, and hands over to the next method.
        """
        method, before, budget = self.route[0], self.point, self.budget
        if not self.convex and method != "direct" and np.isinf(before.qp.upper).any():
            raise NotConvexError(_UNBOUNDED)
        float32, steps = self.precision.float32, budget.steps_for(self.route)
        request = Request(goal.violation, goal.gap, steps, float32, self.settings, self.exact)
        proposal = METHODS[method](before, request)
        budget.steps += proposal.steps
        point = evaluated(before, proposal) if np.isfinite(proposal.a).all() else before

        # With an indefinite kernel, the direct method's stationary point may lie uphill.
        misled = method != "direct" and went_uphill(point, before)
        self.point = before if misled and not budget.is_spent else point
        descent = before.objective - self.point.objective
        self.credit.add(method, abs(descent) if method == "direct" else descent)
        short = fell_short(self.point, before, goal)
        struggled = not proposal.converged or misled or budget.stalls > 0
        self.is_handed_over = False
        if len(self.route) > 1 and (struggled or (short and not float32)) and not budget.is_spent:
            self.route.pop(0)
            declined = method == "low rank" and not proposal.steps
            self.is_handed_over = declined or self.route[0] in NEWTON_METHODS
        if not self.is_handed_over:
            self.precision.float32 = float32 and not (misled or short)
        return proposal.converged, struggled

    def finish_exactly(self) -> bool:
        """Take a converged point to rounding level. Return False if its method is to go on."""
        point = self.point
        if not point.qp.p.any() and not self.problem.rounding_at(point):
            return True  # a ν method says so when w is 0, and then no score has a digit to gain
        if len(point.free) <= limits.EXACT_POLISH_FREE:
            # C times the last digits of the margins can still leave a gap.
            done = is_exact(point) and self.judged().certificate.relative_gap <= EXACT_GAP
            return done or self.polish()
        if is_at_rounding(point):
            return True
        # The Newton methods were asked for every digit already, and SMO may have been.
        if self.route[0] in NEWTON_METHODS or self.precision.target <= 16 * point.rounding:
            return self.polish()
        self.precision.target, self.precision.float32 = 8 * point.rounding, False
        return False

    def polish(self, effort: int = 1) -> bool:
        """Run the crossover, if there is a budget for it. Return whether it finished."""
        qp, budget = self.problem.qp, self.budget
        limit = effort * budget.pivots_for(0 if self.exact else len(self.point.free))
        if budget.is_spent or not limit:
            return False
        if self.exact and not qp.gram.has_cheap_products:
            qp.gram.store()  # products with a stored matrix are summed in double length
            self.point = qp.point(self.point.a, hint=self.point.hint)
        before = self.point
        self.point, pivots, finished = crossover(before, limit)
        budget.pivots = (budget.pivots or 0) + pivots
        self.credit.add("crossover", before.objective - self.point.objective)
        return finished

    def accepts(self, attempt: Attempt) -> bool:
        return attempt.meets(self.settings.tol, self.settings.kkt_bound)

    def last_resort(self, attempt: Attempt) -> Attempt:
        """Return ``attempt`` or an answer that does without far rows, if one will do, or refuse."""
        if self.accepts(attempt):
            return attempt
        if self.exact and (point := without_far_rows(self.point)) is not None:
            self.point = point
            if self.accepts(other := self.judge("crossover")):
                return other
        raise attempt.refusal(self.settings.tol)

    def judged(self) -> Attempt:
        """Return the point with its certificate, which is computed once for each point."""
        if self.last is None or self.last.point is not self.point:
            self.last = Attempt.judged(self.problem, self.point, "", convex=self.convex)
        return self.last

    def judge(self, method: str) -> Attempt:
        """Certify the point, in float64."""
        self.point, steps, pivots = settled(self.point), self.budget.steps, self.budget.pivots
        attempt = self.judged()._replace(solver=self.credit.finder, steps=steps, pivots=pivots)
        found = attempt.certificate
        self.settings.report(
            f"{method}, {steps} steps: objective {found.primal:.9g}, relative gap "
            f"{found.relative_gap:.2e}, KKT violation {found.kkt_violation:.2e}"
        )
        return attempt


_UNBOUNDED = (
    "The kernel matrix is not positive semidefinite, and this method's multipliers have no upper "
    "bound, so descent need not end. Use the hinge loss with a finite C, or pass "
    "svmref.repair_gram(K) with kernel='precomputed'."
)
