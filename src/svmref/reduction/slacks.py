r"""Eliminating the slacks of a program, which leaves a box for each multiplier.

A slack is a scalar that belongs to one row's loss. Minimising the Lagrangian over it gives
multipliers :math:`\lambda = \lambda_0 + T^\top a`, for *terms* :math:`a` that each lie in an
interval, earn :math:`\text{gain}\cdot a` and pay :math:`\tfrac12\,\text{ridge}\cdot a^2`.

A scalar that neither rule below takes, such as a bias, is *shared*, and becomes an equality.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmref._runtime.arrays import Array, Matrix
from svmref.reduction.program import NoOptimumError, Program
from svmref.reduction.tree import selection

#: The most pieces of a loss that are sorted along a line.
MAX_PIECES = 16


class Terms(NamedTuple):
    """Dual variables a, which add Tᵀa to the multipliers."""

    T: Matrix
    lower: Array
    upper: Array
    gain: Array
    ridge: Array

    def best(self, slope: Array) -> Array:
        """Return the a that makes (slope + gain)·a − ½ ridge·a² greatest. It may be infinite."""
        slope = slope + self.gain
        with np.errstate(divide="ignore", invalid="ignore"):
            best = np.where(slope == 0, 0, slope / self.ridge)
        return np.asarray(np.clip(best, self.lower, self.upper))

    def take(self, index: Array) -> Terms:
        return Terms(*(part[index] for part in self))

    @staticmethod
    def joined(parts: list[Terms]) -> Terms:
        T, *numbers = zip(*parts, strict=True)
        return Terms(sparse.vstack(T, "csr") if len(T) > 1 else T[0], *map(np.concatenate, numbers))


def unbounded() -> NoOptimumError:
    """The error for a model whose dual has no feasible point."""
    return NoOptimumError(
        "The model is unbounded: its objective improves without end. Look for a slack that lacks "
        "its bound, a wrong sign, or a reward that is larger than the losses can offset."
    )


class Entries(NamedTuple):
    """Some entries of G, in the columns of scalars."""

    row: Array
    column: Array
    value: Array

    def take(self, index: Array) -> Entries:
        return Entries(*(part[index] for part in self))


class Slacks:
    """The two kinds of slack in a program, and the terms that they leave.

    A *maximum* has a linear cost and lies above several expressions, with no other slack in them.
    Any other slack is in one constraint, or in the two sides of a tube, of which one at most binds.
    """

    def __init__(self, program: Program) -> None:
        self.program, G, width = program, program.G, len(program.c)
        self.rows = np.ones(G.shape[0], bool)  # the constraints that are no bounds
        self.rows[program.bounds.rows] = False
        row = np.repeat(np.arange(G.shape[0]), np.diff(G.indptr))
        entries = Entries(row, G.indices, G.data)
        entries = entries.take(np.flatnonzero((G.indices >= program.first_scalar) & self.rows[row]))
        self.degree = np.bincount(entries.column, minlength=width)
        self.entries = entries.take(np.argsort(entries.column, kind="stable"))
        self.start = np.cumsum(self.degree) - self.degree

        #: The scalars that are at their best on the largest of their lower bounds.
        self.side = np.sign(np.bincount(entries.column, -np.sign(entries.value), width))
        misfits = program.is_equality[entries.row] | (
            entries.value * self.side[entries.column] >= 0
        )
        self.is_epigraph = (self.degree > 0) & (np.bincount(entries.column, misfits, width) == 0)
        self.floor = np.where(self.side > 0, program.bounds.lower, -program.bounds.upper)
        ceiling = np.where(self.side > 0, program.bounds.upper, -program.bounds.lower)
        self.is_maximum = self.is_epigraph & (program.h == 0) & np.isinf(ceiling)
        self.is_maximum &= program.c * self.side >= 0

        self.is_slack = (np.arange(width) >= program.first_scalar) & (self.degree <= 1)
        self.base = np.zeros(G.shape[0])
        found = self._maxima()
        self._find_tubes()
        self.conjugated = entries.take(
            np.flatnonzero((self.is_slack & ~self.sorted)[entries.column])
        )
        self.segments, self.segment_rows = self._conjugates()
        self.terms = Terms.joined([*found, self.segments])

    def _images(self, columns: Array) -> Array:
        """Each row of G in some columns, seen along two random directions."""
        directions = np.random.default_rng(0).uniform(1, 2, (len(columns), 2)) * columns[:, None]
        return np.asarray(self.program.G @ directions)

    def _of(self, columns: Array, degree: int) -> Entries:
        """The entries of scalars with one degree, each in shape (scalars, degree)."""
        return self.entries.take(self.start[columns, None] + np.arange(degree))

    def _maxima(self) -> list[Terms]:
        """Write κ·max g_j as κ·g_base + Σ κ·(g_j − g_neighbour)₊, over the pieces in order."""
        program, entries, found = self.program, self.entries, []
        self.sorted = np.zeros(len(program.c), bool)
        wanted = self.is_maximum & (self.degree > 1) & (self.degree <= MAX_PIECES)
        # Of several candidates in a constraint, the slack is the one that is in fewest.
        rivals = entries.take(np.flatnonzero((wanted | self.is_slack)[entries.column]))
        rank = self.degree * len(wanted) - np.arange(len(wanted))
        first = np.full(len(self.rows), rank.max() + 1)
        np.minimum.at(first, rivals.row, rank[rivals.column])
        wanted[rivals.column[rank[rivals.column] > first[rivals.row]]] = False
        if not wanted.any():
            return []
        others = ~wanted
        others[0] = False
        images = self._images(others).T.copy()
        for degree in np.unique(self.degree[wanted]):
            columns = np.flatnonzero(wanted & (self.degree == degree))
            found.append(self._envelope(columns, self._of(columns, degree), images))
        return found

    def _envelope(self, columns: Array, entries: Entries, images: Array) -> Terms:
        """The terms of some maxima whose pieces all lie along one line. Pieces go down axis 0."""
        program, rows, scale = self.program, entries.row.T, 1 / np.abs(entries.value.T)
        height = program.constants[rows] * scale
        if np.isfinite(self.floor[columns]).any():  # a flat piece, with no row in G
            rows, scale = np.pad(rows, [(0, 1), (0, 0)]), np.pad(scale, [(0, 1), (0, 0)])
            height = np.vstack([height, self.floor[columns]])
        slope, other = images[0][rows] * scale, images[1][rows] * scale
        run, rise = (
            (slope - slope[0]) * np.isfinite(height),
            (other - other[0]) * np.isfinite(height),
        )
        bends = (run**2).sum(axis=0) * rise - (run * rise).sum(axis=0) * run
        straight = np.abs(bends).max(axis=0) <= 1e-11 * np.abs(run).max(axis=0) ** 3
        self.sorted[columns[straight]] = self.is_slack[columns[straight]] = True

        kept = _on_envelope(slope, height) & straight
        place = sum(kept[j] & (slope[j] < slope) for j in range(len(kept)))  # in order of slope
        flattest = np.where(kept, np.abs(slope), np.inf).argmin(axis=0)
        offset = place - np.take_along_axis(place, flattest[None], 0)
        counts, order = kept.sum(axis=0), np.empty(kept.sum(), np.intp)
        order[(np.cumsum(counts) - counts + place)[kept]] = np.flatnonzero(kept)
        cost = np.broadcast_to(np.abs(program.c[columns]), kept.shape)
        rows, scale, height, cost, offset = (
            a.ravel()[order] for a in (rows, scale, height, cost, offset)
        )
        owners: Array = rows
        self.base += np.bincount(owners, cost * scale * (offset == 0), len(self.base))
        outer = np.flatnonzero(offset)
        inner = outer - np.sign(offset[outer])
        T = selection(rows[outer], len(self.rows), scale[outer])
        T -= selection(rows[inner], len(self.rows), scale[inner])
        zeros = np.zeros(len(outer))
        return Terms(T, zeros, cost[outer], height[outer] - height[inner], zeros)

    def _find_tubes(self) -> None:
        """Take as slacks the scalars above both r − ε and −r − ε, each side with its own copy.

        That is right while ε ≥ 0. If it is not, the program's dual function will show it.
        """
        program, entries = self.program, self.entries
        self.tubes = self._of(np.zeros(0, np.intp), 2)
        rests = np.isfinite(self.floor) | (program.h > 0)
        columns = np.flatnonzero(self.is_epigraph & (self.degree == 2) & ~self.is_slack & rests)
        if not len(columns):
            return
        scores = np.arange(len(program.c)) < program.first_scalar
        scores[0] = False
        sides = self._of(columns, 2)
        image = self._images(scores)[sides.row] / np.abs(sides.value)[:, :, None]
        opposed = np.abs(image.sum(axis=1)).max(axis=1) < 1e-11 * np.abs(image).max(axis=(1, 2))
        taken = np.bincount(entries.row, self.sorted[entries.column], len(self.rows)) > 0
        self.tubes = sides.take(opposed & ~taken[sides.row].any(axis=1))
        self.is_slack[self.tubes.column[:, 0]] = True

    def netted(self, multipliers: Array) -> Array:
        """Where a tube of no width leaves more on its two sides than its slack costs, cancel it."""
        row, column, e = self.tubes.take(self.is_maximum[self.tubes.column[:, 0]])
        loads = multipliers[row] * np.abs(e)
        excess = np.maximum(loads.sum(axis=1) - np.abs(self.program.c[column[:, 0]]), 0)
        multipliers[row] -= np.minimum(excess / 2, loads.min(axis=1))[:, None] / np.abs(e)
        return multipliers

    def _conjugates(self) -> tuple[Terms, Array]:
        """Return the terms of the other constraints, with the row of each.

        A slack z with coefficient e adds min (c + eλ)z + ½hz² to the dual. That is quadratic in λ
        between kinks, and each stretch between two kinks is a term.
        """
        program, (row, column, e) = self.program, self.conjugated
        own = self.rows.copy()
        own[self.entries.row[self.sorted[self.entries.column]]] = False
        c, h = program.c[column], program.h[column]
        ends = np.array([program.bounds.lower[column], program.bounds.upper[column]])
        kinks = (-c - h * np.where(h > 0, ends, 0)) / e
        least = np.where(program.is_equality, -np.inf, 0.0)
        most = np.full(len(own), np.inf)
        for end, sign in zip(ends, (-1, 1), strict=True):  # c + eλ must not send z to infinity
            open_, rising = np.isinf(end) & (h == 0), sign * e > 0
            np.maximum.at(least, row[open_ & rising], kinks[0, open_ & rising])
            np.minimum.at(most, row[open_ & ~rising], kinks[0, open_ & ~rising])
        if (least > most).any():
            raise unbounded()

        rows = np.flatnonzero(own)
        at = np.concatenate([rows, rows, row, row])
        knots = np.clip(np.concatenate([least[rows], most[rows], *kinks]), least[at], most[at])
        order = np.lexsort((knots, at))
        at, knots = at[order], knots[order]
        stretch = np.flatnonzero((at[:-1] == at[1:]) & (knots[:-1] < knots[1:]))
        at, lower, upper = at[stretch], knots[stretch], knots[stretch + 1]

        # One stretch of a row is λ itself. The others add to it, each from its nearer end.
        anchor = np.clip(0, least, most)
        start = np.clip(anchor[at], lower, upper)
        holding = np.flatnonzero(start == anchor[at])
        main = holding[np.unique(at[holding], return_index=True)[1]]
        start[main] = anchor[at[main]] = 0
        self.base[rows] = self.anchor = anchor[rows]
        inside = _between(lower, upper)
        by_row = sparse.csr_array((e, (row, column)), shape=program.G.shape)[at].tocoo()
        term, column, e = by_row.row, by_row.col, by_row.data
        z = program.least(program.c[column] + e * inside[term], column)
        moves = (z > program.bounds.lower[column]) & (z < program.bounds.upper[column])
        curvature = np.divide(
            e, program.h[column], out=0 * e, where=moves & (program.h[column] > 0)
        )
        z = np.where(curvature != 0, -curvature * (program.c[column] / e + start[term]), z)
        gain = program.constants[at] + np.bincount(term, e * z, len(at))
        ridge = np.bincount(term, e * curvature, len(at)).astype(float)
        self.own_rows = rows
        return Terms(selection(at, len(own)), lower - start, upper - start, gain, ridge), at

    def completed(self, x: Array) -> Array:
        """Return x with each slack at its best, given the scores and the shared scalars."""
        program, G = self.program, self.program.G
        x = np.where(self.is_slack, 0, x)
        values, (row, column, e) = G @ x, self.conjugated
        best = self.segments.best((values - program.constants)[self.segment_rows])
        multipliers = np.bincount(self.segment_rows, best, len(values)).astype(float)
        multipliers[self.own_rows] += self.anchor

        slope = program.c[column] + e * multipliers[row]
        tied = (program.h[column] == 0) & (np.abs(slope) <= 1e-12 * np.abs(program.c[column]))
        z = program.least(np.where(tied, 0, slope), column)
        excess = values + np.bincount(row, e * z, len(values))
        excess[~program.is_equality & (multipliers == 0) & (excess < 0)] = 0
        waiting = np.flatnonzero(tied)
        while len(waiting):  # a slack that is indifferent takes up what is left of its constraint
            first = np.unique(row[waiting], return_index=True)[1]
            now, waiting = waiting[first], np.delete(waiting, first)
            ends = program.bounds.lower[column[now]], program.bounds.upper[column[now]]
            moved = np.clip(z[now] - excess[row[now]] / e[now], *ends)
            excess[row[now]] += e[now] * (moved - z[now])
            z[now] = moved
        side = np.where(self.side == 0, 1, self.side)
        largest = np.full(len(x), -np.inf)
        np.maximum.at(largest, column, side[column] * z)
        x[column] = side[column] * largest[column]
        alone = np.flatnonzero(self.is_slack & (self.degree == 0))
        x[alone] = program.least(program.c[alone], alone)

        # The sorted maxima, and then shared ones unless slacks have already met their constraints.
        softened = np.bincount(row, minlength=len(values)) > 0
        softened[self.entries.row[self.sorted[self.entries.column]]] = True
        hard = np.bincount(self.entries.column, softened[self.entries.row], len(x)) == 0
        for chosen in self.sorted, self.is_maximum & hard & ~self.is_slack & (program.c != 0):
            if chosen.any():
                row, column, e = self.entries.take(np.flatnonzero(chosen[self.entries.column]))
                largest = self.floor.copy()
                np.maximum.at(largest, column, (G @ x)[row] / np.abs(e) + side[column] * x[column])
                x[chosen] = (side * largest)[chosen]
        return x


def _between(lower: Array, upper: Array) -> Array:
    """Return a point strictly inside each interval."""
    near = np.clip(0, lower, upper)
    reach = 1 + np.abs(near)
    return np.asarray((np.maximum(lower, near - reach) + np.minimum(upper, near + reach)) / 2)


def _on_envelope(slope: Array, height: Array) -> Array:
    """Say which of the lines in each column are somewhere above all the others."""
    left, right = np.full((2, *slope.shape), [[[-np.inf]], [[np.inf]]])
    seen, rounding = np.isfinite(height), 1e-13 * np.abs(slope).max(axis=0)
    for i, j in permutations(range(len(slope)), 2):
        with np.errstate(divide="ignore", invalid="ignore"):
            run, rise = slope[i] - slope[j], height[j] - height[i]
            crossing = rise / run
        np.maximum(left[i], crossing, out=left[i], where=run > rounding)
        np.minimum(right[i], crossing, out=right[i], where=run < -rounding)
        seen[i] &= (np.abs(run) > rounding) | (rise < 0) | ((rise == 0) & (i < j))
    return np.asarray(seen & (left < right))
