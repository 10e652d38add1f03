"""The outer loop of block SMO: survey, choose a block, solve it, update the scores.

The engine only proposes. It may work in float32 and skip rows, and its caller checks the result
against the float64 problem.
"""

import numpy as np

from svmref.arrays import Array
from svmref.equalities import Groups
from svmref.jit import compiled
from svmref.points import Points
from svmref.qp import Point, collect, hessian
from svmref.solvers.proposal import Proposal, Request
from svmref.solvers.smo import inner
from svmref.solvers.smo.cache import with_cache
from svmref.solvers.smo.scores import Scores
from svmref.solvers.smo.selection import Survey, choose_block, measure, worth_keeping
from svmref.threads import checkpoint

#: A float32 block of this size is 1 MB, and stays in the processor's L2 cache.
BLOCK = 512
#: So few variables are solved as one block, with no outer loop.
WHOLE = 1024
#: Each block is solved until its violation is this share of the whole problem's.
BLOCK_GOAL = 0.1


@compiled
def _pulls(
    terms: Array,
    scores: Array,
    shift: Array,
    rows: Array,
    directions: Array,
    ridge: Array,
    beta: Array,
    p: Array,
) -> Array:
    """Return minus the gradient, for some terms."""
    v = np.empty(len(terms))
    for s in range(len(terms)):
        t = np.uintp(terms[s])
        total, row = p[t] + ridge[t] * beta[t], np.uintp(rows[t])
        for c in range(directions.shape[1]):
            total += directions[t, c] * (scores[row, c] + shift[c])
        v[s] = -total
    return v


class _Engine:
    """The standard QP in the variables β = s·a, and the state of its solution.

    Overlapping equalities Σ a_t v_t = 0 go by the method of multipliers: they leave the problem and
    return as a penalty, which is the kernel K + ρ, and as a bias λ that is updated between blocks.
    """

    def __init__(self, start: Point, points: Points) -> None:
        self.qp = qp = start.qp
        self.paired = isinstance(qp.equalities, Groups)
        self.linked = not self.paired and len(qp.equalities.total) > 0
        if isinstance(qp.equalities, Groups):
            self.sign, self.group = qp.equalities.sign, qp.equalities.index
        else:
            flipped = qp.directions[:, 0] < 0 if qp.outputs == 1 else np.zeros(qp.size, np.bool_)
            self.sign, self.group = 1.0 - 2 * flipped, np.zeros(qp.size, np.intp)
        self.groups = len(qp.equalities.total) if self.paired else 0
        ends = self.sign * qp.lower, self.sign * qp.upper
        self.lower, self.upper = np.minimum(*ends), np.maximum(*ends)
        self.beta, self.p = self.sign * start.a, self.sign * qp.p
        self.directions = qp.directions * self.sign[:, None]

        self.scores = Scores(points, start.coef, start.scores)
        self.terms, self.kept = np.arange(qp.size), np.arange(0)
        self.objective, self.steps = start.objective, 0
        self.balance = start.coef.sum(axis=0)  # Σ a_t v_t
        self.rho, self.bias, self.last_balance = 0.0, np.zeros(qp.outputs), self.balance
        if self.linked:
            # Small beside K, but large enough that the multipliers can move a score by a margin.
            self.rho = max(0.2 * np.abs(qp.gram.diagonal).mean(), 10 * qp.unit / qp.upper.sum())
            if not qp.gram.kernel.always_psd:  # K + ρ must make up for what K lacks
                self.rho = max(self.rho, 2 * qp.gram.largest)
            self.least_rho, self.bias = self.rho, start.multipliers.value

    @property
    def shift(self) -> Array:
        """What the kernel's offset and the method of multipliers add to every score."""
        return np.asarray(self.bias + (self.qp.offset + self.rho) * self.balance)

    def survey(self) -> Survey:
        qp, terms = self.qp, self.terms
        v = _pulls(
            terms,
            self.scores.values,
            self.shift,
            qp.rows,
            self.directions,
            qp.ridge,
            self.beta,
            self.p,
        )
        return Survey(
            v, *measure(v, terms, self.beta, self.lower, self.upper, self.group, self.groups)
        )

    def block_size(self) -> int:
        """Free variables left outside the block undo its work, so it grows with their number."""
        beta = self.beta[self.terms]
        free = np.count_nonzero((beta > self.lower[self.terms]) & (beta < self.upper[self.terms]))
        return int(np.clip(free, BLOCK, 2 * BLOCK))

    def solve_block(
        self, survey: Survey, block: Array, goal: float, limit: int
    ) -> tuple[Array, Array]:
        """Run SMO on the active terms at the positions ``block``; return who moved, and how far."""
        qp, terms = self.qp, self.terms[block]
        starts = np.array([0, len(terms)])
        if self.groups > 1:
            order = np.argsort(self.group[terms], kind="stable")
            block, terms = block[order], terms[order]
            starts = np.flatnonzero(np.diff(self.group[terms], prepend=-1, append=-1))
        points = self.scores.points.take(qp.rows[terms])
        Q = hessian(points, self.directions[terms], qp.offset + self.rho, qp.ridge[terms])
        pulls = survey.v[block]
        if self.paired:  # only differences within a group matter, and small numbers round less
            pulls = pulls - survey.v[survey.top[self.group[terms]]]
        v, beta = pulls.astype(Q.dtype), self.beta[terms]
        lower, upper = self.lower[terms], self.upper[terms]
        if self.paired:
            self.steps += inner.pair_steps(Q, v, beta, lower, upper, starts, goal, limit)
        else:
            self.steps += inner.single_steps(Q, v, beta, lower, upper, goal, limit)

        change = beta - self.beta[terms]
        moved = np.flatnonzero(change)
        self.beta[terms] = beta
        self.objective -= float((pulls + v) @ change) / 2
        free = moved[(beta[moved] > lower[moved]) & (beta[moved] < upper[moved])]
        self.kept = block[free[np.argsort(-np.abs(change[free]))[: len(block) // 2]]]
        return terms[moved], change[moved]

    def update(self, terms: Array, change: Array) -> None:
        """Carry a block's changes into the scores."""
        rows, coef = self.qp.rows[terms], self.directions[terms] * change[:, None]
        if self.qp.size > self.qp.gram.n:  # several terms may share a row
            rows, position = np.unique(rows, return_inverse=True)
            coef = collect(change, position, self.directions[terms], len(rows))
        self.balance = self.balance + coef.sum(axis=0)
        self.scores.add(rows, coef)

    def shrink(self, survey: Survey) -> bool:
        """Set aside the variables that are held firmly at a bound, if there are enough."""
        stays = worth_keeping(survey, self.paired)
        if not 0 < np.count_nonzero(stays) < 0.9 * len(stays):
            return False
        self.kept = (np.cumsum(stays) - 1)[self.kept[stays[self.kept]]]
        self.terms = self.terms[stays]
        self.scores.keep(self.qp.rows[self.terms])
        return True

    def unshrink(self) -> None:
        self.scores.restore()
        self.terms, self.kept = np.arange(self.qp.size), self.terms[self.kept]

    def imbalance(self) -> float:
        """How far the next update of λ would move the scores."""
        return self.rho * float(np.abs(self.balance).max())

    def update_multipliers(self) -> None:
        """One step of the method of multipliers. The penalty grows while it has no effect."""
        self.bias = self.bias + self.rho * self.balance
        stuck = np.abs(self.balance - self.last_balance).max() < 0.1 * np.abs(self.balance).max()
        self.rho = 2 * self.rho if stuck else max(self.rho / 2, self.least_rho)
        self.last_balance = self.balance

    def relative_gap(self, survey: Survey) -> float:
        """Estimate the duality gap: each variable's pull times its room to follow it."""
        v, terms = survey.v, self.terms
        beta, lower, upper = self.beta[terms], self.lower[terms], self.upper[terms]
        if self.paired:
            v = v - ((v[survey.top] + v[survey.bottom]) / 2)[self.group[terms]]
        room = np.where(v > 0, upper - beta, beta - lower)
        gap = np.abs(v) @ np.where(room < np.inf, room, np.abs(beta))
        return float(gap + np.abs(self.shift) @ np.abs(self.balance) * self.linked) / (
            abs(self.objective) or 1.0
        )


def solve_by_smo(start: Point, request: Request) -> Proposal:
    """Run until the KKT violation, and an estimate of the relative gap, are as requested."""
    target, gap, limit, single, settings = request
    gram = start.qp.gram
    points = gram.single if single else gram.points
    if not gram.is_linear and start.qp.size > WHOLE:
        points = with_cache(points, settings.cache_size)
    engine = _Engine(start, points)
    size, rounds, rechecked, converged = start.qp.size, 0, False, False
    floor = min(target, 4 * start.rounding)
    while engine.steps < limit:
        checkpoint()
        survey = engine.survey()
        violation = survey.violation
        if not np.isfinite(violation):
            break
        violation = max(violation, 10 * engine.imbalance())
        if violation <= (1 if rechecked else 10) * target and len(engine.terms) < size:
            # Shrinking is a guess, so look at every row again: once when near, and at the end.
            engine.unshrink()
            rechecked, rounds = True, 0
            continue
        if violation <= target:
            excess = engine.relative_gap(survey) / gap
            if excess <= 1 or violation <= floor:
                converged = True
                break
            target = max(violation / max(2 * excess, 2), floor)
        rounds += 1
        if settings.shrinking and size > WHOLE and rounds % 2 == 1 and engine.shrink(survey):
            survey = engine.survey()

        active, steps = len(engine.terms), engine.steps
        if active <= WHOLE:
            block = np.arange(active)
            goal = max(target, 1e-4 * violation * (size > WHOLE))
            if engine.linked:
                goal = max(target / 2, BLOCK_GOAL * survey.violation)
            elif size > WHOLE and not rechecked:
                goal = max(goal, min(10 * target, violation / 2))
        else:
            group = engine.group[engine.terms] if engine.groups > 1 else engine.group
            block = choose_block(survey, group, engine.paired, engine.kept, engine.block_size())
            goal = max(BLOCK_GOAL * survey.violation, target / 2)
        most = min(limit - steps, (200 if active <= WHOLE else 20) * len(block))
        moved, change = engine.solve_block(survey, block, 0.9 * goal, most)
        if size <= WHOLE and not engine.linked and engine.steps - steps < most:
            converged = True  # and the caller is about to compute the scores anyway
            break
        if len(moved):
            engine.update(moved, change)
        elif engine.imbalance() <= target / 10:
            break
        if engine.linked:
            engine.update_multipliers()
            engine.steps += len(block) // 16 + 1
        if rounds % 50 == 1:
            settings.report(f"{engine.steps} steps, {active} active, violation {violation:.2e}")
    multipliers = engine.shift if engine.linked else None
    return Proposal(engine.sign * engine.beta + 0.0, multipliers, engine.steps, converged)
