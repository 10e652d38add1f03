"""What the twin SVMs share: two planes, each fitted to one class and pushed from other rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from svmref import checks
from svmref._runtime.arrays import EPS, Array, Matrix, dense, squared_norms
from svmref._runtime.threads import threaded_blas
from svmref.errors import InputError
from svmref.formulations.base import Bias, Candidate, Formulation
from svmref.formulations.model import Model
from svmref.kernels import Linear
from svmref.machine import Machine
from svmref.qp import DualPoint, StandardQP


class TwoPlanes(Formulation):
    """Planes u_j = (w_j; b_j), of which the first passes near y = +1 and the second near y = −1.

    With a kernel, each row x is replaced by K(x, X). That is a linear model on kernel columns and
    not the kernel trick, so it is convex for any kernel.
    ``alpha`` is a pair: for each plane, a multiplier for every row that is not of its own class.
    """

    y: Array
    delta: float

    has_sparse_dual = uses_kernel_trick = False

    def _check(self) -> None:
        self._set(y=checks.vector(self.y, self.n, "y"))
        for name in (
            name for name in ("C1", "C2", "C3", "C4", "epsilon", "delta") if hasattr(self, name)
        ):
            # On kernel columns HᵀH is always singular, so δ = 0 has no dual.
            or_zero = name == "delta" and type(self.kernel) is Linear
            self._set(**{name: checks.positive(getattr(self, name), name, or_zero=or_zero)})
        self._check_labels()

    def _check_labels(self) -> None:
        checks.signs(self.y)

    @property
    def pushed(self) -> tuple[Array, Array]:
        """For each plane, the rows that are not of its own class."""
        return np.flatnonzero(self.y != 1), np.flatnonzero(self.y != -1)

    @property
    def features(self) -> Array:
        return self.design

    @property
    def qp_rows(self) -> Array | None:
        return np.concatenate(self.pushed) if self.y.all() else None

    @property
    def curvature(self) -> float:
        return self.delta

    def feature_norms(self, X: Matrix | None = None) -> Array:
        X = self.X if X is None else X
        explicit = self.gram.is_linear or self.kernel.is_precomputed
        return np.sqrt(squared_norms(X if explicit else self.kernel(X, self.X)))

    @property
    def has_free_bias(self) -> bool:
        return False  # δ penalises b along with w

    @cached_property
    def design(self) -> Array:
        """The rows [x 1], or [K(x, X) 1]."""
        d = self.X.shape[1] if self.gram.is_linear else self.n
        checks.require_memory(
            8.0 * (4 * self.n * d + 4 * d**2),
            f"A twin SVM on {self.n:,} rows and {d:,} columns",
            "Use fewer rows or features, or SVC.",
        )
        columns = dense(self.X) if self.gram.is_linear else self.gram.matrix()
        return np.column_stack([columns, np.ones(self.n)])

    @cached_property
    def factors(self) -> tuple[Array, Array]:
        """For each plane, the triangle R with RᵀR = M = HᵀH + δI, where H holds its own class."""
        return self._factor(self.design[self.y > 0]), self._factor(self.design[self.y < 0])

    def _factor(self, H: Array) -> Array:
        delta, lengths = self.delta, np.sqrt(squared_norms(H.T))
        R = np.diag(np.full(H.shape[1], np.sqrt(delta))).T
        # QR never forms M, whose condition number is the square of R's.
        with threaded_blas():
            R = linalg.lapack.dtpqrt(0, min(32, len(R)), R, H, overwrite_a=True)[0]
        if (np.abs(R.diagonal()) <= 8 * EPS * lengths).any():
            raise InputError(
                f"delta={delta:g} is too small: a class does not span the feature space, so its "
                "plane is not determined. Raise delta or scale the features."
            )
        return np.asarray(R)

    def whitened(self, plane: int) -> Array:
        """Return L = N R⁻¹, where N holds the rows that a plane pushes. Then LLᵀ = N M⁻¹ Nᵀ."""
        N = self.design[self.pushed[plane]]
        with threaded_blas():
            L = linalg.lapack.dtrtrs(self.factors[plane], N.T, trans=True, overwrite_b=True)[0]
        return np.asarray(L.T)

    def _standard_form(self, **terms: Any) -> StandardQP:
        """Return the QP whose terms are the rows that push the first plane, then the second."""
        gram = self.make_gram(Linear(), np.vstack([self.whitened(0), self.whitened(1)]))
        directions = np.repeat([[-1, 0], [0, 1]], [len(rows) for rows in self.pushed], axis=0)
        return StandardQP(gram, directions, **terms)

    def _fit(self, candidate: Candidate) -> Any:
        """Return ½‖Hu₁‖² + ½‖Gu₂‖² + ½δ(‖u₁‖² + ‖u₂‖²)."""
        f1, f2 = candidate.f.T
        size = self.delta * (candidate.norm2 + candidate.b @ candidate.b)
        return ((f1[self.y > 0] ** 2).sum() + (f2[self.y < 0] ** 2).sum() + size) / 2

    def pack(self, alpha: Any) -> Array:
        if len(alpha) != 2:
            raise InputError("alpha must be a pair: one vector for each plane.")
        parts = enumerate(self.pushed)
        return np.concatenate([checks.vector(alpha[j], len(N), f"alpha[{j}]") for j, N in parts])

    def unpack(self, a: Array) -> tuple[Array, ...]:
        return tuple(np.split(a, [len(self.pushed[0])]))

    def read(self, model: Model) -> Any:
        if "alpha1" in model.variables:
            return model.variables["alpha1"].value, model.variables["alpha2"].value
        return model.constraints["margin1"].dual_value, model.constraints["margin2"].dual_value

    def support_at(self, point: DualPoint) -> Array:
        return np.unique(np.concatenate(self.pushed)[point.a != 0])

    def planes(self, point: DualPoint) -> Array:
        """Return u₁ and u₂ as columns."""
        assert point.w is not None
        parts = zip(self.factors, point.w.T, strict=True)
        return np.column_stack(
            [linalg.solve_triangular(R, w, check_finite=False) for R, w in parts]
        )

    def plane_norms(self, machine: Machine) -> Array:
        """Return ‖w_j‖ in feature space. It turns |f_j(x)| into the distance from plane j."""
        if machine.w is not None:
            return np.asarray(np.linalg.norm(machine.w, axis=0))
        squared = (machine.coef * (self.design[:, :-1] @ machine.coef)).sum(axis=0)
        return np.asarray(np.sqrt(np.abs(squared)))

    def bias_at(self, point: DualPoint) -> Bias:
        return Bias(*[self.planes(point)[-1]] * 3)

    def variables_at(self, point: DualPoint, b: Array) -> dict[str, Any]:
        (alpha1, alpha2), (u1, u2) = self.unpack(point.a), self.planes(point).T
        return {"alpha1": alpha1, "alpha2": alpha2, "u1": u1, "u2": u2}

    def candidate_at(self, point: DualPoint, b: Array) -> Candidate:
        return self.candidate_of(self.planes(point)[:-1], b)

    def candidate_of(self, w: Array, b: Array, near: DualPoint | None = None) -> Candidate:
        return Candidate(np.vdot(w, w), self.design[:, :-1] @ w, b)

    @cached_property
    def _column_sizes(self) -> Array:
        return np.asarray(np.maximum(self.design.max(axis=0), -self.design.min(axis=0)))

    def rounding_at(self, point: DualPoint) -> float:
        return max(
            point.rounding, EPS * float((self._column_sizes @ np.abs(self.planes(point))).max())
        )

    def machine_at(self, point: DualPoint, b: Array) -> Machine:
        w, d = self.planes(point)[:-1], self.X.shape[1]
        if self.gram.is_linear:
            return Machine(self.kernel, d, np.arange(0), None, np.zeros((0, 2)), b, w)
        vectors = None if self.kernel.is_precomputed else self.X.copy()
        return Machine(self.kernel, d, np.arange(self.n), vectors, w, b)


@dataclass(frozen=True, eq=False, repr=False)
class ThreeSides(TwoPlanes):
    """The arguments of two planes that hold the rows with y = 0 between them."""

    y: Array
    C1: float = 1.0
    C2: float = 1.0
    C3: float = 1.0
    C4: float = 1.0
    epsilon: float = 0.2
    delta: float = 2**-7

    def _check_labels(self) -> None:
        if self.epsilon >= 1:
            raise InputError(f"epsilon must be between 0 and 1, not {self.epsilon:g}.")
        if not {-1, 1} <= set(self.y) <= {-1, 0, 1}:
            raise InputError("y must hold both -1 and +1, and otherwise only 0, for the rest.")

    @property
    def demands(self) -> tuple[Array, Array, Array, Array]:
        """The margins r and the costs c of the rows that the first plane pushes, and the second."""
        first, second = (self.y[rows] == 0 for rows in self.pushed)
        r1, r2 = 1 - self.epsilon * first, 1 - self.epsilon * second
        return r1, np.where(first, self.C2, self.C1), r2, np.where(second, self.C4, self.C3)
