"""The transductive SVM, which chooses the labels of the unlabelled rows as well as the plane."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.lazy import cp
from svmref.errors import InputError
from svmref.formulations.model import Model
from svmref.formulations.semi_supervised.base import SemiSupervised
from svmref.formulations.semi_supervised.counts import COUNTS, labelled_ratio
from svmref.formulations.soft_margin import SoftMargin


@dataclass(frozen=True, eq=False, repr=False)
class Transductive(SemiSupervised):
    r"""The transductive SVM (Vapnik, 1998; Joachims, 1999).

    With :math:`f_i = w^\top\varphi_i + b` and :math:`H(t) = \max(0, 1 - t)`, on labelled rows
    :math:`L` and unlabelled rows :math:`U`:

    .. math:: \min_{z \in \{\pm1\}^U} J(z) \quad\text{s.t.}\quad \#\{z_j = +1\} = N_+, \qquad
        J(z) = \min_{w,b}\ \tfrac12\|w\|^2 + C\sum_L H(y_i f_i) + C^*\sum_U H(z_j f_j)

    Each :math:`J(z)` is a soft-margin SVM, which :meth:`at` returns. The choice of :math:`z` is
    not convex, and :func:`svmref.solve` searches for it.

    ``C_star`` defaults to ``C``. ``n_positive`` is :math:`N_+`: a number; ``None`` for the
    labelled rows' share; ``"kmeans"``, ``"spectral"`` or a function of this problem to estimate
    it; or ``"free"`` to drop the constraint.

    >>> problem = Transductive([[2], [-2]], [1, -1], [[1], [-1], [0.2]])
    >>> round(float(problem.primal([1, -1, 1]).problem.solve(solver="CLARABEL")), 6)
    1.28
    """

    C: float = 1.0
    C_star: float | None = None
    n_positive: Any = None

    def _check(self) -> None:
        self._set(C=checks.positive(self.C, "C"))
        if self.C_star is not None:
            self._set(C_star=checks.positive(self.C_star, "C_star"))
        given = self.n_positive
        if isinstance(given, str):
            checks.choice(given, "n_positive", ("free", *COUNTS))
        elif given is None or callable(given):
            return
        elif checks.integer(given, "n_positive") >= self.u:
            raise InputError(
                f"n_positive must be less than the {self.u} unlabelled rows, not {given}."
            )

    @property
    def unlabeled_cost(self) -> float:
        """C*."""
        return self.C if self.C_star is None else self.C_star

    @cached_property
    def count(self) -> int | None:
        """N₊, with a row in each class; or None if it is free, as it must be under two rows."""
        given = self.n_positive
        if self.u < 2 or given == "free":
            return None
        rule: Any = COUNTS[given] if isinstance(given, str) else given or labelled_ratio
        estimate = checks.real(rule(self), "The estimated n_positive") if callable(rule) else rule
        return int(np.clip(round(estimate), 1, self.u - 1))

    def at(self, labels: Any, costs: Any = None) -> SoftMargin:
        """Return the convex problem on all the rows, with these labels on the unlabelled ones.

        A label of 0 leaves its row out. ``costs``, one per unlabelled row, replace C*.
        """
        z = checks.numbers(labels, "labels")
        if z.shape != (self.u,) or not np.isin(z, (-1, 0, 1)).all():
            raise InputError(f"labels must be -1, +1 or 0 for each of {self.u} unlabelled rows.")
        costs = self.unlabeled_cost if costs is None else costs
        y = np.concatenate([self.y, np.where(z < 0, -1, 1)])
        weight = np.concatenate([np.ones(len(self.y)), np.abs(z) * costs / self.C])
        convex = SoftMargin(self.rows, y, self.C, sample_weight=weight, kernel=self.kernel)
        return convex.using(self.make_gram).with_gram(self.joint)

    def primal(self, labels: Any) -> Model:
        """Return the primal of J(labels) as a CVXPY model."""
        return self.at(labels).primal()

    def dual(self, labels: Any) -> Model:
        """Return the dual of J(labels) as a CVXPY model."""
        return self.at(labels).dual()

    def mixed_integer(self, bound: float) -> Model:
        r"""Return the whole problem as one mixed-integer QP, in which :math:`z = 2d - 1`.

        ``bound`` is :math:`J` at any feasible labelling. It limits :math:`\|w\|` and the slack of
        a labelled row of each class, and so every :math:`|f_j|` to :math:`M - 1`, where
        :math:`M = D\sqrt{2J} + J/C` and :math:`D` is the diameter of the rows in feature space.
        """
        K, phi = self.joint_centred.matrix(), self.joint_centred.features(centred=True)
        diameter = np.sqrt((K.diagonal() + K.diagonal()[:, None] - 2 * K).max())
        M = diameter * np.sqrt(2 * checks.positive(bound, "bound")) + bound / self.C

        w, b = cp.Variable(phi.shape[1], name="w"), cp.Variable(name="b")
        xi, xi_star = cp.Variable(len(self.y), name="xi"), cp.Variable(self.u, name="xi_star")
        d = cp.Variable(self.u, name="d", boolean=True)
        f, f_star = phi[: len(self.y)] @ w + b, phi[len(self.y) :] @ w + b

        loss = self.C * cp.sum(xi) + self.unlabeled_cost * cp.sum(xi_star)
        constraints = {
            "margin": cp.multiply(self.y, f) >= 1 - xi,
            "positive": f_star >= 1 - xi_star - M * (1 - d),
            "negative": -f_star >= 1 - xi_star - M * d,
            "slack": xi >= 0,
            "slack_star": xi_star >= 0,
        }
        if self.count is not None:
            constraints["count"] = cp.sum(d) == self.count
        return Model.of(cp.Minimize(cp.sum_squares(w) / 2 + loss), constraints)
