"""How much work each round may spend, and when to give up.

SMO is quick to get near and slow on ill-conditioned problems; the crossover is the opposite. They
alternate with doubling budgets, so the pair is never far behind the better one.
"""

from dataclasses import dataclass

import numpy as np

from svmref import limits
from svmref.qp import DualPoint, StandardQP
from svmref.solvers.linear.operator import unknowns

#: A first round's steps for each variable.
SWEEPS = 100
#: The methods that are indifferent to conditioning. They are not kept waiting for the crossover.
NEWTON_METHODS = "newton", "low rank", "small"
#: The multiply-adds of the crossover that take as long as one step of SMO.
STEP_WORK = 1e4


def sweeps_before(method: str, qp: StandardQP) -> float:
    """Return the steps for each variable that take about as long as a Newton method would."""
    if method != "newton":
        return {"low rank": 15, "small": 6}.get(method, SWEEPS)
    return 20 + unknowns(qp) ** 2 / (6 * (40 + int(qp.gram.X.size) / qp.gram.n))


@dataclass
class Budget:
    """The work done on a problem, and the user's limit on it."""

    qp: StandardQP
    max_iter: int  #: −1 for no limit
    steps: int = 0
    pivots: int | None = None  #: None until the crossover has run
    effort: int = 1  #: the factor on a round's budget
    rounds: int = 0  #: those that have ended
    stalls: int = 0  #: rounds in a row without progress
    least_objective: float = np.inf
    least_violation: float = np.inf  #: since the objective last fell

    @property
    def is_spent(self) -> bool:
        return 0 <= self.max_iter <= self.steps

    def steps_for(self, route: list[str]) -> int:
        """The steps that the first method of ``route`` may take in this round."""
        sweeps = sweeps_before(route[1], self.qp) if len(route) > 1 else SWEEPS
        if route[:2] == ["smo", "newton"]:  # a step of SMO costs several of coordinate descent
            sweeps /= 6
        steps = int(self.effort * (sweeps * self.qp.size + 2000))
        return steps if self.max_iter < 0 else min(steps, self.max_iter - self.steps)

    def pivots_for(self, free: int) -> int:
        """The crossover's pivots in this round: about as long as a method's, unless that stalls."""
        most = self.effort * (self.qp.size + 100)
        if self.stalls or free <= limits.EXACT_POLISH_FREE:
            return most
        work = self.effort * SWEEPS * self.qp.size * STEP_WORK - free**2 * (2000 + free / 6)
        pivots = int(work / (100 * free**2))  # what is left after its factor
        return min(pivots, most) if pivots >= 50 else 0

    def note_progress(self, point: DualPoint, before: DualPoint) -> None:
        """Count a stall unless the objective or the violation is well under its least so far.

        The last round alone is no measure: rounding can send a fit to and fro between two points.
        """
        noise, violation = point.rounding * np.abs(point.a).sum(), point.multipliers.violation
        objective = min(self.least_objective, before.objective)
        least = min(self.least_violation, before.multipliers.violation)
        descended = point.objective < objective - noise
        self.least_objective = min(objective, point.objective)
        self.least_violation = violation if descended else min(least, violation)
        self.rounds += 1
        self.stalls = 0 if descended or violation < least / 2 else self.stalls + 1

    def is_hopeless(self, *, decidable: bool, polished: bool) -> bool:
        """Whether to refuse: nothing helps any more, or float64 cannot judge the answer."""
        return self.stalls > 2 or (not decidable and (polished or self.effort > 2))
