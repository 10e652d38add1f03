"""The standard QP as SMO sees it: simple equalities as plain sums, and the others as a penalty."""

import numpy as np

from svmref._runtime.arrays import Array
from svmref.equalities import Groups
from svmref.qp import DualPoint, StandardQP


class Variables:
    """The QP's data in the variables β = s·a, for signs s that make each equality a plain sum."""

    def __init__(self, qp: StandardQP) -> None:
        self.qp = qp
        #: Whether variables move in pairs, each within one of ``groups`` disjoint equalities.
        self.paired = isinstance(qp.equalities, Groups)
        self.groups = len(qp.equalities.total) if self.paired else 0
        self.group = np.zeros(qp.size, np.intp)
        # If the equalities allow it, s also makes every direction positive.
        self.sign = np.copysign(1, qp.directions[:, 0]) if qp.outputs == 1 else np.ones(qp.size)
        if isinstance(qp.equalities, Groups):
            self.group, agree = qp.equalities.index, self.sign * qp.equalities.sign
            if np.abs(np.bincount(self.group, agree)).sum() < qp.size:
                self.sign = qp.equalities.sign
        ends = self.sign * qp.lower, self.sign * qp.upper
        self.lower, self.upper, self.p = np.minimum(*ends), np.maximum(*ends), self.sign * qp.p
        self.classes, weights = _compressed(qp.directions)
        self.weights = weights * self.sign[:, None]
        #: Whether the Hessian in β is the kernel matrix, but for the offset and the ridge.
        self.plain = qp.outputs == 1 and bool((self.weights == 1).all())
        #: Whether, besides, the variables are the rows in their order.
        self.one_to_one = self.plain and self.groups <= 1 and qp.is_row_by_row

    @property
    def separate_by_rows(self) -> bool:
        """Whether rows have many terms each, and no equality between one row and another."""
        qp = self.qp
        in_order = (
            (qp.outputs > 2 or self.groups > 2)
            and (np.diff(qp.rows) >= 0).all()
            and not qp.ridge.any()
        )
        return bool(in_order and (not self.paired or np.array_equal(self.group, qp.rows)))

    def directions(self, terms: Array) -> Array:
        return np.asarray(self.qp.directions[terms] * self.sign[terms, None])


def _compressed(directions: Array) -> tuple[Array, Array]:
    """Return the outputs that each term pushes, and how hard. Most terms push only one or two."""
    size, outputs = directions.shape
    if outputs > 2 and not np.ptp(np.count_nonzero(used := directions != 0, axis=1)):
        at = np.flatnonzero(used).reshape(size, -1)
        return (at % outputs).astype(np.uint32), directions.take(at)
    return np.zeros((size, 1), np.uint32) + np.arange(outputs, dtype=np.uint32), directions


class Penalty:
    """The method of multipliers, for the overlapping equalities Σ a_t v_t = 0.

    They leave the problem and return as a penalty, which is the kernel K + ρ, and as a bias λ that
    is updated between blocks. With no such equalities, ρ and λ stay zero.
    """

    def __init__(self, start: DualPoint) -> None:
        qp, gram = start.qp, start.qp.gram
        self.applies = not isinstance(qp.equalities, Groups) and len(qp.equalities.total) > 0
        self.balance = self.last_balance = start.coef.sum(axis=0)  # Σ a_t v_t
        self.rho, self.bias = 0.0, np.zeros(qp.outputs)
        if self.applies:
            # Small beside K, but large enough that the multipliers can move a score by a margin.
            self.rho = max(0.15 * np.abs(gram.diagonal).mean(), 10 * qp.unit / qp.upper.sum())
            if not gram.kernel.always_psd:  # K + ρ must make up for what K lacks
                self.rho = max(self.rho, 2 * gram.largest)
            self.least_rho, self.bias = self.rho, start.multipliers.value

    def imbalance(self) -> float:
        """How far the next update of λ would move the scores."""
        return self.rho * float(np.abs(self.balance).max()) if self.applies else 0.0

    def update(self) -> None:
        """Take one step of λ. The penalty grows while it has no effect."""
        self.bias = self.bias + self.rho * self.balance
        stuck = np.abs(self.balance - self.last_balance).max() < 0.1 * np.abs(self.balance).max()
        self.rho = 2 * self.rho if stuck else max(self.rho / 2, self.least_rho)
        self.last_balance = self.balance
