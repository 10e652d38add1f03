"""The least-squares SVM."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array
from svmref._runtime.lazy import cp
from svmref.equalities import Groups
from svmref.formulations.base import Candidate, Formulation, reciprocal, row_costs
from svmref.formulations.model import Model
from svmref.qp import StandardQP


@dataclass(frozen=True, eq=False, repr=False)
class LeastSquares(Formulation):
    r"""The least-squares SVM classifier (Suykens and Vandewalle, 1999).

    .. math:: \min_{w,b,e}\ \tfrac12\|w\|^2 + \tfrac12\sum_i C_i e_i^2 \quad\text{s.t.}\quad
        y_i(w^\top\varphi_i + b) = 1 - e_i\ [\alpha_i]

    .. math:: \max_\alpha\ \sum_i \alpha_i - \tfrac12\Big\|\sum_i \alpha_i y_i \varphi_i\Big\|^2
        - \sum_i \frac{\alpha_i^2}{2C_i} \quad\text{s.t.}\quad \sum_i \alpha_i y_i = 0\ [b]

    The multipliers :math:`\alpha_i = C_i e_i` have either sign and are rarely zero. With
    :math:`\beta_i = y_i \alpha_i` the KKT conditions are one linear system:

    .. math:: \begin{pmatrix} 0 & 1^\top \\ 1 & K + \operatorname{diag}(1/C_i) \end{pmatrix}
        \begin{pmatrix} b \\ \beta \end{pmatrix} = \begin{pmatrix} 0 \\ y \end{pmatrix}

    Its authors call the penalty :math:`\gamma`.
    """

    y: Array
    C: float = 1.0
    sample_weight: Array | None = None

    row_fields = ("y", "sample_weight")
    has_sparse_dual = False

    def _check(self) -> None:
        self._set(y=checks.vector(self.y, self.n, "y"), C=checks.positive(self.C, "C"))
        checks.signs(self.y, self.sample_weight)

    @cached_property
    def costs(self) -> Array:
        """C_i."""
        return row_costs(self.C, self.sample_weight, self.n)

    def primal(self) -> Model:
        phi, y, C = self.phi, self.y, self.costs
        w, b = cp.Variable(phi.shape[1], name="w"), cp.Variable(name="b")
        e = cp.Variable(self.n, name="e")

        objective = cp.Minimize(cp.sum_squares(w) / 2 + C @ cp.square(e) / 2)
        # Written in this order, CVXPY's multiplier has the sign of the paper's α.
        return Model.of(objective, {"margin": 1 - e == cp.multiply(y, phi @ w + b)})

    def dual(self) -> Model:
        phi, y, C = self.phi, self.y, self.costs
        alpha = cp.Variable(self.n, name="alpha")
        w = phi.T @ cp.multiply(y, alpha)

        value = cp.sum(alpha) - cp.sum_squares(w) / 2 - reciprocal(C) @ cp.square(alpha) / 2
        constraints = {"balance": y @ alpha == 0}
        if not C.all():
            constraints["weightless"] = alpha[C == 0] == 0
        return Model.of(cp.Maximize(value), constraints)

    def standard_form(self) -> StandardQP:
        bound = np.where(self.costs > 0, np.inf, 0)
        return StandardQP(
            self.gram,
            self.y,
            p=-1,
            lower=-bound,
            upper=bound,
            ridge=reciprocal(self.costs),
            equalities=Groups.one(self.y),
        )

    def primal_value(self, candidate: Candidate) -> Any:
        return (candidate.norm2 + self.costs @ (1 - self.y * candidate.f) ** 2) / 2
