"""One block after another: how large it is, which variables it has, and its solution."""

from typing import Any

import numpy as np

from svmref import limits
from svmref._runtime.arrays import Array
from svmref.qp import hessian
from svmref.solvers.smo import inner
from svmref.solvers.smo.block import Block, aligned, most_on_demand
from svmref.solvers.smo.selection import Survey, choose_block, choose_rows
from svmref.solvers.smo.state import Move, State
from svmref.solvers.smo.sweeps import row_steps


class Subproblems:
    """Chooses and solves the blocks, learning from each."""

    def __init__(self, state: State) -> None:
        qp, x, most = state.qp, state.variables, limits.BLOCK_TERMS
        self.state, self.by_rows = state, x.separate_by_rows
        #: The largest block whose Hessian can be computed as it is needed.
        self.on_demand = most_on_demand(state.scores.points) if x.plain else 0
        #: The whole Hessian, if that is a stored kernel matrix and small enough for one block.
        bare = x.one_to_one and not (state.offset or qp.ridge.any())
        self.ready = qp.gram.stored if bare and qp.size <= most else None
        #: Where a whole Hessian must be computed first, a large block wastes most of it.
        self.least = most if self.on_demand else min(max(qp.size // 8, most // 4), most // 2)
        #: So few active variables are all one block.
        self.whole = max(self.on_demand, self.least)
        if qp.size <= most and qp.gram.has_cheap_products:
            self.whole = qp.size
        self.breadth, self.moving, self.kept = 1.0, 0.0, np.arange(0)
        self.met_goal, self.misses = False, 0  # in the last block, and in how many in a row
        self.last: tuple[Array, Any] = np.arange(0), None  # a block's terms, and its Hessian

    def takes_all(self, survey: Survey) -> bool:
        """Whether the active variables are one block: they are few, or nearly all free."""
        active = len(self.state.terms)
        mostly_free = active <= min(1.3 * survey.free, inner.MAX_BLOCK) and not self.by_rows
        return active <= self.whole or mostly_free

    def solve_all(self, survey: Survey, goal: float, limit: int) -> Move:
        """Take every active variable."""
        active, most = len(self.state.terms), limits.BLOCK_TERMS
        limit = min(limit, (200 if active <= most else 4) * active)
        move = self._solve(survey, np.arange(active), goal, limit)
        if not self.met_goal and active > 1.5 * most:
            self.whole = most  # each step scans them all, so a slow problem needs less
        return move

    def solve_some(self, survey: Survey, goal: float, limit: int) -> Move:
        """Take the worst violators, and those of the last block that moved the furthest."""
        state, x, most = self.state, self.state.variables, limits.BLOCK_TERMS
        kept = np.minimum(np.searchsorted(state.terms, self.kept), len(state.terms) - 1)
        kept = kept[state.terms[kept] == self.kept]
        if self.by_rows:
            size = min(max(survey.free, most), 2 * most)
            block = choose_rows(survey, state.qp.rows[state.terms], kept, size)
            move = self._solve_rows(survey, block, goal, min(limit, 20 * len(block)))
            self.kept = state.moved_furthest(move, most)
            self.misses = 0 if self.met_goal else self.misses + 1
            self.by_rows = self.misses < 3  # on a kernel of low rank, sweeps crawl
            return move
        # Free variables left outside the block undo its work, so it grows with their number.
        size = min(max(survey.free, self.least), most)
        group = x.group[state.terms] if x.groups > 1 else x.group
        block = choose_block(survey, group, x.paired, kept, size, self.breadth)
        move = self._solve(survey, block, goal, min(limit, 20 * len(block)), self.moving < 0.8)
        self.kept = state.moved_furthest(move, len(block) // 2)
        # If few moved, the worst were much alike, and a wider choice would have done more.
        self.moving = (len(move.change) + 1) / len(block)
        self.breadth = min(max(self.breadth * 0.22 / self.moving, 1), 8)
        return move

    def _hessian(self, terms: Array, on_demand: bool) -> Block:
        state, qp = self.state, self.state.qp
        if self.ready is not None and len(terms) == qp.size:
            return Block.whole(self.ready)
        rows, ridge, offset = qp.rows[terms], qp.ridge[terms], state.offset
        points = state.scores.points.take(rows)
        if on_demand and len(terms) <= self.on_demand:
            return Block.on_demand(points, offset, qp.gram.diagonal[rows] + offset + ridge)
        return Block.whole(hessian(points, state.variables.directions(terms), offset, ridge))

    def _solve(
        self, survey: Survey, block: Array, goal: float, limit: int, on_demand: bool = True
    ) -> Move:
        """Run SMO on the active terms at the positions ``block``."""
        state, qp, x = self.state, self.state.qp, self.state.variables
        starts = np.array([0, len(block)] * x.paired, np.intp)
        if x.groups > 1:
            block = block[np.argsort(x.group[state.terms[block]], kind="stable")]
            starts = _runs(x.group[state.terms[block]])
        terms = state.terms[block]
        if state.penalty.applies or not np.array_equal(terms, self.last[0]):
            self.last = terms, self._hessian(terms, on_demand)
        Q, first = self.last[1], self._gradient_in(survey, block)
        v, beta = aligned(first, Q.Q.dtype), state.beta[terms]
        taken = Q.descend(v, beta, x.lower[terms], x.upper[terms], starts, goal, limit)
        state.steps, self.met_goal = state.steps + taken, taken < limit

        update = None
        if x.one_to_one and len(block) == qp.size:
            change = beta - state.beta
            update = (first - v - qp.ridge * change - state.offset * change.sum())[:, None]
        return state.move(block, beta, (first + v) / 2, update)

    def _solve_rows(self, survey: Survey, block: Array, goal: float, limit: int) -> Move:
        """The same, for a block that has all the active terms of its rows."""
        state, qp, x = self.state, self.state.qp, self.state.variables
        terms = state.terms[block]
        starts, first = _runs(qp.rows[terms]), self._gradient_in(survey, block)
        K = state.scores.points.take(qp.rows[terms[starts[:-1]]]).square()
        v, beta, box = first.copy(), state.beta[terms], (x.lower[terms], x.upper[terms])
        directions = x.classes[terms], x.weights[terms], qp.outputs, x.paired
        taken = row_steps(K, float(state.offset), starts, *directions, v, beta, *box, goal, limit)
        state.steps, self.met_goal = state.steps + taken, taken < limit
        return state.move(block, beta, (first + v) / 2)

    def _gradient_in(self, survey: Survey, block: Array) -> Array:
        """Return v. Only differences within a group matter, and small numbers round less."""
        x = self.state.variables
        group = x.group[self.state.terms[block]] if x.groups > 1 else 0
        return np.asarray(survey.v[block] - x.paired * survey.v[survey.top[group]])


def _runs(values: Array) -> Array:
    """Return where each run of equal values starts, and the length of all."""
    return np.flatnonzero(np.diff(values, prepend=-1, append=-1))
