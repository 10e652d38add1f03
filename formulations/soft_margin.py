"""The soft-margin SVM, with the hinge or the squared hinge."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array
from svmref._runtime.lazy import cp
from svmref.equalities import Groups
from svmref.formulations.base import Candidate, Formulation, hinge, reciprocal, row_costs
from svmref.formulations.model import BIASES, Model, bias_term, dual_bias_term
from svmref.qp import StandardQP


@dataclass(frozen=True, eq=False, repr=False)
class SoftMargin(Formulation):
    r"""The soft-margin SVM, or C-SVC (Cortes and Vapnik, 1995).

    With :math:`C_i` the product of ``C`` and the row's ``sample_weight``:

    .. math:: \min_{w,b,\xi}\ \tfrac12\|w\|^2 + \sum_i C_i \xi_i \quad\text{s.t.}\quad
        y_i(w^\top\varphi_i + b) \ge 1 - \xi_i\ [\alpha_i], \qquad \xi_i \ge 0\ [\mu_i]

    .. math:: \max_\alpha\ \sum_i \alpha_i - \tfrac12\Big\|\sum_i \alpha_i y_i \varphi_i\Big\|^2
        \quad\text{s.t.}\quad 0 \le \alpha_i \le C_i, \qquad \sum_i \alpha_i y_i = 0\ [b]

    At the optimum :math:`w = \sum_i \alpha_i y_i \varphi_i` and :math:`\alpha_i + \mu_i = C_i`.
    Only :math:`w` is always unique: if no :math:`\alpha_i` is strictly inside its box, :math:`b`
    can be any point of an interval.

    ``loss="squared_hinge"`` pays :math:`\tfrac12\sum_i C_i \xi_i^2` instead. Its dual has no upper
    bound and subtracts :math:`\sum_i \alpha_i^2 / 2C_i`, and :math:`\xi_i = \alpha_i / C_i`.
    ``bias="none"`` fixes :math:`b = 0`, and ``"penalized"`` adds :math:`\tfrac12 b^2`, as LIBLINEAR
    does. Either one removes the dual's equality.

    >>> model = SoftMargin([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=1 / 8).dual()
    >>> round(float(model.problem.solve(solver="CLARABEL")), 6)
    0.1875
    """

    y: Array
    C: float = 1.0
    loss: str = "hinge"
    bias: str = "free"
    sample_weight: Array | None = None

    row_fields = ("y", "sample_weight")

    def _check(self) -> None:
        self._set(y=checks.vector(self.y, self.n, "y"), C=checks.positive(self.C, "C"))
        checks.signs(self.y, self.sample_weight)
        checks.choice(self.loss, "loss", ("hinge", "squared_hinge"))
        checks.choice(self.bias, "bias", BIASES)

    @cached_property
    def costs(self) -> Array:
        """C_i."""
        return row_costs(self.C, self.sample_weight, self.n)

    def primal(self) -> Model:
        phi, y, C = self.phi, self.y, self.costs
        w, xi = cp.Variable(phi.shape[1], name="w"), cp.Variable(self.n, name="xi")
        b, penalty = bias_term(self.bias)

        constraints = {"margin": cp.multiply(y, phi @ w + b) >= 1 - xi}
        if self.loss == "hinge":
            loss = C @ xi
            constraints["slack"] = xi >= 0
        else:
            loss = C @ cp.square(xi) / 2  # a negative slack never pays, so ξ ≥ 0 is not needed
        return Model.of(cp.Minimize(cp.sum_squares(w) / 2 + penalty + loss), constraints)

    def dual(self) -> Model:
        phi, y, C = self.phi, self.y, self.costs
        alpha = cp.Variable(self.n, name="alpha")
        w = phi.T @ cp.multiply(y, alpha)
        balance, penalty = dual_bias_term(self.bias, y @ alpha)

        value = cp.sum(alpha) - cp.sum_squares(w) / 2 - penalty
        constraints = {"lower": alpha >= 0, **balance}
        if self.loss == "hinge":
            constraints["upper"] = alpha <= C
        else:
            value -= reciprocal(C) @ cp.square(alpha) / 2
            if not C.all():
                constraints["weightless"] = alpha[C == 0] == 0
        return Model.of(cp.Maximize(value), constraints)

    def standard_form(self) -> StandardQP:
        C, squared = self.costs, self.loss == "squared_hinge"
        return StandardQP(
            self.gram,
            self.y,
            p=-1,
            upper=np.where(C > 0, np.inf, 0) if squared else C,
            ridge=reciprocal(C) if squared else 0,
            equalities=Groups.one(self.y) if self.bias == "free" else None,
            offset=float(self.bias == "penalized"),
        )

    def primal_value(self, candidate: Candidate) -> Any:
        xi = hinge(1 - self.y * candidate.f)
        loss = self.costs @ xi if self.loss == "hinge" else self.costs @ xi**2 / 2
        penalty = candidate.b[0] ** 2 if self.bias == "penalized" else 0
        return (candidate.norm2 + penalty) / 2 + loss
