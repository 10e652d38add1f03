"""Support vector data description, and the minimum enclosing ball."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from svmref import checks
from svmref._runtime.arrays import EPS, Array, Matrix, shifted, squared_norms
from svmref._runtime.lazy import cp
from svmref.equalities import Groups
from svmref.errors import InputError
from svmref.formulations.base import (
    Bias,
    Candidate,
    Formulation,
    hinge,
    positive_or_infinite,
    row_costs,
)
from svmref.formulations.model import Model
from svmref.machine import Machine
from svmref.qp import DualPoint, StandardQP


@dataclass(frozen=True, eq=False, kw_only=True)
class Ball(Machine):
    """f(x) = R² − ‖φ(x) − c‖², where ``b`` is R² and, for the linear kernel, ``w`` is c."""

    core: Machine  #: c·φ(x), with x and c measured from ``origin``
    norm2: float  #: ‖c‖², likewise
    origin: Array | None
    diagonal: Array  #: K(x, x) of the training rows, if the kernel is precomputed

    def squared_distances(self, X: Matrix, diagonal: Any = None) -> Array:
        """Return ‖φ(x) − c‖² for checked rows. A precomputed kernel needs their K(x, x)."""
        X = X if self.origin is None else shifted(X, self.origin)
        if diagonal is not None:
            diagonal = checks.vector(diagonal, X.shape[0], "diagonal")
        elif self.w is not None:
            diagonal = squared_norms(X)
        elif not self.kernel.is_precomputed:
            diagonal = self.kernel.diagonal(X) if X.shape[0] else np.zeros(0)
        elif X.shape[0] == X.shape[1] and np.array_equal(X.diagonal(), self.diagonal):
            diagonal = self.diagonal  # this is the training matrix
        else:
            raise InputError(
                "The distance to the centre needs K(x, x), which a precomputed matrix of new rows "
                "lacks. Pass it as `diagonal` to SVDD's methods, or give the kernel as a callable."
            )
        return hinge(diagonal - 2 * self.core.values(X)[:, 0] + self.norm2)

    def values(self, X: Matrix) -> Array:
        return np.asarray(self.b - self.squared_distances(X)[:, None])


@dataclass(frozen=True, eq=False, repr=False)
class EnclosingBall(Formulation):
    r"""The smallest ball around most rows: SVDD (Tax and Duin, 2004).

    .. math:: \min_{c,R^2,\xi}\ R^2 + \sum_i C_i \xi_i \quad\text{s.t.}\quad
        \|\varphi_i - c\|^2 \le R^2 + \xi_i\ [\alpha_i], \qquad \xi_i \ge 0

    .. math:: \max_\alpha\ \sum_i \alpha_i K_{ii} - \Big\|\sum_i \alpha_i \varphi_i\Big\|^2
        \quad\text{s.t.}\quad 0 \le \alpha_i \le C_i, \qquad \sum_i \alpha_i = 1\ [R^2]

    The variable is :math:`R^2`, since in :math:`R` the problem is not convex. The primal model
    substitutes :math:`t = R^2 - \|c\|^2`, which makes it a QP. At the optimum
    :math:`c = \sum_i \alpha_i \varphi_i`, and at most :math:`1/C` rows are outside. Any
    :math:`C \ge 1`, such as the default ``inf``, gives the **minimum enclosing ball**.

    A solution's ``b`` is :math:`R^2`, its ``w`` is :math:`c`, and its decision function is
    :math:`R^2 - \|\varphi(x) - c\|^2`.

    >>> model = EnclosingBall([[3, 3], [4, 3], [1, 1]]).primal()
    >>> round(float(model.problem.solve(solver="CLARABEL")), 6)
    3.25
    """

    C: float = np.inf
    sample_weight: Array | None = None

    row_fields = ("sample_weight",)
    #: Where :meth:`centred` has moved the origin to.
    origin: ClassVar[Array | None] = None

    def _check(self) -> None:
        self._set(C=positive_or_infinite(self.C, "C"))
        if self.costs.sum() < 1 - 4 * EPS:
            raise InputError(
                f"C={self.C:g} is infeasible: the multipliers must sum to 1, so C must be at "
                f"least 1/n = {1 / row_costs(1.0, self.sample_weight, self.n).sum():.6g}."
            )

    @cached_property
    def costs(self) -> Array:
        """C_i. As Σα = 1, all values above 1 state the same problem, so 2 stands for the rest."""
        return np.asarray(np.minimum(row_costs(self.C, self.sample_weight, self.n), 2))

    @property
    def has_sparse_dual(self) -> bool:  # type: ignore[override]
        return bool(self.costs.min() >= 1)  # else a few rows could not sum to 1

    def primal(self) -> Model:
        phi = self.phi
        c, t = cp.Variable(phi.shape[1], name="c"), cp.Variable(name="t")
        xi = cp.Variable(self.n, name="xi")

        constraints = {"margin": squared_norms(phi) - 2 * phi @ c <= t + xi, "slack": xi >= 0}
        return Model.of(cp.Minimize(cp.sum_squares(c) + t + self.costs @ xi), constraints)

    def dual(self) -> Model:
        phi = self.phi
        alpha = cp.Variable(self.n, name="alpha")

        value = squared_norms(phi) @ alpha - cp.sum_squares(phi.T @ alpha)
        constraints = {
            "lower": alpha >= 0,
            "upper": alpha <= self.costs,
            "total": cp.sum(alpha) == 1,
        }
        return Model.of(cp.Maximize(value), constraints)

    def standard_form(self) -> StandardQP:
        # Half the dual, so that Q = K. Violations are measured against a guess at R²: a typical
        # row's squared length, or the square of how far one row can pull the centre.
        ones, sizes = np.ones(self.n), np.abs(self.gram.diagonal)
        unit = max(np.median(sizes), (np.minimum(self.costs, 0.5) ** 2 * sizes).max())
        return StandardQP(
            self.gram,
            ones,
            p=-self.gram.diagonal / 2,
            upper=self.costs,
            equalities=Groups.one(ones, 1),
            violation_scale=2 / float(unit or 1.0),
        )

    def dual_value(self, point: DualPoint) -> float:
        return -2 * point.objective

    def primal_value(self, candidate: Candidate) -> Any:
        distance2 = self.gram.diagonal - 2 * candidate.scores[:, 0] + candidate.norm2
        return candidate.b[0] + self.costs @ hinge(distance2 - candidate.b[0])

    def bias_at(self, point: DualPoint) -> Bias:
        """R² = t + ‖c‖², and t is twice the multiplier of the halved dual."""
        return Bias(*(2 * half + point.norm2 for half in point.multipliers[:3]))

    def variables_at(self, point: DualPoint, b: Array) -> dict[str, Any]:
        values = super().variables_at(point, b)
        return values | {"c": values["w"]}

    def centred(self) -> tuple[Self, None]:
        """Moving the origin moves c and not R², so the moved problem maps its own answers back."""
        working, origin = super().centred()
        if origin is not None:
            working._set(origin=origin)
        return working, None

    def candidate_of(self, w: Array, b: Array, near: DualPoint | None = None) -> Candidate:
        return super().candidate_of(w - (0 if self.origin is None else self.origin[:, None]), b)

    def machine_at(self, point: DualPoint, b: Array) -> Ball:
        core, origin = super().machine_at(point, np.zeros(1)), self.origin
        parts = {item.name: getattr(core, item.name) for item in fields(core)}
        parts["b"] = b
        if origin is not None:
            parts["w"] = parts["w"] + origin[:, None]
        given = self.X.diagonal() if self.kernel.is_precomputed else np.zeros(0)
        return Ball(**parts, core=core, norm2=point.norm2, origin=origin, diagonal=given.copy())
