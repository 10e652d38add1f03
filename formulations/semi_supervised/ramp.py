"""The transductive SVM with the ramp loss, and the convex bounds that CCCP minimises."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array
from svmref._runtime.lazy import cp
from svmref.errors import InputError
from svmref.formulations._shared.problem import borrowed
from svmref.formulations._shared.solvable import per_length
from svmref.formulations.base import Candidate, Formulation, hinge
from svmref.formulations.model import Model
from svmref.formulations.semi_supervised.base import SemiSupervised
from svmref.kernels import Precomputed
from svmref.machine import Machine
from svmref.qp import DualPoint, StandardQP


@dataclass(frozen=True, eq=False, repr=False)
class RampTransductive(SemiSupervised):
    r"""CCCP-TSVM (Collobert, Sinz, Weston and Bottou, 2006).

    .. math:: \min_{w,b}\ J_s = \tfrac12\|w\|^2 + C\sum_L H(y_i f_i)
        + C^*\sum_U \min(1 + s,\ H(|f_j|)) \quad\text{s.t.}\quad
        \operatorname{mean}_U f = \operatorname{mean}_L y

    with :math:`-1 < s \le 0`. Enter each unlabelled row twice, as +1 and as −1, under the ramp
    :math:`H(t) - \max(0, s - t)`: the two ramps add up to its loss plus :math:`1 - s`. Replacing
    their concave parts by tangents gives the convex upper bound that :meth:`at` returns.

    ``C_star`` defaults to :math:`C l/u`, at which the two kinds of row weigh the same in all.
    """

    C: float = 1.0
    C_star: float | None = None
    s: float = -0.3

    def _check(self) -> None:
        self._set(C=checks.positive(self.C, "C"))
        if self.C_star is not None:
            self._set(C_star=checks.positive(self.C_star, "C_star"))
        if not -1 < checks.real(self.s, "s") <= 0:
            raise InputError(f"s must be above -1 and at most 0, not {self.s!r}.")

    @property
    def unlabeled_cost(self) -> float:
        """C*."""
        return self.C_star or self.C * len(self.y) / max(self.u, 1)

    @cached_property
    def _means(self) -> Array:
        """φ₀·φ_i for each row, where φ₀ is the mean of the unlabelled rows in feature space."""
        share = np.repeat([0, 1 / self.u], [len(self.y), self.u])
        return self.joint_centred.times(share[:, None])[:, 0]

    @cached_property
    def _flat(self) -> RampTangent:
        K, means = self.whole_matrix(), self._means
        K -= means
        K -= means[:, None] - means[len(self.y) :].mean()
        arguments = self.y, np.zeros(self.u), self.C, self.unlabeled_cost, self.s
        return RampTangent(borrowed(K), *arguments, kernel=Precomputed()).using(self.make_gram)

    def sides(self, f: Array) -> Array:
        """Return the sign of each unlabelled row's f, or 0 where the loss is flat."""
        return np.asarray(np.sign(f) * (np.abs(f) > -self.s))

    def at(self, labels: Any) -> RampTangent:
        """Return the bound that is tight wherever :meth:`sides` gives these labels."""
        if not self.u:
            raise InputError("With no unlabelled row there is nothing to bound: use SoftMargin.")
        return self._flat.changed(labels=labels)

    def machine_from(self, tangent: Machine) -> Machine:
        """Return, as a function of new rows, the machine that solved a bound."""
        coef = np.zeros((len(self._means), 1))
        coef[tangent.support] = tangent.coef
        coef[len(self.y) :] -= coef.sum() / self.u
        return self.machine_of(coef, self.y.mean() - self._means @ coef)


@dataclass(frozen=True, eq=False, repr=False)
class RampTangent(Formulation):
    r"""One step of CCCP. ``X`` is the kernel matrix with its origin at the unlabelled rows' mean.

    Term :math:`k` is a labelled row or a copy of an unlabelled one. :math:`\beta_k = C^*` for the
    copy whose label is opposite to ``labels``, and is otherwise 0. Up to a constant, which is
    included so that the value is :math:`J_s` where the bound is tight:

    .. math:: \min_{w,b}\ \tfrac12\|w\|^2 + \sum_k C_k H(y_k f_k) + \sum_k \beta_k y_k f_k
        \quad\text{s.t.}\quad \operatorname{mean}_U f = \bar y

    With this origin the constraint says :math:`b = \bar y`, so the dual has no equality:

    .. math:: \max_a\ \sum_k a_k(1 - y_k\bar y) - \tfrac12\Big\|\sum_k a_k y_k\varphi_k\Big\|^2
        + \sum_k \beta_k \quad\text{s.t.}\quad -\beta_k \le a_k \le C_k - \beta_k
    """

    y: Array
    labels: Array
    C: float
    C_star: float
    s: float

    bias = "none"
    has_sparse_dual = False

    def _check(self) -> None:
        self._set(labels=checks.vector(self.labels, self.n - len(self.y), "labels"))

    @cached_property
    def terms(self) -> tuple[Array, Array, Array, Array]:
        """The row, label, cost and β of each term."""
        known, u = len(self.y), len(self.labels)
        rows = np.concatenate([np.arange(self.n), np.arange(known, self.n)])
        y = np.concatenate([self.y, np.ones(u), -np.ones(u)])
        opposed: Array = np.concatenate([np.zeros(known), self.labels < 0, self.labels > 0])
        return rows, y, np.repeat([self.C, self.C_star], [known, 2 * u]), self.C_star * opposed

    @cached_property
    def constant(self) -> float:
        """What the tangents and the pairs of ramps leave over."""
        return float(-self.s * self.terms[3].sum() - self.C_star * len(self.labels) * (1 - self.s))

    def primal(self) -> Model:
        phi, (rows, y, C, beta) = self.phi, self.terms
        w, b = cp.Variable(phi.shape[1], name="w"), cp.Variable(name="b")
        xi, margin = cp.Variable(len(y), name="xi"), cp.multiply(y, phi[rows] @ w + b)

        value = cp.sum_squares(w) / 2 + C @ xi + beta @ margin + self.constant
        constraints = {
            "margin": margin >= 1 - xi,
            "slack": xi >= 0,
            "balance": phi[len(self.y) :].mean(axis=0) @ w + b == self.y.mean(),
        }
        return Model.of(cp.Minimize(value), constraints)

    def dual(self) -> Model:
        phi, (rows, y, C, beta) = self.phi, self.terms
        a = cp.Variable(len(y), name="alpha")
        w = phi[rows].T @ cp.multiply(y, a)

        value = (1 - y * self.y.mean()) @ a - cp.sum_squares(w) / 2 + beta.sum() + self.constant
        return Model.of(cp.Maximize(value), {"lower": a >= -beta, "upper": a <= C - beta})

    def standard_form(self) -> StandardQP:
        rows, y, C, beta = self.terms
        p = y * self.y.mean() - 1
        return StandardQP(self.gram, y, p=p, lower=-beta, upper=C - beta, rows=rows)

    def primal_value(self, candidate: Candidate) -> Any:
        rows, y, C, beta = self.terms
        margin = y * (candidate.scores[rows, 0] + self.y.mean())
        return candidate.norm2 / 2 + C @ hinge(1 - margin) + beta @ margin + self.constant

    def dual_value(self, point: DualPoint) -> float:
        return float(self.terms[3].sum() + self.constant - point.objective)

    def pack(self, alpha: Any) -> Array:
        return checks.vector(alpha, len(self.terms[0]), "alpha")

    def margin_at(self, point: DualPoint) -> float:
        return per_length(1, point)

    def variables_at(self, point: DualPoint, b: Array) -> dict[str, Any]:
        return super().variables_at(point, b + self.y.mean())

    def read(self, model: Model) -> Any:
        return super().read(model) - ("margin" in model.constraints) * self.terms[3]
