"""The arithmetic of one-vs-one: the pairs, their votes, and their shared kernel values.

Pairs come in the order (0, 1), (0, 2), ..., (k−2, k−1), and f_ij > 0 favours class i.
"""

from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from scipy import sparse

from svmref import checks, limits
from svmref._runtime.arrays import Array, Matrix
from svmref._runtime.jit import compiled
from svmref._runtime.threads import share
from svmref.kernels import Kernel, Linear
from svmref.machine import Machine
from svmref.multiclass.bank import coefficients, joined_planes


def pair_classes(k: int) -> tuple[Array, Array]:
    """Return the first and the second class of each pair of ``k`` classes."""
    way_out = "Use OneVsRest, or SVR if y is a measurement."
    checks.require_memory(200.0 * k * (k - 1), f"One-vs-one on {k:,} classes", way_out)
    classes = np.arange(k)
    first, second = (classes[:, None] < classes).nonzero()
    return first, second


def class_pairs(k: int) -> list[tuple[int, int]]:
    """Return the pairs of ``k`` classes."""
    return list(zip(*(side.tolist() for side in pair_classes(k)), strict=True))


def pair_number(a: Any, b: Any, k: int) -> Any:
    """Return the position in :func:`class_pairs` of the pair of classes ``a`` and ``b``."""
    i, j = np.minimum(a, b), np.maximum(a, b)
    return i * (2 * k - i - 1) // 2 + j - i - 1


def signed_pairs(k: int) -> list[tuple[int, int]]:
    """Return each machine's (+1, −1) classes as scikit-learn has them: two classes are reversed."""
    return class_pairs(k) if k > 2 else [(1, 0)]


def members(y: Array, pair: tuple[int, int]) -> tuple[Array, Array]:
    """Return the rows of two classes, and their labels: +1 for the first class."""
    rows = ((y == pair[0]) | (y == pair[1])).nonzero()[0]
    return rows, 2.0 * (y[rows] == pair[0]) - 1


def opponent_column(own: Any, other: Any) -> Any:
    """LIBSVM's layout: the column of the coefficient of a row of class ``own`` against ``other``.

    A row is in only k − 1 pairs, so it has a column for each opponent, in their order.
    """
    return other - (other > own)


def members_end_to_end(y: Array, first: Array, second: Array) -> tuple[Array, Array, Array, Array]:
    """Return where each pair starts, and its :func:`members` with their :func:`opponent_column`."""
    sizes, sides = np.bincount(y), np.array([first, second]).T
    own, other = sides.ravel(), sides[:, ::-1].ravel()
    counts = sizes[own]
    ends = counts.cumsum()
    places = np.arange(ends[-1]) + (sizes.cumsum()[own] - ends).repeat(counts)
    signs = (1.0 - 2 * (np.arange(len(own)) % 2)).repeat(counts)
    rows, columns = y.argsort(kind="stable")[places], opponent_column(own, other).repeat(counts)
    return np.concatenate([[0], ends[1::2]]), rows, signs, columns


def pair_entries(table: Array, y: Array, pair: tuple[int, int]) -> Array:
    """Return the entry of each of a pair's :func:`members` in a table of LIBSVM's layout."""
    rows = members(y, pair)[0]
    return np.asarray(table[rows, opponent_column(y[rows], sum(pair) - y[rows])])


def against_each(f: Array, y: Array, k: int) -> Array:
    """Return each row's value against each other class, positive if the row's class ``y`` wins."""
    own = y[:, None]
    others = np.arange(k - 1) + (np.arange(k - 1) >= own)
    return np.asarray(np.sign(others - own) * np.take_along_axis(f, pair_number(own, others, k), 1))


def tally(f: Array, k: int) -> tuple[Array, Array]:
    """Return each class's votes and its confidence Σ_j f_cj, from f of shape (rows, pairs)."""
    if f.shape[1] != k * (k - 1) // 2:
        raise ValueError("f must have a column for each pair of classes.")
    if _tally.pays(1e-5 * f.shape[1] + 1e-6 * f.size):
        votes, confidence = _tally(np.ascontiguousarray(f.T), k)
    else:
        votes, confidence = _tally.plain(f.T, k)
    return votes.T, confidence.T


# The two loops hold a pair's values for all rows side by side, so that the innermost is a vector.


@compiled
def _tally(f: Array, k: int) -> tuple[Array, Array]:
    n, pair = f.shape[1], 0
    votes, confidence = np.zeros((k, n)), np.zeros((k, n))
    for i in range(k):
        for j in range(i + 1, k):
            for row in range(n):
                votes[i, row] += f[pair, row] > 0
                confidence[i, row] += f[pair, row]
            for row in range(n):
                votes[j, row] += not f[pair, row] > 0
                confidence[j, row] -= f[pair, row]
            pair += 1
    return votes, confidence


@compiled
def _sum_pairs(K: Array, coef: Array, starts: Array, b: Array) -> Array:
    """Return each pair's b + Σ coef·K over the support vectors of its two classes."""
    k, n, pair = len(starts) - 1, K.shape[1], 0
    f = np.empty((len(b), n))
    for i in range(k):
        for j in range(i + 1, k):
            f[pair] = b[pair]
            for own, column in ((i, j - 1), (j, i)):
                for s in range(starts[own], starts[own + 1]):
                    weight = coef[s, column]
                    if weight:
                        for row in range(n):
                            f[pair, row] += weight * K[s, row]
            pair += 1
    return f


@dataclass(frozen=True, eq=False)
class PairMachine(Machine):
    """All the pairs' machines, evaluating each kernel value once.

    The support vectors are grouped by class, with ``counts`` in each. A row takes part in only
    k − 1 pairs, so ``coef`` has one column per opponent, as in LIBSVM.
    """

    counts: tuple[int, ...] = ()

    @classmethod
    def of_table(cls, kernel: Kernel, X: Matrix, y: Array, coef: Array, **fields: Any) -> Machine:
        """Make the machine from a ``coef`` with a row for each row of ``X``, of classes ``y``."""
        support, k = coef.any(axis=1).nonzero()[0], coef.shape[1] + 1
        support = support[y[support].argsort(kind="stable")]
        vectors = kernel.vectors(X, support) if fields["w"] is None else None
        parts = kernel, X.shape[1], support, vectors, coef[support]
        if k == 2:
            return Machine(*parts, **fields)
        return cls(*parts, **fields, counts=tuple(np.bincount(y[support], minlength=k).tolist()))

    @classmethod
    def of(cls, machines: list[Machine], X: Matrix, y: Array) -> Machine:
        """Join each pair's machine. Their ``support`` counts the rows of ``X``."""
        k, (rows, pair, values) = int(y.max()) + 1, coefficients(machines)
        coef, both = np.zeros((len(y), k - 1)), np.add(*pair_classes(k))
        coef[rows, opponent_column(y[rows], both[pair] - y[rows])] = values
        return cls.of_table(machines[0].kernel, X, y, coef, **joined_planes(machines, X))

    def by_pair(self) -> Any:
        """Return ``coef`` as a sparse matrix with a column for each pair."""
        k, (row, column) = len(self.counts), self.coef.nonzero()
        own = np.repeat(np.arange(k), self.counts)[row]
        places = row, pair_number(own, column + (column >= own), k)
        return sparse.csc_array((self.coef[row, column], places), (len(self.coef), len(self.b)))

    def _band(self, X: Matrix) -> Array:
        """Return f, shape (pairs, rows)."""
        k, starts, targets = len(self.counts), np.cumsum([0, *self.counts]), self.prepare(X)
        classes = starmap(slice, pairwise(starts))
        # All kernel values at once, if they are few, or if a class's w would be too large.
        are_few = len(self.coef) <= limits.SMALL_CLASS * k or len(targets) <= limits.FEW_ROWS
        if are_few or type(self.kernel) is Linear:
            K = np.ascontiguousarray(targets.columns(self.sources), float)
            if self.compiled:
                return _sum_pairs(K, self.coef, starts, self.b)
            parts = [self.coef[own].T @ K[own] for own in classes]
        else:
            parts = [targets.apply(self.sources.take(own), self.coef[own]).T for own in classes]
        table, (i, j) = np.array(parts), pair_classes(k)
        return np.asarray(table[i, j - 1] + table[j, i] + self.b[:, None])

    def by_kernel(self, X: Matrix) -> Array:
        n, height = X.shape[0], min(max(2**19 // (len(self.b) + len(self.coef)), 64), 512)
        if n <= height:
            return self._band(X).T if n else np.empty((0, len(self.b)))
        bands = [X[top : top + height] for top in range(0, n, height)]
        return np.hstack(share(self._band, bands)).T

    def is_settled(self, f: Array, error: float) -> Array:
        """Mark the rows where one class wins all its pairs by more than ``error``."""
        k, rows, winner = len(self.counts), np.arange(len(f)), np.zeros(len(f), np.intp)
        for c in range(1, k):  # only the last class standing can be that one
            winner[f[rows, pair_number(winner, c, k)] <= 0] = c
        return np.asarray(against_each(f, winner, k).min(axis=1) > error)
