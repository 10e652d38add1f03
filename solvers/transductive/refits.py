"""The convex problem at one labelling after another, each started from an earlier answer."""

from __future__ import annotations

from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from svmref import limits
from svmref._runtime.arrays import Array
from svmref._runtime.threads import checkpoint
from svmref.equalities import Groups
from svmref.formulations import Formulation, Transductive
from svmref.formulations.base import hinge
from svmref.qp import DualPoint, StandardQP
from svmref.solvers.fast.proposal import Request
from svmref.solvers.settings import Settings
from svmref.solvers.solution import Solution
from svmref.solvers.solve import FAST_SOLVERS, on_side_of, solve

if TYPE_CHECKING:
    from svmref.solvers.smo.block import Block

#: A search acts only on differences in f above this, so that it never follows a solver's error.
EPSILON = 1e-3
#: The KKT violation, on the scale of f, to which SMO solves each subproblem.
REFIT_TOL = 1e-4


def sign(f: Array) -> Array:
    """±1, with +1 for zero."""
    return np.where(f < 0, -1.0, 1.0)


def box(y: Array, costs: Array) -> tuple[Array, Array]:
    """Return the bounds on β = y·α."""
    return np.minimum(y * costs, 0), np.maximum(y * costs, 0)


class Fit(NamedTuple):
    """A solved subproblem. The first four arrays cover every row, the labelled ones first."""

    y: Array
    costs: Array  #: 0 for a row that is left out
    beta: Array  #: y·α
    scores: Array  #: Kβ
    b: float
    f: Array  #: on the unlabelled rows
    primal: float
    dual: float

    @property
    def alpha(self) -> Array:
        return np.asarray(self.y * self.beta)


class Outcome(NamedTuple):
    """Where a search ended."""

    labels: Array
    subproblem: Formulation  #: the convex problem whose answer is the machine
    fit: Fit  #: that answer, not yet certified
    stop_reason: str
    lower_bound: float = 0.0


class Refits:
    """Solves the subproblems of one search, and keeps its history."""

    loss_at_zero = 1.0

    def __init__(self, problem: Transductive, solver: str, settings: Settings) -> None:
        self.problem, self.solver, self.settings = on_side_of(solver, problem), solver, settings
        self.gram, self.known = self.problem.joint_centred, len(problem.y)
        self.tol = 1e-9 if self.gram.n <= limits.EXACT_REFIT_ROWS else REFIT_TOL
        self.balance = Groups.one(np.ones(self.gram.n))
        self.history: list[dict[str, Any]] = []

    @cached_property
    def block(self) -> Block:
        from svmref.solvers.smo.block import Block

        assert self.gram.stored is not None
        return Block.whole(self.gram.stored)

    def log(self, **step: Any) -> None:
        """Add a line to the history, and show it if progress was asked for."""
        self.history.append(step)
        if self.settings.verbose:
            self.settings.report(", ".join(f"{name} {value:.8g}" for name, value in step.items()))

    def subproblem(self, labels: Array, costs: Any) -> Formulation:
        """Return the convex problem that a call with these arguments solves."""
        return self.problem.at(labels, costs)

    def supervised(self) -> Fit:
        """Fit the labelled rows alone."""
        return self(np.zeros(self.problem.u), 0.0)

    def __call__(self, labels: Array, costs: Any, start: Fit | None = None) -> Fit:
        """Fit with these labels and costs on the unlabelled rows. A label of 0 leaves a row out."""
        checkpoint()
        y, c = self.spread(labels, costs)
        beta = np.zeros(len(y))
        if start is not None:
            # A multiplier that was held at its bound most likely still is, so it follows the bound.
            alpha = start.alpha
            beta = y * np.where((alpha == start.costs) & (alpha > 0), c, np.minimum(alpha, c))
        if self.solver in FAST_SOLVERS:
            lower, upper = box(y, c)
            beta = self.balance.restore(beta, lower, upper)
            scores = self.times(beta) if start is None else self._moved(start, beta)
            if self._descend(y, beta, scores, lower, upper):
                return self.judged(y, c, beta, self.times(beta) if self.tol < REFIT_TOL else scores)
        return self.certified(labels, costs, y * beta, self.tol)

    def spread(self, labels: Array, costs: Any) -> tuple[Array, Array]:
        """Return the label and the cost of every row."""
        y = np.concatenate([self.problem.y, sign(labels)])
        return y, np.concatenate([np.full(self.known, self.problem.C), np.abs(labels) * costs])

    def times(self, beta: Array) -> Array:
        """Return Kβ, at a price that goes with the number of non-zeros."""
        K, points = self.gram.stored, self.gram.points
        if K is not None and len(K) <= limits.EXACT_REFIT_ROWS:
            return np.asarray(K @ beta)
        rows = np.flatnonzero(beta)
        return points.apply(points.take(rows), beta[rows, None])[:, 0]

    def _moved(self, start: Fit, beta: Array) -> Array:
        return np.asarray(start.scores + self.times(beta - start.beta))

    def _descend(self, y: Array, beta: Array, scores: Array, lower: Array, upper: Array) -> bool:
        """Run SMO on β and its scores, in place. Return False if it needs the crossover's help."""
        from svmref.solvers.smo import inner  # an exact search loads no Numba
        from svmref.solvers.smo.engine import solve_by_smo

        K, n, allowed = self.gram.stored, len(y), self.settings.max_iter
        limit = allowed if allowed >= 0 else 50 * n + 2000
        if K is not None and n <= inner.MAX_BLOCK:
            # In terms of β the Hessian is K whatever the labels, so it is the one block as it is.
            descent, starts = y - scores, np.array([0, n])
            steps = self.block.descend(descent, beta, lower, upper, starts, self.tol, limit)
            scores[:] = y - descent
            return steps < limit or allowed >= 0
        qp = StandardQP(
            self.gram, np.ones(n), p=-y, lower=lower, upper=upper, equalities=self.balance
        )
        point = DualPoint(qp, beta.copy(), beta[:, None].copy(), scores[:, None].copy(), None, None)
        for single in (True, False):
            found = solve_by_smo(point, Request(self.tol / 2, 1.0, limit, single, self.settings))
            if np.isfinite(found.a).all():
                point = point.moved_to(qp.feasible(found.a))
            if point.multipliers.violation <= self.tol or allowed >= 0:
                beta[:], scores[:] = point.a, point.scores[:, 0]
                return True
        return False

    def solution(self, convex: Formulation, alpha: Array | None, tol: float) -> Solution:
        """Solve any convex problem with the chosen solver, certificate and all."""
        settings = replace(self.settings, tol=tol, verbose=False)
        return solve(convex, self.solver, warm_start=alpha, **asdict(settings))

    def certified(self, labels: Array, costs: Any, alpha: Array | None, tol: float) -> Fit:
        """Like a call, but through :func:`svmref.solve`."""
        # The gap of a fit with a few tiny costs says little, so ask no more of it than float64 has.
        found = self.solution(self.subproblem(labels, costs), alpha, max(tol, 1e-7))
        y, c = self.spread(labels, costs)
        beta = y * found.alpha
        scores, f = self.times(beta), found.machine.values(self.problem.rows)[:, 0]
        b, bounds = float(np.mean(f - scores)), found.certificate
        return Fit(y, c, beta, scores, b, f[self.known :], bounds.primal, bounds.dual)

    def judged(self, y: Array, c: Array, beta: Array, scores: Array) -> Fit:
        """Return the fit at a feasible β: its bias, and the bounds that it gives."""
        b = float(self.balance.multipliers(scores - y, beta, *box(y, c)).value[0])
        half = float(beta @ scores) / 2
        primal, dual = half + float(c @ hinge(1 - y * (scores + b))), float(y @ beta) - half
        return Fit(y, c, beta, scores, b, scores[self.known :] + b, primal, dual)
