"""Support vector regression that chooses the width of its tube."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmref._runtime.arrays import Array
from svmref._runtime.lazy import cp
from svmref.equalities import Groups
from svmref.formulations._shared.regression import Tube
from svmref.formulations._shared.scale_free import fraction
from svmref.formulations.base import Bias, Candidate, hinge
from svmref.formulations.model import Model
from svmref.qp import DualPoint, StandardQP


@dataclass(frozen=True, eq=False, repr=False)
class NuRegression(Tube):
    r"""ν-SVR, whose ε is a variable (Schölkopf, Smola, Williamson and Bartlett, 2000).

    With :math:`C_i` the product of ``C`` and the row's ``sample_weight``:

    .. math:: \min_{w,b,\varepsilon,\xi,\xi^*}\ \tfrac12\|w\|^2
        + \sum_i C_i(\nu\varepsilon + \xi_i + \xi_i^*) \quad\text{s.t.}\quad
        y_i - f(x_i) \le \varepsilon + \xi_i\ [\alpha_i], \quad
        f(x_i) - y_i \le \varepsilon + \xi_i^*\ [\alpha_i^*], \quad \xi, \xi^* \ge 0

    .. math:: \max_{\alpha,\alpha^*}\ \sum_i y_i \beta_i
        - \tfrac12\Big\|\sum_i \beta_i \varphi_i\Big\|^2 \quad\text{s.t.}\quad
        0 \le \alpha_i, \alpha_i^* \le C_i, \quad \sum_i \beta_i = 0\ [b], \quad
        \sum_i (\alpha_i + \alpha_i^*) = \nu \sum_i C_i\ [\varepsilon]

    A solution's ``alpha`` is :math:`\beta = \alpha - \alpha^*`. The optimal :math:`\varepsilon` is
    never negative. If it is positive, at most a share :math:`\nu` of the rows lie outside the tube,
    and at least that share are support vectors. ``C`` is LIBSVM's: the authors' divided by n.

    >>> model = NuRegression([[0], [1]], [0, 3], C=2, nu=0.5).primal()
    >>> round(float(model.problem.solve(solver="CLARABEL")), 6)
    2.5
    """

    y: Array
    C: float = 1.0
    nu: float = 0.5
    sample_weight: Array | None = None

    has_sparse_dual = False  # leaving a row out would change νΣC

    def _check(self) -> None:
        super()._check()
        self._set(nu=fraction(self.nu, "nu"))

    @cached_property
    def mass(self) -> float:
        """νΣC_i."""
        return float(self.nu * self.costs.sum())

    def primal(self) -> Model:
        phi, y, C = self.phi, self.y, self.costs
        w, b = cp.Variable(phi.shape[1], name="w"), cp.Variable(name="b")
        xi, xi_star = cp.Variable(self.n, name="xi"), cp.Variable(self.n, name="xi_star")
        epsilon, f = cp.Variable(name="epsilon"), phi @ w + b

        constraints = {
            "above": y - f <= epsilon + xi,
            "below": f - y <= epsilon + xi_star,
            "slack": xi >= 0,
            "slack_star": xi_star >= 0,
        }
        loss = self.mass * epsilon + C @ (xi + xi_star)
        return Model.of(cp.Minimize(cp.sum_squares(w) / 2 + loss), constraints)

    def dual(self) -> Model:
        phi, z, C = self.phi, self.z, self.costs
        alpha, star = cp.Variable(self.n, name="alpha"), cp.Variable(self.n, name="alpha_star")
        beta = alpha - star

        constraints = {
            "lower": alpha >= 0,
            "upper": alpha <= C,
            "lower_star": star >= 0,
            "upper_star": star <= C,
            "balance": cp.sum(beta) == 0,
            "total": cp.sum(alpha + star) == self.mass,
        }
        return Model.of(cp.Maximize(z @ beta - cp.sum_squares(phi.T @ beta) / 2), constraints)

    def standard_form(self) -> StandardQP:
        # The two equalities say that α and α* each sum to half of νΣC.
        rows, sign = self.sides
        halves = Groups((sign < 0).astype(np.intp), np.ones(len(sign)), np.full(2, self.mass / 2))
        return StandardQP(
            self.gram,
            sign,
            rows=rows,
            p=-sign * self.z[rows],
            upper=self.costs[rows],
            equalities=halves,
            violation_scale=self.violation_scale,
        )

    def primal_value(self, candidate: Candidate) -> Any:
        errors, C = np.abs(self.residuals(candidate)), self.costs
        # The best ε leaves a share ν of the rows outside.
        order = np.argsort(-errors)
        epsilon = errors[order[np.searchsorted(np.cumsum(C[order])[:-1], self.mass)]]
        return candidate.norm2 / 2 + self.mass * epsilon + C @ hinge(errors - epsilon)

    def pack(self, alpha: Any) -> Array:
        """At ε = 0, Σ|β| can fall short of νΣC. The rows that f passes through take the rest."""
        a = super().pack(alpha)
        size = a[: self.n] + a[self.n :]
        for takers in (size > 0, size == 0):
            room, rest = hinge(self.costs - size) * takers, (self.mass - a.sum()) / 2
            if rest > 1e-9 * self.mass and room.any():
                a += np.tile(min(rest / room.sum(), 1) * room, 2)
        return a

    def bias_at(self, point: DualPoint) -> Bias:
        """The multipliers of the sums of α and α* are ε + b and ε − b."""
        value, low, high, _ = point.multipliers
        ends = [(value, value), (low, high), (high, low)]
        return self._raised(*((a[:1] - b[1:]) / 2 for a, b in ends))

    def epsilon(self, alpha: Any) -> float:
        """Return the ε that goes with a solution's multipliers."""
        working = self.centred()[0]
        return float(max(working.qp.point(working.pack(alpha)).multipliers.value.mean(), 0))
