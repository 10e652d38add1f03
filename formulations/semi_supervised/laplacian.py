"""The Laplacian SVM, which asks f to vary little between neighbouring rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from svmref import checks
from svmref._runtime.arrays import Array, Matrix
from svmref._runtime.lazy import cp
from svmref.equalities import Groups
from svmref.errors import InputError
from svmref.formulations.base import Candidate, Formulation, hinge
from svmref.formulations.model import Model
from svmref.formulations.semi_supervised.base import SemiSupervised
from svmref.kernels import Precomputed
from svmref.kernels.gram import Gram
from svmref.machine import Machine
from svmref.qp import DualPoint, StandardQP

#: Each power multiplies the condition number of the graph again, and float64 runs out.
MAX_POWER = 8


@dataclass(frozen=True, eq=False, repr=False)
class Laplacian(SemiSupervised, Formulation):
    r"""The Laplacian SVM (Belkin, Niyogi and Sindhwani, 2006). It is convex, and seeks no labels.

    Of the :math:`n` rows, :math:`l` are labelled. :math:`W` joins each row to its ``n_neighbors``
    nearest, and :math:`\Lambda = \operatorname{diag}(W1) - W`, so that :math:`f^\top\Lambda f` is
    the sum of :math:`(f_i - f_j)^2` over the edges. With :math:`f = \Phi w + b`:

    .. math:: \min_{w,b,\xi}\ \frac Cl\sum_L \xi_i + \gamma_A\|w\|^2
        + \frac{\gamma_I}{n^2} f^\top\Lambda f \quad\text{s.t.}\quad
        y_i f_i \ge 1 - \xi_i\ [\alpha_i], \qquad \xi_i \ge 0

    .. math:: \max_\alpha\ \sum_L \alpha_i - \tfrac12 v^\top G^{-1} v \quad\text{s.t.}\quad
        0 \le \alpha_i \le C/l, \qquad \sum_L \alpha_i y_i = 0\ [b]

    where :math:`v = \sum_L \alpha_i y_i \varphi_i` and
    :math:`G = 2\gamma_A I + (2\gamma_I/n^2)\,\Phi^\top\Lambda\Phi`. So it is an ordinary SVM on the
    labelled rows with the kernel :math:`K(2\gamma_A I + (2\gamma_I/n^2)\,\Lambda K)^{-1}`.

    The paper has :math:`C = 1`. ``power`` replaces :math:`\Lambda` by that power of it, which
    discourages an :math:`f` that is flat but for a spike at each label.

    The default penalties are our choice, and no scaling of the kernel changes the :math:`f` that
    they give. Labels are scarce, so they are trusted: at :math:`\gamma_I = n^2/20l\bar d`, with
    :math:`\bar d` the mean of :math:`\Lambda`'s diagonal, a tenth of a multiplier's range pulls a
    row one margin from its neighbours. The graph leads and the norm is a ridge: :math:`\gamma_A`
    is a hundredth of the mean eigenvalue of that :math:`(\gamma_I/n^2)\Lambda K`.
    """

    gamma_A: float | None = None
    gamma_I: float | None = None
    n_neighbors: int = 5
    power: int = 1
    C: float = 1.0

    has_sparse_dual = False  # leaving out a row would change the graph

    def _check(self) -> None:
        self._set(C=checks.positive(self.C, "C"))
        if self.gamma_A is not None:
            checks.positive(self.gamma_A, "gamma_A")
        if self.gamma_I is not None:
            checks.positive(self.gamma_I, "gamma_I", or_zero=True)
        checks.integer(self.n_neighbors, "n_neighbors")
        if checks.integer(self.power, "power") > MAX_POWER:
            raise InputError(f"power must be at most {MAX_POWER}, not {self.power}.")

    @property
    def bound(self) -> float:
        """C/l."""
        return self.C / self.n

    @cached_property
    def laplacian(self) -> Matrix:
        """Λ to the ``power``."""
        W = self.graph(self.n_neighbors)
        return sparse.linalg.matrix_power(sparse.diags_array(W.sum(axis=1)) - W, self.power)

    @cached_property
    def penalties(self) -> tuple[float, float]:
        """γ_A and γ_I/n²."""
        K, degrees = self.whole_matrix(), self.laplacian.diagonal()
        intrinsic = 1 / (20 * self.n * degrees.mean())
        # If every row equals its neighbours, the trace is only rounding.
        roughness = max((self.laplacian * K).sum() / len(K), 1e-8 * np.ptp(K)) or 1.0
        ambient = self.gamma_A or intrinsic * roughness / 100
        return ambient, intrinsic if self.gamma_I is None else self.gamma_I / len(K) ** 2

    @cached_property
    def phi(self) -> Matrix:
        """Φ, with no more columns than rows."""
        return self.make_gram(Precomputed(), self.whole_matrix()).features(centred=True)

    def primal(self) -> Model:
        phi, y, (ambient, intrinsic) = self.phi, self.y, self.penalties
        w, b = cp.Variable(phi.shape[1], name="w"), cp.Variable(name="b")
        f, xi = cp.Variable(len(phi), name="f"), cp.Variable(self.n, name="xi")
        W, g = self.graph(self.n_neighbors), f
        degree = W.sum(axis=1)
        for _ in range(self.power // 2):
            g = cp.multiply(degree, g) - W @ g
        i, j = sparse.triu(W).nonzero()

        smoothness = cp.sum_squares(g[i] - g[j] if self.power % 2 else g)
        value = self.bound * cp.sum(xi) + ambient * cp.sum_squares(w) + intrinsic * smoothness
        constraints = {
            "values": f == phi @ w + b,
            "margin": cp.multiply(y, f[: self.n]) >= 1 - xi,
            "slack": xi >= 0,
        }
        return Model.of(cp.Minimize(value), constraints)

    def dual(self) -> Model:
        phi, y, (ambient, intrinsic) = self.phi, self.y, self.penalties
        G = 2 * ambient * np.eye(phi.shape[1]) + 2 * intrinsic * phi.T @ (self.laplacian @ phi)
        root = linalg.solve_triangular(linalg.cholesky(G, lower=True), phi[: self.n].T, lower=True)
        alpha = cp.Variable(self.n, name="alpha")

        value = cp.sum(alpha) - cp.sum_squares(root @ cp.multiply(y, alpha)) / 2
        constraints = {"lower": alpha >= 0, "upper": alpha <= self.bound, "balance": y @ alpha == 0}
        return Model.of(cp.Maximize(value), constraints)

    @cached_property
    def _deformed(self) -> tuple[Array, Array]:
        """The map A from y·α to the coefficients of all the rows, and the labelled rows of KA."""
        K, (ambient, intrinsic) = self.whole_matrix(), self.penalties
        self.require_psd("the Laplacian SVM")
        system = 2 * intrinsic * (self.laplacian @ K)
        system.flat[:: len(K) + 1] += 2 * ambient
        A = np.linalg.solve(system, np.eye(len(K), self.n))
        return A, K[: self.n] @ A

    @cached_property
    def gram(self) -> Gram:
        deformed = self._deformed[1]
        return self.make_gram(Precomputed(), (deformed + deformed.T) / 2)

    @property
    def is_on_own_kernel(self) -> bool:
        return False

    def standard_form(self) -> StandardQP:
        return StandardQP(self.gram, self.y, p=-1, upper=self.bound, equalities=Groups.one(self.y))

    def primal_value(self, candidate: Candidate) -> Any:
        """The candidate's norm is the deformed kernel's: ‖w‖² there is wᵀGw."""
        return candidate.norm2 / 2 + self.C * hinge(1 - self.y * candidate.f).mean()

    def candidate_of(self, w: Array, b: Array, near: DualPoint | None = None) -> Candidate:
        scores, (ambient, intrinsic) = np.asarray(self.rows @ w), self.penalties
        norm2 = 2 * ambient * np.vdot(w, w) + 2 * intrinsic * np.vdot(
            scores, self.laplacian @ scores
        )
        return Candidate(norm2, scores[: self.n], b)

    def machine_at(self, point: DualPoint, b: Array) -> Machine:
        return self.machine_of(self._deformed[0] @ point.coef, b)

    def centred(self) -> tuple[Self, None]:
        """The deformed kernel is built from centred rows already."""
        return self, None
