"""The rules that turn the pairs' values into a score for each class, and so break tied votes.

A new rule is a function of the :class:`Ballot`. Write it here, and list it at the end of the file.
"""

from typing import Any, NamedTuple

import numpy as np

from svmref._runtime.arrays import Array, Matrix
from svmref.multiclass.bank import Bank
from svmref.multiclass.pairs import class_pairs, tally
from svmref.multiclass.space import Space, in_bands, neighbour_votes


class Ballot(NamedTuple):
    """What a rule is given."""

    f: Array  #: f_ij for i < j, positive for class i; NaN where the pair was not consulted
    votes: Array  #: shape (rows, k); −1 for a class that is not a candidate
    confidence: Array  #: Σ_j f_cj
    X: Matrix = None  #: the rows to classify
    space: Any = None  #: the training rows, as a :class:`Space`

    @classmethod
    def among(cls, bank: Bank, X: Matrix, candidates: Array, space: Space | None = None) -> Ballot:
        """Consult only the pairs of each row's ``candidates``, a boolean (rows, k) array."""
        k = candidates.shape[1]
        f = np.full((X.shape[0], len(bank.machines)), np.nan)
        for pair, (i, j) in enumerate(class_pairs(k)):
            rows = np.flatnonzero(candidates[:, i] & candidates[:, j])
            if len(rows):
                f[rows, pair] = -bank.value(pair, X[rows])
        # The tally gives a value of 0 to the second class, so take those votes back.
        votes, confidence = tally(np.nan_to_num(f), k)
        votes -= np.cumsum(~candidates, axis=1)
        return cls(f, np.where(candidates, votes, -1), confidence, X, space)


def tied(scores: Array) -> Array:
    """Mark the classes that have each row's highest score."""
    return np.asarray(scores == scores.max(axis=1, keepdims=True))


def confidence(ballot: Ballot) -> Array:
    r"""Most votes wins, and a tie goes to the largest :math:`\sum_j f_{cj}`."""
    squeezed = ballot.confidence / (3 * (np.abs(ballot.confidence) + 1))  # outweighs no vote
    return np.asarray(ballot.votes + squeezed)


def first(ballot: Ballot) -> Array:
    """Most votes wins, and a tie goes to the first class, as in LIBSVM."""
    return ballot.votes


def compactness(ballot: Ballot, neighbours: int = 5) -> Array:
    r"""Most votes wins, and a tie goes to the largest :math:`(1 - d_c/\sum d + q_c)/2`.

    :math:`d_c` is the distance to the centre of a tied class over its root mean square radius, and
    :math:`q_c` is its share of the nearest training rows of the tied classes. In the spirit of
    Shan et al. (2012); the formula is our choice.
    """
    space, scores, leaders = ballot.space, ballot.votes.copy(), tied(ballot.votes)
    rows = np.flatnonzero(leaders.sum(axis=1) > 1)
    # A class of one point has no radius. If no class has one, plain distances are compared.
    radii = np.maximum(space.radii, 1e-6 * space.radii.max()) if space.radii.any() else 1

    def merit(band: slice) -> Array:
        X, among = ballot.X[rows[band]], leaders[rows[band]]
        d = among * space.to_centres(X) / radii
        distance = np.where(among[:, space.y], space.to_rows(X), np.inf)
        q = neighbour_votes(distance, space.y, space.weight, neighbours, among.shape[1])
        return np.asarray(among * (1 - d / (d.sum(axis=1, keepdims=True) + 1e-300) + q) / 2)

    if len(rows):
        scores[rows] += in_bands(merit, len(rows), 4 * len(space.y)) / 2
    return np.asarray(scores)


def fuzzy(ballot: Ballot) -> Array:
    r"""The largest membership :math:`m_c = \min(1, \min_j f_{cj})` wins (Abe and Inoue, 2002).

    Memberships can be negative and are not probabilities.
    """
    m = np.ones(ballot.votes.shape)
    for f, (i, j) in zip(ballot.f.T, class_pairs(ballot.votes.shape[1]), strict=True):
        m[:, i], m[:, j] = np.fmin(m[:, i], f), np.fmin(m[:, j], -f)
    return np.where(ballot.votes < 0, m.min(axis=1, keepdims=True) - 1, m)


#: The rules that read only ``votes`` and ``confidence``. Every ``ties=`` argument takes these.
TIES = {"confidence": confidence, "first": first}
#: All the rules, for ``OneVsOne(rule=...)``.
RULES = (*TIES.values(), compactness, fuzzy)
