"""The linear SVM with an L1 penalty."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array
from svmref._runtime.lazy import cp
from svmref.errors import InputError
from svmref.formulations.base import Formulation, hinge, reciprocal, row_costs
from svmref.formulations.model import Model, bias_term, dual_bias_term
from svmref.kernels import Linear
from svmref.qp import StandardQP


@dataclass(frozen=True, eq=False, repr=False)
class L1Margin(Formulation):
    r"""The soft margin whose L1 penalty selects features (Bradley and Mangasarian, 1998).

    .. math:: \min_{w,b,\xi}\ \|w\|_1 + \tfrac12\sum_i C_i \xi_i^2 \quad\text{s.t.}\quad
        y_i(w^\top x_i + b) \ge 1 - \xi_i\ [\alpha_i]

    .. math:: \max_{\alpha \ge 0}\ \sum_i \alpha_i - \sum_i \frac{\alpha_i^2}{2C_i}
        \quad\text{s.t.}\quad \Big\|\sum_i \alpha_i y_i x_i\Big\|_\infty \le 1\ [w]

    These defaults are LIBLINEAR's problem, at half its C. ``loss="hinge"`` pays
    :math:`\sum_i C_i \xi_i` with :math:`\xi \ge 0`, which bounds :math:`\alpha_i \le C_i` in place
    of the square. ``bias="free"`` adds :math:`\sum_i \alpha_i y_i = 0`. The dual is not the
    standard QP, and the kernel must be linear.

    >>> model = L1Margin([[1, 0.5], [-1, -0.5]], [1, -1]).primal()
    >>> round(float(model.problem.solve(solver="CLARABEL")), 6)
    0.75
    """

    y: Array
    C: float = 1.0
    loss: str = "squared_hinge"
    bias: str = "none"
    sample_weight: Array | None = None

    row_fields = ("y", "sample_weight")

    def _check(self) -> None:
        self._set(y=checks.vector(self.y, self.n, "y"), C=checks.positive(self.C, "C"))
        checks.signs(self.y, self.sample_weight)
        checks.choice(self.loss, "loss", ("hinge", "squared_hinge"))
        checks.choice(self.bias, "bias", ("none", "free"))
        if type(self.kernel) is not Linear:
            raise InputError("‖w‖₁ needs the coordinates of w, so the kernel must be linear.")

    @cached_property
    def costs(self) -> Array:
        """C_i."""
        return row_costs(self.C, self.sample_weight, self.n)

    def primal(self) -> Model:
        X, y, C = self.phi, self.y, self.costs
        w, xi = cp.Variable(X.shape[1], name="w"), cp.Variable(self.n, name="xi")
        b, _ = bias_term(self.bias)

        constraints = {"margin": cp.multiply(y, X @ w + b) >= 1 - xi}
        if self.loss == "hinge":
            loss = C @ xi
            constraints["slack"] = xi >= 0
        else:
            loss = C @ cp.square(xi) / 2
        return Model.of(cp.Minimize(cp.norm1(w) + loss), constraints)

    def dual(self) -> Model:
        X, y, C = self.phi, self.y, self.costs
        alpha = cp.Variable(self.n, name="alpha")
        balance, _ = dual_bias_term(self.bias, y @ alpha)

        value, v = cp.sum(alpha), X.T @ cp.multiply(y, alpha)
        constraints = {"lower": alpha >= 0, "features": cp.abs(v) <= 1, **balance}
        if self.loss == "hinge":
            constraints["upper"] = alpha <= C
        else:
            value -= reciprocal(C) @ cp.square(alpha) / 2
            if not C.all():
                constraints["weightless"] = alpha[C == 0] == 0
        return Model.of(cp.Maximize(value), constraints)

    @property
    def has_standard_form(self) -> bool:
        return False

    def standard_form(self) -> StandardQP:
        raise InputError("L1Margin has no standard form: ‖w‖₁ is not a quadratic.")

    def bounds(self, w: Array, b: float, alpha: Array) -> tuple[Any, Any]:
        """Return the primal value at (w, b), and the dual value at feasible multipliers."""
        xi, C = hinge(1 - self.y * (self.X @ w + b)), self.costs
        if self.loss == "hinge":
            return np.abs(w).sum() + C @ xi, alpha.sum()
        return np.abs(w).sum() + C @ xi**2 / 2, alpha.sum() - reciprocal(C) @ alpha**2 / 2
