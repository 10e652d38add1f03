"""The outer loop of block SMO: survey, choose a block, solve it, update the scores.

Each step is still :func:`.classic.take_step`. To the classic method the engine adds:

- **Any standard QP.** With no equality one variable moves at a time, and overlapping equalities
  become a penalty (:mod:`.variables`).
- **Blocks.** Steps stay within about a thousand of the worst violators, whose Hessian fits in the
  processor's cache (:mod:`.subproblems`, :mod:`.inner`). The other rows learn of them in one
  matrix product (:mod:`.scores`).
- **Shrinking.** Variables that are held firmly at a bound are set aside until the end.
- **float32** kernel values.

So it only proposes: its caller checks the result against the float64 problem.
"""

import numpy as np

from svmref import limits
from svmref._runtime.arrays import EPS
from svmref._runtime.threads import checkpoint
from svmref.kernels.prepared import PreparedRows
from svmref.qp import DualPoint
from svmref.solvers.fast.proposal import Proposal, Request
from svmref.solvers.smo.block import most_on_demand
from svmref.solvers.smo.cache import with_cache
from svmref.solvers.smo.selection import Survey
from svmref.solvers.smo.state import Move, State
from svmref.solvers.smo.subproblems import Subproblems
from svmref.solvers.smo.variables import Variables

#: Each block is solved until its violation is this share of the whole problem's.
BLOCK_GOAL = 0.1


def solve_by_smo(start: DualPoint, request: Request) -> Proposal:
    """Run until the KKT violation, and an estimate of the relative gap, are as requested."""
    qp, variables = start.qp, Variables(start.qp)
    state = State(variables, start, _kernel_rows(variables, request))
    blocks = Subproblems(state)
    if qp.size <= limits.BLOCK_TERMS and qp.gram.has_cheap_products and not state.penalty.applies:
        blocks.solve_all(state.survey(), 0.9 * request.violation, request.steps)
        return Proposal(variables.sign * state.beta + 0.0, None, state.steps, blocks.met_goal)
    converged = _Descent(blocks, request, 4 * start.rounding).run()
    a, scores, gram = variables.sign * state.beta + 0.0, state.scores, qp.gram
    precision = np.finfo(scores.points.dtype).eps * (gram.precision / EPS + gram.cancellation**0.5)
    error = float(precision * gram.largest * scores.travel**0.5)
    multipliers = state.shift if state.penalty.applies else None
    known = None if scores.parked else scores.values
    return Proposal(a, multipliers, state.steps, converged, known, error)


def _kernel_rows(variables: Variables, request: Request) -> PreparedRows:
    """Choose the precision of the kernel values, and whether to keep them."""
    gram, size = variables.qp.gram, variables.qp.size
    # A small stored matrix is used as it is, and then SMO can often finish by itself.
    single = request.single and (size > limits.BLOCK_TERMS // 2 or not gram.has_cheap_products)
    points = gram.single if single else gram.points
    if gram.has_cheap_products or (variables.plain and size <= most_on_demand(points)):
        return points
    return with_cache(points, request.settings.cache_size)


class _Descent:
    """The rounds, and the rule that ends them. ``noise`` is the least violation worth asking."""

    def __init__(self, blocks: Subproblems, request: Request, noise: float) -> None:
        self.blocks, self.state, self.request = blocks, blocks.state, request
        self.target, self.floor = request.violation, min(request.violation, noise)
        self.rounds, self.rechecked = 0, False

    def run(self) -> bool:
        """Return whether it converged."""
        state = self.state
        while state.steps < self.request.steps:
            checkpoint()
            survey = state.survey()
            violation = max(survey.violation, 10 * state.penalty.imbalance())
            if not np.isfinite(violation):
                return False
            if state.is_shrunk and violation <= (1 if self.rechecked else 10) * self.target:
                # Shrinking is a guess, so look at every row again: once when near, and at the end.
                state.unshrink()
                self.rechecked, self.rounds = True, 0
            elif violation <= self.target and self._meets_gap(survey, violation):
                return True
            elif not self._take(self._solve_block(self._shrunk(survey), violation), violation):
                return False
        return False

    def _meets_gap(self, survey: Survey, violation: float) -> bool:
        """Say whether the gap is small enough too. If not, lower the target to match."""
        excess = self.state.relative_gap(survey) / self.request.gap
        if excess <= 1 or violation <= self.floor:
            return True
        self.target = max(violation / max(2 * excess, 2), self.floor)
        return False

    def _shrunk(self, survey: Survey) -> Survey:
        """Shrink in every other round."""
        self.rounds += 1
        pays = self.request.settings.shrinking and self.state.qp.size > self.blocks.whole
        changed = pays and self.rounds % 2 and self.state.shrink(survey)
        return self.state.survey() if changed else survey

    def _solve_block(self, survey: Survey, violation: float) -> Move:
        state, target, left = self.state, self.target, self.request.steps - self.state.steps
        goal = max(BLOCK_GOAL * survey.violation, target / 2)
        if not self.blocks.takes_all(survey):
            return self.blocks.solve_some(survey, 0.9 * goal, left)
        if not state.penalty.applies:  # then nothing outside the block will undo a close solution
            near = min(10 * target, violation / 2) if state.is_shrunk and not self.rechecked else 0
            # With every variable active, a little more now spares a round for the gap.
            goal = max(target / (1 if state.is_shrunk else 2), 1e-4 * violation, near)
        return self.blocks.solve_all(survey, 0.9 * goal, left)

    def _take(self, move: Move, violation: float) -> bool:
        """Carry a block's solution into the scores and the penalty. Return False on a stall."""
        state, settings, active = self.state, self.request.settings, len(self.state.terms)
        if len(move.change):
            state.update_scores(move)
        elif state.penalty.imbalance() <= self.target / 10:
            return False
        if state.penalty.applies:
            state.penalty.update()
            state.steps += min(active, limits.BLOCK_TERMS) // 16 + 1
        if settings.verbose and self.rounds % 50 == 1:
            settings.report(f"{state.steps} steps, {active} active, violation {violation:.2e}")
        return True
