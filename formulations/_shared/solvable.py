"""What the solvers and the certificate ask of a formulation: how to read a dual point.

Every default suits a binary classifier with one multiplier per row, so most methods override none.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array, Matrix, centre_of, shifted
from svmref.errors import InputError
from svmref.formulations._shared.problem import Problem, borrowed
from svmref.formulations.model import Model
from svmref.kernels import Kernel, Linear
from svmref.kernels.gram import Gram
from svmref.machine import Machine
from svmref.qp import DualPoint, StandardQP


class Candidate(NamedTuple):
    """A primal point, reduced to what an objective needs."""

    norm2: Any  #: ‖w‖², summed over the outputs
    scores: Array  #: w·φ(x_i), shape (n, outputs)
    b: Array  #: shape (outputs,)

    @property
    def f(self) -> Array:
        """The decision values: shape (n,) for one output, else (n, outputs)."""
        f = self.scores + self.b
        return np.asarray(f[:, 0] if f.shape[1] == 1 else f)

    def scaled(self, t: float) -> Candidate:
        """Return t·(w, b)."""
        return Candidate(t * t * self.norm2, t * self.scores, t * self.b)


class Bias(NamedTuple):
    """The bias of each output, and the range over which it stays optimal."""

    value: Array
    low: Array
    high: Array
    remainder: Array | float = 0.0  #: what ``value`` has lost in being rounded to float64


@dataclass(frozen=True, eq=False, repr=False)
class Solvable(Problem, ABC):
    """Rows, a kernel and a standard QP, with the way from that QP's answer back to the method's."""

    X: Matrix
    kernel: Kernel = field(default=Linear(), kw_only=True)

    #: Whether leaving a row out is the same as holding its multipliers at zero.
    has_sparse_dual: ClassVar[bool] = True
    #: Whether w lies in the kernel's feature space. If not, it weighs the columns of K.
    uses_kernel_trick: ClassVar[bool] = True

    @abstractmethod
    def standard_form(self) -> StandardQP:
        """Return the dual as the standard QP."""

    @property
    def n(self) -> int:
        """The number of rows."""
        return int(self.X.shape[0])

    @property
    def has_free_bias(self) -> bool:
        """Whether moving the origin of feature space changes nothing but b."""
        return getattr(self, "bias", "free") == "free"

    @cached_property
    def gram(self) -> Gram:
        return self.make_gram(self.kernel, self.X)

    @cached_property
    def qp(self) -> StandardQP:
        return self.standard_form()

    @cached_property
    def phi(self) -> Matrix:
        """The feature vectors as rows: X itself for the linear kernel, else a factor of K."""
        return self.gram.features(centred=self.has_free_bias)

    @property
    def has_standard_form(self) -> bool:
        """Whether the dual can be written as the standard QP."""
        return True

    @property
    def is_on_own_kernel(self) -> bool:
        """Whether the standard QP's matrix is K(X, X), so that its w is the method's."""
        return self.qp.gram is self.gram and self.gram.n == self.n

    @property
    def features(self) -> Matrix:
        """The rows that the weights multiply in the CVXPY models."""
        return self.phi

    @property
    def qp_rows(self) -> Array | None:
        """The row of the data behind each row of the standard QP, if each has one of its own."""
        return np.arange(self.n) if self.qp.gram.n == self.n else None

    @property
    def curvature(self) -> float:
        """The least curvature of the primal in w, which turns a gap into a bound on w's error."""
        return 1.0

    def feature_norms(self, X: Matrix | None = None) -> Array:
        """Return ‖φ(x)‖ for checked rows, by default the training rows."""
        if X is not None and self.kernel.is_precomputed:
            raise InputError("A precomputed kernel has no K(x, x) for new rows. Leave X out.")
        return np.asarray(
            np.abs(self.gram.diagonal if X is None else self.kernel.diagonal(X)) ** 0.5
        )

    def is_convex(self, most: int | None = None) -> bool:
        """Apply the Mercer check that this problem needs, on at ``most`` so many rows."""
        return self.qp.gram.is_psd(centred=self.has_free_bias, most=most)

    def pack(self, alpha: Any) -> Array:
        """Return the standard QP's variables for multipliers in the paper's shape."""
        return checks.vector(alpha, self.n, "alpha")

    def unpack(self, a: Array) -> Any:
        """The inverse of :meth:`pack`."""
        return a

    def read(self, model: Model) -> Any:
        """Return the multipliers of a solved primal or dual model, in the paper's shape."""
        if "alpha" in model.variables:
            return model.variables["alpha"].value
        return model.constraints["margin"].dual_value

    def variables_at(self, point: DualPoint, b: Array) -> dict[str, Any]:
        """Return the values that the two models' variables, by name, have at an answer.

        A model is checked there, with any other variables, such as slacks, at their best.
        """
        values = {"alpha": self.unpack(point.a)}
        if self.is_on_own_kernel:
            w = self.phi.T @ point.coef if point.w is None else point.w
            # The factor of K may have its origin elsewhere.
            values |= {"w": w.T, "b": b + (point.scores - self.phi @ w).mean(axis=0)}
        return values

    def dual_value(self, point: DualPoint) -> float:
        """Return the dual objective at a feasible point: a lower bound on the optimum."""
        return -point.objective

    def bias_at(self, point: DualPoint) -> Bias:
        """Return the bias that goes with a dual point."""
        if self.has_free_bias:
            return Bias(*point.multipliers[:3])
        return Bias(*[point.penalized_bias] * 3)

    def candidate_at(self, point: DualPoint, b: Array) -> Candidate:
        """Return the primal point that has a dual point's w, and the given bias."""
        return Candidate(point.norm2, point.scores, b)

    def candidate_of(self, w: Array, b: Array, near: DualPoint | None = None) -> Candidate:
        """Return the primal point for explicit weights, shape (features, outputs).

        A variable that w and b leave open may be taken from the dual point ``near``.
        """
        return Candidate(np.vdot(w, w), np.asarray(self.X @ w), b)

    def rounding_at(self, point: DualPoint) -> float:
        """Return an estimate of the float64 error in one decision value."""
        return point.rounding

    def margin_at(self, point: DualPoint) -> float | None:
        """Return the distance from the boundary to the margin, if this is a binary classifier."""
        qp = point.qp
        is_binary = qp.outputs == 1 and self.is_on_own_kernel
        is_binary = is_binary and ((qp.p == -1) & (np.abs(qp.directions[:, 0]) == 1)).all()
        return per_length(1, point) if is_binary else None

    def support_at(self, point: DualPoint) -> Array:
        """Return the rows that are support vectors."""
        return np.flatnonzero(point.coef.any(axis=1))

    def machine_at(self, point: DualPoint, b: Array) -> Machine:
        """Return the trained function."""
        support = self.support_at(point)
        vectors = self.kernel.vectors(self.X, support) if point.w is None else None
        coef = point.coef[support]
        return Machine(
            self.kernel,
            self.X.shape[1],
            support,
            vectors,
            coef,
            b,
            point.w,
            compiled=self.gram.is_compiled,
        )

    def with_gram(self, gram: Gram) -> Self:
        """Return this problem with a Gram matrix of its rows that is already made."""
        other = self._without_caches()
        other._set(gram=gram)
        return other

    def centred(self) -> tuple[Self, Array | None]:
        """Return an equivalent problem with the origin amid the rows, and where that origin is.

        Far from the origin, inner products cancel most of their digits. For the linear kernel with
        a free bias the move changes only b. Any other problem comes back as it is, with ``None``.
        """
        if type(self.kernel) is not Linear or not self.has_free_bias:
            return self, None
        centre = centre_of(self.X)
        if not centre.any():
            return self, None
        return self._replace(X=borrowed(shifted(self.X, centre))), centre


def per_length(value: float, point: DualPoint) -> float:
    """Return value / ‖w‖: a decision value as a distance in feature space."""
    return float(value / point.norm2**0.5) if point.norm2 > 0 else np.inf
