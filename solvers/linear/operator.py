"""The matrix M of :mod:`.newton`, which maps weights and multipliers to the terms' gradients."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from svmref import limits
from svmref._runtime.arrays import Array, Matrix, dense, read_only
from svmref._runtime.jit import compiled, in_place
from svmref._runtime.threads import share
from svmref.equalities import Groups, Linked, as_matrix
from svmref.qp import DualPoint, StandardQP


def row_groups(qp: StandardQP) -> Groups | None:
    """Return the equalities if they are many groups, one after another, as Crammer-Singer's are."""
    groups = qp.equalities
    if not isinstance(groups, Groups) or len(groups.total) <= limits.FEW_EQUALITIES:
        return None
    return groups if np.diff(groups.index).min() >= 0 else None


def unknowns(qp: StandardQP, features: int | None = None) -> int:
    """At most the length of z, for the QP's own features or for so many."""
    features = qp.gram.X.shape[1] if features is None else features
    return int((features + 1) * qp.outputs + (0 if row_groups(qp) else len(qp.equalities.total)))


@in_place
def _balance(
    u: Array, weight: Array, lower: Array, upper: Array, sign: Array, starts: Array, total: Array
) -> None:
    """Shift each group's u by its own multiplier, so that clip(u) has the group's sum."""
    for g in range(len(total)):
        for _ in range(2 * (starts[g + 1] - starts[g]) + 2):  # each pass crosses one kink
            excess, slope, kink = -total[g], 0.0, np.inf
            for t in range(starts[g], starts[g + 1]):
                excess += sign[t] * min(max(u[t], lower[t]), upper[t])
            way = 1.0 if excess > 0 else -1.0
            for t in range(starts[g], starts[g + 1]):
                # How far u is from entering its box, and from leaving it, on its way.
                enters, leaves = u[t] - upper[t], u[t] - lower[t]
                if way * sign[t] < 0:
                    enters, leaves = -leaves, -enters
                hair = 1e-15 * abs(u[t])
                if enters > hair:
                    kink = min(kink, enters / weight[t])
                elif leaves > hair:
                    slope, kink = slope + weight[t], min(kink, leaves / weight[t])
            step = min(abs(excess) / slope if slope else np.inf, kink) if excess else np.inf
            if step == np.inf:
                break
            for t in range(starts[g], starts[g + 1]):
                u[t] -= way * step * sign[t] * weight[t]
            if step < kink:
                break


@in_place
def _project(scores: Array, rows: Array, directions: Array, out: Array) -> None:
    """Add each term's score along its direction to ``out``."""
    for c in range(scores.shape[1]):
        for t in range(len(rows)):
            out[t] += directions[c, t] * scores[np.uintp(rows[t]), c]


@in_place
def _collect(a: Array, rows: Array, directions: Array, coef: Array) -> None:
    """The transpose of that."""
    for c in range(coef.shape[1]):
        for t in range(len(rows)):
            coef[np.uintp(rows[t]), c] += directions[c, t] * a[t]


@compiled
def _dense_rows(
    X: Array, rows: Array, directions: Array, extra: Array, terms: Array, weight: Array
) -> Array:
    """Return √weight·M for some terms, whose rows of ``X`` are ``rows``."""
    d, first = np.uintp(X.shape[1]), X.shape[1] * len(directions)
    M = np.empty((len(terms), first + len(extra)))
    for j, t in enumerate(terms):
        root, row = np.sqrt(weight[t]), np.uintp(rows[j])
        for c in range(np.uintp(len(directions))):
            factor = root * directions[c, t]
            for f in range(d):
                M[j, c * d + f] = factor * X[row, f]
        for e in range(len(extra)):
            M[j, first + e] = root * extra[e, t]
    return M


@compiled
def _sparse_normal(
    csr: Any, d: int, rows: Array, directions: Array, extra: Array, terms: Array, weight: Array
) -> Array:
    """Return the lower triangle of M_Jᵀ diag(weight) M_J, from the non-zeros of each row of M."""
    (data, features, starts), first = csr, d * len(directions)
    size = first + len(extra)
    H, values, places = np.zeros((size, size)), np.empty(size), np.empty(size, np.uintp)
    for t in terms:
        count, row = np.uintp(0), rows[t]
        for c in range(len(directions)):
            for e in range(starts[row], starts[row + 1] if directions[c, t] else 0):
                values[count], places[count] = directions[c, t] * data[e], c * d + features[e]
                count += np.uintp(1)
        for e in range(len(extra)):
            values[count], places[count] = extra[e, t], first + e
            count += np.uintp(extra[e, t] != 0)
        for i in range(count):
            factor, line = weight[t] * values[i], places[i]
            for j in range(i + np.uintp(1)):
                H[line, places[j]] += factor * values[j]
    return H


@dataclass
class Operator:
    """M, with its terms' boxes. z holds each output's weights, the penalised biases, and then λ.

    Many groups have no place in z. Each one's multiplier is whatever keeps its sum.
    """

    X: Matrix
    rows: Array
    directions: Array  #: shape (outputs, terms)
    extra: Array  #: the columns of M for the biases and for λ, as rows
    lower: Array
    upper: Array
    weights: int  #: how many entries of z are penalised
    held: Array  #: (0, Δ), less Mᵀa over the terms that have been left out
    groups: Groups | None

    def __post_init__(self) -> None:
        self.Xt, self.width = self.X.T, self.X.shape[1] * len(self.directions)
        if self.groups:
            self.starts = np.searchsorted(self.groups.index, np.arange(len(self.groups.total) + 1))

    @classmethod
    def at(cls, point: DualPoint) -> tuple[Self, Array]:
        """Return M for a point's QP, and the point's z."""
        qp, groups = point.qp, row_groups(point.qp)
        assert point.w is not None
        (X, rows, bias), directions = qp.term_features, np.ascontiguousarray(qp.directions.T)
        equalities = Linked.none(qp.size) if groups else qp.equalities
        biases = bias * directions[: qp.outputs * bool(qp.offset)]
        weights = np.concatenate([point.w.T.ravel(), biases @ point.a])
        extra = np.vstack([biases, as_matrix(equalities, qp.size)])
        held = np.concatenate([np.zeros(len(weights)), equalities.total])
        M = cls(X, rows, directions, extra, qp.lower, qp.upper, len(weights), held, groups)
        if not len(equalities.total):
            return M, weights
        return M, np.concatenate([weights, point.multipliers.value])

    def among(self, kept: Array, a: Array) -> Operator:
        """Return M for the ``kept`` terms, which are whole groups, with the others held at a."""
        terms, groups = kept.nonzero()[0], self.groups
        used, rows = _renumbered(self.rows[terms], self.X.shape[0])
        if groups:
            present, index = _renumbered(groups.index[terms], len(groups.total))
            groups = Groups(index, groups.sign[terms], groups.total[present])
        held = self.held - self.backward(a * ~kept)
        columns = self.directions.take(terms, 1), self.extra.take(terms, 1)
        box = self.lower[terms], self.upper[terms]
        return Operator(self.X[used], rows, *columns, *box, self.weights, held, groups)

    def forward(self, z: Array) -> Array:
        """Mz."""
        scores = self.X @ z[: self.width].reshape(len(self.directions), -1).T
        out = z[self.width :] @ self.extra if len(self.extra) else np.zeros(len(self.rows))
        _project(np.ascontiguousarray(scores), self.rows, self.directions, out)
        return np.asarray(out)

    def backward(self, a: Array) -> Array:
        """Mᵀa."""
        coef = np.zeros((self.X.shape[0], len(self.directions)))
        _collect(a, self.rows, self.directions, coef)
        return np.concatenate([(self.Xt @ coef).T.ravel(), self.extra @ a])

    def gradient(self, z: Array, a: Array) -> Array:
        """(w, Δ) − Mᵀa."""
        out = self.held - self.backward(a)
        out[: self.weights] += z[: self.weights]
        return out

    def balanced(self, u: Array, weight: Array) -> Array:
        """Return u, changed in place so that clip(u) keeps the sum of each of many groups."""
        if self.groups:
            box = self.lower, self.upper
            _balance(u, weight, *box, self.groups.sign, self.starts, self.groups.total)
        return u

    def coupled(self, marked: Array, least: int = 1) -> Array:
        """With many groups, mark the whole of each that has at ``least`` so many marked terms."""
        if not self.groups:
            return marked
        return np.asarray(np.bincount(self.groups.index, marked)[self.groups.index] >= least)

    def centred(self, values: Array, terms: Array, weight: Array) -> Array:
        """Take from rows of √weight·M what their group's multiplier would cancel."""
        if not self.groups or not len(terms):
            return values
        is_first = np.diff(self.groups.index[terms], prepend=-1) > 0
        firsts, own = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        along = (self.groups.sign[terms] * np.sqrt(weight[terms]))[:, None]
        means = np.add.reduceat(along * values, firsts) / np.add.reduceat(along**2, firsts)
        return np.asarray(values - along * means[own])

    def normal(self, terms: Array, weight: Array) -> Array:
        """M_Jᵀ diag(weight) M_J. Only its lower triangle can be relied on."""
        X, size, columns = self.X, len(self.held), (self.directions, self.extra)
        if self.groups:  # a term that is alone in its group cannot move
            own = self.groups.index[terms]
            terms = terms[np.bincount(own)[own] > 1]

        def part(band: Array) -> Array:
            if isinstance(X, np.ndarray):
                M = _dense_rows(read_only(X), self.rows[band], *columns, band, weight)
            elif self.groups:
                some = read_only(dense(X[self.rows[band]]))
                M = _dense_rows(some, np.arange(len(band)), *columns, band, weight)
            else:
                csr = read_only((X.data, X.indices, X.indptr))
                return _sparse_normal(csr, X.shape[1], self.rows, *columns, band, weight)
            M = self.centred(M, band, weight)
            return np.asarray(M.T @ M)

        height = max(1024, 2**17 // size) * (1 if isinstance(X, np.ndarray) or self.groups else 8)
        if len(terms) <= height:
            return part(terms)
        cuts = np.arange(0, len(terms), height)
        if self.groups:  # a band holds whole groups
            cuts = np.searchsorted(self.groups.index[terms], self.groups.index[terms[cuts]])
        bands = [terms[first:last] for first, last in pairwise([*cuts, len(terms)])]
        total = np.zeros((size, size))
        for first in range(0, len(bands), 8):
            total += sum(share(part, bands[first : first + 8]))
        return total


def _renumbered(values: Array, count: int) -> tuple[Array, Array]:
    """Return the distinct ``values``, which are under ``count``, and each one's place in them."""
    present = np.bincount(values, minlength=count) > 0
    return present.nonzero()[0], (present.cumsum() - 1)[values]
