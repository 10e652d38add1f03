"""SVM+: learning with privileged information."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array, Matrix, dense
from svmref._runtime.lazy import cp
from svmref.equalities import Linked
from svmref.errors import InputError
from svmref.formulations.base import Bias, Candidate, Formulation, hinge
from svmref.formulations.model import Model
from svmref.kernels import Kernel, Linear, as_kernel
from svmref.machine import Machine
from svmref.qp import DualPoint, StandardQP


@dataclass(frozen=True, eq=False, repr=False)
class Privileged(Formulation):
    r"""SVM+, whose slacks are a function of training-only features (Vapnik and Vashist, 2009).

    ``X_star`` holds those features, and :math:`\varphi^*` is the map of ``kernel_star``.

    .. math:: \min_{w,b,w^*,b^*}\ \tfrac12\|w\|^2 + \tfrac\gamma2\|w^*\|^2 + C \sum_i \xi_i
        \quad\text{s.t.}\quad y_i f(x_i) \ge 1 - \xi_i\ [\alpha_i], \qquad
        \xi_i = w^{*\top}\varphi_i^* + b^* \ge 0\ [\beta_i]

    .. math:: \max_{\alpha,\beta \ge 0}\ \sum_i \alpha_i
        - \tfrac12\Big\|\sum_i \alpha_i y_i \varphi_i\Big\|^2
        - \frac1{2\gamma}\Big\|\sum_i h_i \varphi_i^*\Big\|^2 \quad\text{s.t.}\quad
        \sum_i \alpha_i y_i = 0\ [b], \qquad \sum_i h_i = 0\ [b^*]

    Here :math:`h = \alpha + \beta - C`. A solution's ``alpha`` has the rows :math:`\alpha` and
    :math:`\beta`.
    """

    y: Array
    X_star: Matrix
    C: float = 1.0
    gamma: float = 1.0
    kernel_star: Kernel = field(default=Linear(), kw_only=True)

    has_sparse_dual = False  # a row with α = β = 0 still has h = −C

    def _check(self) -> None:
        self._set(y=checks.vector(self.y, self.n, "y"), X_star=checks.matrix(self.X_star, "X_star"))
        self._set(C=checks.positive(self.C, "C"), gamma=checks.positive(self.gamma, "gamma"))
        self._set(kernel_star=as_kernel(self.kernel_star))
        checks.signs(self.y)
        square = self.kernel_star.is_precomputed
        shape = (self.n, self.n if square else self.X_star.shape[1])
        if self.X_star.shape != shape:
            raise InputError(f"X_star must have shape {shape}, not {self.X_star.shape}.")
        width = sum(
            X.shape[1] if type(kernel) is Linear else self.n
            for X, kernel in [(self.X, self.kernel), (self.X_star, self.kernel_star)]
        )
        checks.require_memory(
            320.0 * self.n * width, f"SVM+ on {self.n:,} rows", "Use fewer rows, or SVC."
        )

    @cached_property
    def phi(self) -> Matrix:
        return self.gram.features()

    @cached_property
    def phi_star(self) -> Array:
        """The privileged feature vectors, centred: b* is free, so that changes nothing else."""
        phi = dense(self.make_gram(self.kernel_star, self.X_star).features(centred=True))
        return np.asarray((phi - phi[0]) - (phi - phi[0]).mean(axis=0))

    def primal(self) -> Model:
        phi, phi_star, y = self.phi, self.phi_star, self.y
        w, b = cp.Variable(phi.shape[1], name="w"), cp.Variable(name="b")
        w_star, b_star = cp.Variable(phi_star.shape[1], name="w_star"), cp.Variable(name="b_star")
        xi = phi_star @ w_star + b_star

        size = cp.sum_squares(w) + self.gamma * cp.sum_squares(w_star)
        constraints = {"margin": cp.multiply(y, phi @ w + b) >= 1 - xi, "slack": xi >= 0}
        return Model.of(cp.Minimize(size / 2 + self.C * cp.sum(xi)), constraints)

    def dual(self) -> Model:
        phi, phi_star, y = self.phi, self.phi_star, self.y
        alpha, beta = cp.Variable(self.n, name="alpha"), cp.Variable(self.n, name="beta")
        w, h = phi.T @ cp.multiply(y, alpha), alpha + beta - self.C

        value = (
            cp.sum(alpha) - (cp.sum_squares(w) + cp.sum_squares(phi_star.T @ h) / self.gamma) / 2
        )
        constraints = {
            "lower": alpha >= 0,
            "lower_beta": beta >= 0,
            "balance": y @ alpha == 0,
            "balance_star": cp.sum(h) == 0,
        }
        return Model.of(cp.Maximize(value), constraints)

    def standard_form(self) -> StandardQP:
        # The terms are α and β − C. Their feature vectors sum to (w, √γ·w*).
        n, plain = self.n, self.y[:, None] * dense(self.phi)
        star = self.phi_star / np.sqrt(self.gamma)
        return StandardQP(
            self.make_gram(Linear(), np.block([[plain, star], [np.zeros_like(plain), star]])),
            np.ones(2 * n),
            p=np.repeat([-1, 0], n),
            lower=np.repeat([0, -self.C], n),
            equalities=Linked(np.array([np.pad(self.y, (0, n)), np.ones(2 * n)]), np.zeros(2)),
        )

    def primal_value(self, candidate: Candidate) -> Any:
        """The candidate's norm is ‖w‖² + γ‖w*‖², and its second column of scores is w*·φ*."""
        scores, slope = candidate.scores.T
        b_star = (hinge(1 - self.y * (scores + candidate.b[0])) - slope).max()  # the least feasible
        return candidate.norm2 / 2 + self.C * (slope + b_star).sum()

    def pack(self, alpha: Any) -> Array:
        both = checks.matrix(alpha, "alpha")
        if both.shape != (2, self.n):
            raise InputError(f"alpha must have shape {(2, self.n)}, for α and β, not {both.shape}.")
        return np.concatenate([both[0], both[1] - self.C])

    def unpack(self, a: Array) -> Array:
        return np.array([a[: self.n], a[self.n :] + self.C])

    def read(self, model: Model) -> Any:
        if "alpha" in model.variables:
            return np.array([model.variables[name].value for name in ("alpha", "beta")])
        return np.array([model.constraints[name].dual_value for name in ("margin", "slack")])

    def variables_at(self, point: DualPoint, b: Array) -> dict[str, Any]:
        assert point.w is not None
        alpha, beta = self.unpack(point.a)
        w, w_star = np.split(point.w, [self.phi.shape[1]])
        w_star = w_star / np.sqrt(self.gamma)
        return {"alpha": alpha, "beta": beta, "w": w, "b": b, "w_star": w_star}

    def candidate_at(self, point: DualPoint, b: Array) -> Candidate:
        margins, slope = point.scores.reshape(2, self.n)
        return Candidate(point.norm2, np.column_stack([self.y * (margins - slope), slope]), b)

    def candidate_of(self, w: Array, b: Array, near: DualPoint | None = None) -> Candidate:
        raise InputError("w and b do not determine the slacks of SVM+. Pass alpha instead.")

    def bias_at(self, point: DualPoint) -> Bias:
        """Take the b that allows the least b*. Each class bounds b* − b or b* + b from below."""
        shortfall, slope = 1 - point.scores[: self.n], point.scores[self.n :]
        plus, minus = shortfall[self.y > 0].max(), shortfall[self.y < 0].max()
        b_star = max((plus + minus) / 2, -slope.min())
        return Bias(*np.array([[(plus - minus) / 2], [plus - b_star], [b_star - minus]]))

    def support_at(self, point: DualPoint) -> Array:
        return np.flatnonzero(point.a[: self.n])

    def machine_at(self, point: DualPoint, b: Array) -> Machine:
        coef = (self.y * point.a[: self.n])[:, None]
        assert point.w is not None
        w = point.w[: self.X.shape[1]] if self.gram.is_linear else None
        return super().machine_at(replace(point, coef=coef, w=w), b)

    def on_rows(self, rows: Array) -> Self:
        X, X_star = self.kernel.restrict(self.X, rows), self.kernel_star.restrict(self.X_star, rows)
        return self._replace(X=X, y=self.y[rows], X_star=X_star)
