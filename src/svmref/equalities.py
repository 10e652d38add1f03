r"""The equalities :math:`Aa = \Delta` of the standard QP, and their multipliers.

With :math:`G = Qa + p`, a feasible :math:`a` is optimal when some :math:`\lambda` makes each
reduced gradient :math:`G + A^\top\lambda` zero between the bounds, non-negative at the lower one
and non-positive at the upper one. Every bias in the library is such a multiplier.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse

from svmref import limits
from svmref._runtime.arrays import EPS, Array
from svmref._runtime.jit import in_place
from svmref.errors import InputError


class Multipliers(NamedTuple):
    """A choice of λ, the range of each entry that would do as well, and the KKT violation."""

    value: Array
    low: Array
    high: Array
    violation: float


def wrong_way(g: Array, a: Array, lower: Array, upper: Array) -> Array:
    """Return each variable's KKT violation: its reduced gradient, where it is free to descend."""
    return np.asarray(np.maximum(g * (a > lower), -g * (a < upper)))


@in_place
def group_multipliers(
    G: Array, a: Array, lower: Array, upper: Array, index: Array, sign: Array, out: Array
) -> float:
    """Write each group's λ and the ends of its range to the rows of ``out``, which has a fourth
    for scratch. Return the KKT violation."""
    value, lo, hi, weight, count = out[0], out[1], out[2], out[3], out.shape[1]
    for g in range(count):
        value[g], lo[g], hi[g], weight[g] = 0.0, -np.inf, np.inf, 0.0
    size = 1e-300
    for t in range(len(a)):
        size = max(size, abs(a[t]))
    for t in range(len(a)):
        g, v = index[t], -sign[t] * G[t]
        below, above = a[t] - lower[t], upper[t] - a[t]
        if (above if sign[t] > 0 else below) > 0:
            lo[g] = max(lo[g], v)
        if (below if sign[t] > 0 else above) > 0:
            hi[g] = min(hi[g], v)
        # Free variables fix λ. Weighting by the room left keeps out those that an interior-point
        # solver holds just off a bound.
        room = min(below, above, size) / size
        if room > 0:
            weight[g] += room
            value[g] += (v - value[g]) * (room / weight[g])
    violation = 0.0
    for g in range(count):
        violation = max(violation, lo[g] - hi[g])
        if weight[g] == 0 and lo[g] > -np.inf:
            value[g] = (lo[g] + hi[g]) / 2 if hi[g] < np.inf else lo[g]
        elif weight[g] == 0 and hi[g] < np.inf:
            value[g] = hi[g]
        if weight[g] > 0 or lo[g] > hi[g]:
            lo[g] = hi[g] = value[g]
    return violation


@in_place
def group_excess(a: Array, index: Array, sign: Array, total: Array, out: Array) -> None:
    """Write each group's Σ s a − Δ to ``out[0]``. ``out[1]`` carries each addition's rounding."""
    excess, lost = out[0], out[1]
    for g in range(len(total)):
        excess[g], lost[g] = -total[g], 0.0
    for t in range(len(a)):
        if a[t] == 0:
            continue
        before, term = excess[index[t]], sign[t] * a[t]
        after = excess[index[t]] = before + term
        taken = after - before
        lost[index[t]] += (before - (after - taken)) + (term - taken)
    for g in range(len(total)):
        excess[g] += lost[g]


@in_place
def absorb(
    excess: Array, a: Array, lower: Array, upper: Array, index: Array, sign: Array, rounding: float
) -> None:
    """Move variables, in order, until each group's excess is gone: free ones first, then any."""
    for free_only in (True, False):
        for t in range(len(a)):
            left = excess[index[t]]
            if lower[t] < a[t] < upper[t] if free_only else abs(left) > rounding:
                moved = min(max(a[t] - sign[t] * left, lower[t]), upper[t])
                excess[index[t]] += sign[t] * (moved - a[t])
                a[t] = moved


@dataclass(frozen=True, eq=False)
class Groups:
    r"""Disjoint equalities: :math:`\sum_{t \in g} s_t a_t = \Delta_g`, with :math:`s_t = \pm 1`."""

    index: Array  #: the group of each variable
    sign: Array
    total: Array
    #: How its loops are run. The QP passes its ``Gram.run``, so the reference side needs no Numba.
    run: Callable[..., Any] = operator.call

    @classmethod
    def one(cls, sign: Array, total: float = 0.0) -> Groups:
        """The single equality over all variables."""
        return cls(np.zeros(len(sign), np.intp), np.array(sign, float), np.array([float(total)]))

    def excess(self, a: Array) -> Array:
        """Return Aa − Δ."""
        out = np.empty((2, len(self.total)))
        self.run(group_excess, a, self.index, self.sign, self.total, out)
        return np.asarray(out[0])

    def spread(self, multipliers: Array) -> Array:
        """Return Aᵀλ."""
        return np.asarray(self.sign * multipliers[self.index])

    def columns(self, terms: Array) -> tuple[Array, Array]:
        """Return the equalities that involve ``terms``, and that part of A."""
        index = self.index[terms]
        used = np.flatnonzero(np.bincount(index))
        return used, (index == used[:, None]) * self.sign[terms]

    def multipliers(
        self, G: Array, a: Array, lower: Array, upper: Array, hint: Array | None = None
    ) -> Multipliers:
        """Average λ over the free variables; with none, take the midpoint of its interval.

        The violation is LIBSVM's: the most by which the ends of an interval are in the wrong order.
        """
        out = np.empty((4, len(self.total)))
        violation = self.run(group_multipliers, G, a, lower, upper, self.index, self.sign, out)
        return Multipliers(out[0], out[1], out[2], float(violation))

    def restore(self, a: Array, lower: Array, upper: Array) -> Array:
        """Return a point of the box near ``a`` that meets the equalities."""
        a = a.copy()
        if not self.excess(a).any():
            return a
        for _ in range(4):  # a pass over many variables leaves rounding for the next
            # Moving a variable off its bound for a rounding error would invent a support vector.
            rounding = 4 * EPS * (np.abs(a).sum() + np.abs(self.total).max())
            self.run(absorb, self.excess(a), a, lower, upper, self.index, self.sign, rounding)
            if np.abs(self.excess(a)).max() <= 2 * rounding:
                return a
        raise InputError("The dual problem is infeasible: its bounds exclude its equalities.")


@dataclass(frozen=True, eq=False)
class Linked:
    """Any equalities ``matrix @ a == total``: overlapping, dependent, or none at all."""

    matrix: Array
    total: Array

    @classmethod
    def none(cls, size: int) -> Linked:
        """No equality, on ``size`` variables."""
        return cls(np.zeros((0, size)), np.zeros(0))

    def excess(self, a: Array) -> Array:
        """Return Aa − Δ."""
        return np.asarray(self.matrix @ a - self.total)

    def spread(self, multipliers: Array) -> Array:
        """Return Aᵀλ."""
        return np.asarray(multipliers @ self.matrix)

    def columns(self, terms: Array) -> tuple[Array, Array]:
        """Return the equalities that involve ``terms``, and that part of A."""
        return np.arange(len(self.total)), self.matrix[:, terms]

    def multipliers(
        self, G: Array, a: Array, lower: Array, upper: Array, hint: Array | None = None
    ) -> Multipliers:
        """Take the ``hint`` as λ, or else the λ of least duality gap."""
        if hint is None:
            hint = self._best(G, a, lower, upper) if len(self.total) else np.zeros(0)
        violation = wrong_way(G + self.spread(hint), a, lower, upper).max()
        return Multipliers(hint, hint, hint, float(violation))

    def fitted(self, G: Array, a: Array, lower: Array, upper: Array) -> Array:
        """Return the λ that fits the free variables best, as :class:`Groups` does."""
        unit = np.abs(a).max() or 1.0
        weight = np.minimum(np.minimum(a - lower, upper - a), unit) / unit
        A, gradients = self.matrix[:, weight > 0], (weight * G)[weight > 0]
        normal = (A * weight[weight > 0]) @ A.T
        return np.asarray(np.linalg.lstsq(normal, -A @ gradients, 1e-12)[0])

    def _best(self, G: Array, a: Array, lower: Array, upper: Array) -> Array:
        """The gap is max −Gᵀd over feasible moves d, so the best λ is that LP's multiplier."""
        all_free = (((a > lower) & (a < upper)) | (lower == upper)).all()
        if all_free or not a.any() or len(a) > limits.LP_TERMS:
            return self.fitted(G, a, lower, upper)
        unit = np.abs(a).max()
        bounds = np.clip(np.column_stack([lower - a, upper - a]) / unit, -1e6, 1e6)
        result = optimize.linprog(
            G, A_eq=sparse.csr_array(self.matrix), b_eq=np.zeros(len(self.total)), bounds=bounds
        )
        return np.asarray(-result.eqlin.marginals if result.success else np.zeros(len(self.total)))

    def restore(self, a: Array, lower: Array, upper: Array) -> Array:
        """Return a point of the box near ``a`` that meets the equalities."""
        A = self.matrix
        for attempt in range(8 if len(self.total) else 0):
            excess = self.excess(a)
            size = np.abs(a).sum() + np.abs(self.total).max()
            if np.abs(excess).max() <= (4 * EPS * size if attempt else 0):
                return a
            if attempt in (2, 5):  # the free variables alone cannot do it
                a = np.clip(a + self._least_move(excess, a - lower, upper - a), lower, upper)
                continue
            room = np.minimum(np.minimum(a - lower, upper - a), size)
            free = np.flatnonzero(room)
            weighted = A[:, free] * room[free]
            shift = np.linalg.lstsq(weighted @ A[:, free].T, excess, rcond=1e-13)[0]
            a = a.copy()
            a[free] = np.clip(a[free] - shift @ weighted, lower[free], upper[free])
        if len(self.total):
            raise InputError("The dual problem is infeasible: its bounds exclude its equalities.")
        return a

    def _least_move(self, excess: Array, below: Array, above: Array) -> Array:
        """Return the move of least 1-norm that cancels ``excess``, or none if the LP finds none."""
        # Variables with equal columns are one to the LP, and there are often only a few kinds.
        mixed = np.cos(np.arange(len(excess))) @ self.matrix
        _, first, kind = np.unique(mixed, return_index=True, return_inverse=True)
        unit, A = np.abs(excess).max(), sparse.csr_array(self.matrix[:, first])
        room = np.concatenate([np.bincount(kind, side) for side in (above, below)]) / unit
        # Dependent equalities agree only to rounding, so aim at the part that A can reach.
        square = self.matrix @ self.matrix.T
        target = square @ np.linalg.lstsq(square, -excess / unit, rcond=1e-13)[0]
        result = optimize.linprog(
            np.ones(len(room)),
            A_eq=sparse.hstack([A, -A]),
            b_eq=target,
            bounds=np.column_stack([np.zeros(len(room)), room]),
        )
        up, down = np.split(result.x if result.success else np.zeros(len(room)), 2)
        return _shared(unit * up, kind, above) - _shared(unit * down, kind, below)


def _shared(amounts: Array, kind: Array, room: Array) -> Array:
    """Give each kind's amount to its variables in order, each as far as it has room."""
    taken = np.zeros(len(kind))
    for k in np.flatnonzero(amounts > 0):
        members = np.flatnonzero(kind == k)
        most = np.minimum(room[members], amounts[k])
        taken[members] = np.clip(amounts[k] - (np.cumsum(most) - most), 0, most)
    return taken


Equalities = Groups | Linked


def as_matrix(equalities: Equalities, size: int) -> Array:
    """Return a dense A."""
    A = np.zeros((len(equalities.total), size))
    if len(A):
        used, columns = equalities.columns(np.arange(size))
        A[used] = columns
    return A


def normalised(equalities: Equalities, size: int) -> tuple[Array, Array, Array]:
    """Return a dense A and Δ, each row divided by its typical entry, and those divisors."""
    A = as_matrix(equalities, size)
    scales = np.array([np.median(np.abs(row[row != 0])) if row.any() else 1.0 for row in A])
    return A / scales[:, None], equalities.total / scales, scales
