"""What the author of a method writes.

A built-in method states its problem three ways, none derived from another, so that their agreement
is evidence: ``primal()`` and ``dual()`` in CVXPY, and ``standard_form()`` with ``primal_value()``
in NumPy. They may use ``n``, the feature vectors ``phi`` and the kernel matrix ``gram``. A subclass
that gives only ``primal()`` has the rest derived.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array, read_only
from svmref.errors import InputError
from svmref.formulations._shared.problem import as_checked, is_checked
from svmref.formulations._shared.solvable import Bias, Candidate, Solvable
from svmref.formulations.model import Model, signed
from svmref.kernels import as_kernel
from svmref.qp import StandardQP

__all__ = [
    "Bias",
    "Candidate",
    "Formulation",
    "hinge",
    "positive_or_infinite",
    "reciprocal",
    "row_costs",
]


@dataclass(frozen=True, eq=False, repr=False)
class Formulation(Solvable):
    """A convex problem on the rows ``X``, with a ``kernel``."""

    #: The fields, besides X, that hold one entry per row.
    row_fields: ClassVar[tuple[str, ...]] = ("y",)

    def _check(self) -> None:
        """Check the method's own fields, and store their clean values with ``_set``."""

    @abstractmethod
    def primal(self) -> Model:
        """Return the primal as a CVXPY model."""

    def dual(self) -> Model:
        """Return the dual as a CVXPY model. It is a maximisation, with the primal's value."""
        return self._derived().dual()

    def standard_form(self) -> StandardQP:
        """Return the dual as the standard QP."""
        return self._derived().standard_form()

    def primal_value(self, candidate: Candidate) -> Any:
        """Return the primal objective at a candidate, with the best slacks."""
        return self._derived().primal_value(candidate)

    def changed(self, **changes: Any) -> Self:
        """Return the same method with other arguments, sharing kernel values where it can."""
        other = self._replace(**changes)
        return other if changes.keys() & {"X", "kernel"} else other.with_gram(self.gram)

    def on_rows(self, rows: Array) -> Self:
        """Return the same method on some of the rows."""
        values = {name: getattr(self, name) for name in self.row_fields}
        parts = {name: value[rows] for name, value in values.items() if value is not None}
        return self._replace(X=self.kernel.restrict(self.X, rows), **parts)

    def _derived(self) -> Formulation:
        """What a subclass leaves out is derived from its primal."""
        from svmref.formulations._shared.changed import ModelProblem

        return ModelProblem.of(self.primal())

    def __init_subclass__(cls) -> None:
        """Let each model know its formulation, so that a changed copy of it can still predict."""
        for name in vars(cls).keys() & {"primal", "dual"}:
            setattr(cls, name, signed(vars(cls)[name]))

    def __post_init__(self) -> None:
        X = self.X if is_checked(self.X) else as_checked(checks.matrix(self.X), copy=True)
        self._set(X=X, kernel=as_kernel(self.kernel))
        if self.kernel.is_precomputed and self.X.shape[1] != self.n:
            raise InputError(f"A precomputed kernel matrix must be square, not {self.X.shape}.")
        if (weight := getattr(self, "sample_weight", None)) is not None:
            self._set(sample_weight=checks.weights(weight, self.n))
        self._check()
        self._set(**self.__getstate__())  # also the arrays that `_check` has left as they came

    def __repr__(self) -> str:
        return self._describe(f"{self.n} rows × {self.X.shape[1]} features")


def hinge(shortfall: Array) -> Array:
    """(t)₊ = max(t, 0)."""
    return np.asarray(np.maximum(shortfall, 0))


def reciprocal(C: Array) -> Array:
    """1/C_i, or 0 for a row of zero weight, whose multiplier is held at zero."""
    return np.asarray(np.divide(1, C, out=np.zeros(len(C)), where=C > 0))


def row_costs(C: float, weight: Array | None, n: int) -> Array:
    """C_i: C times each row's weight."""
    return np.asarray(
        read_only(np.full(n, C) if weight is None else np.where(weight, C, 0) * weight)
    )


def positive_or_infinite(value: Any, name: str) -> float:
    """Return a number above zero, which may be ∞."""
    is_infinite = isinstance(value, float | np.floating) and value == np.inf
    return np.inf if is_infinite else checks.positive(value, name)
