"""What a kernel is, the kernels that a user supplies, and sums and products of kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array, Matrix, dense
from svmref.errors import InputError
from svmref.kernels.combined import CombinedRows
from svmref.kernels.prepared import DefinedRows, LinearRows, PreparedRows


class Kernel(ABC):
    """A function :math:`K(x, z)`."""

    #: Whether every Gram matrix is positive semidefinite. If not, each one is checked.
    always_psd = False
    #: Whether distinct points always give a positive definite matrix, and so can be separated.
    strictly_pd = False
    #: Whether the rows hold kernel values, with a column for each training row, and no features.
    is_precomputed = False

    #: Makes a NumPy number leave ``number * kernel`` to this class.
    __array_ufunc__ = None

    def __add__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Real):  # sum() starts from 0
            return Sum(self, Constant(other)) if other else self
        return Sum(self, as_kernel(other))

    def __mul__(self, other: Kernel | float) -> Kernel:
        return Scaled(other, self) if isinstance(other, Real) else Product(self, as_kernel(other))

    __radd__, __rmul__ = __add__, __mul__

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """Return the matrix of :math:`K(x_i, z_j)`. ``Z`` defaults to ``X``."""
        X = checks.matrix(X)
        Z = X if Z is None else checks.matrix(Z, "Z")
        if X.shape[1] != Z.shape[1]:
            raise InputError(f"X has {X.shape[1]} features, but Z has {Z.shape[1]}.")
        what = f"A kernel matrix of {X.shape[0]:,} × {Z.shape[0]:,}"
        checks.require_memory(16.0 * X.shape[0] * Z.shape[0], what, "Take fewer rows at a time.")
        return self.evaluate(X, Z)

    @abstractmethod
    def evaluate(self, X: Matrix, Z: Matrix) -> Array:
        """The definition, on checked rows."""

    def prepare(self, X: Matrix) -> PreparedRows:
        """Return rows on which the definition is evaluated a tile at a time."""
        return DefinedRows(self.evaluate, X)

    def times(self, X: Matrix, Z: Matrix, coef: Array) -> Array:
        """Return K(X, Z) @ coef in bounded memory, for ``coef`` of shape (rows of Z, outputs)."""
        return self.prepare(X).apply(self.prepare(Z), coef)

    def diagonal(self, X: Matrix) -> Array:
        """Return K(x, x) for each row."""
        return self.prepare(X).diagonal()

    def restrict(self, X: Matrix, rows: Array) -> Matrix:
        """Return the training input of a problem on ``rows`` alone."""
        return X[rows]

    def held_out(self, X: Matrix, rows: Array, trained_on: Array) -> Matrix:
        """Return the input that predicts ``rows`` from a fit on the rows ``trained_on``."""
        return X[rows]

    def vectors(self, X: Matrix, support: Array) -> Matrix:
        """Return what a machine must keep of its support vectors."""
        return X[support]


@dataclass(frozen=True)
class Precomputed(Kernel):
    """``X`` holds kernel values already: (n, n) to fit, (new rows, n) to predict."""

    is_precomputed = True

    def evaluate(self, X: Matrix, Z: Matrix) -> Array:
        return dense(X)

    def times(self, X: Matrix, Z: Matrix, coef: Array) -> Array:
        return np.asarray(X @ coef)

    def diagonal(self, X: Matrix) -> Array:
        return np.asarray(X.diagonal())

    def restrict(self, X: Matrix, rows: Array) -> Matrix:
        return X[np.ix_(rows, rows)]

    def held_out(self, X: Matrix, rows: Array, trained_on: Array) -> Matrix:
        return X[np.ix_(rows, trained_on)]

    def vectors(self, X: Matrix, support: Array) -> Matrix:
        return None


@dataclass(frozen=True)
class Custom(Kernel):
    """A user's ``function(X, Z)`` that returns the matrix. A bare callable is wrapped in this."""

    function: Callable[[Matrix, Matrix], Any]

    def evaluate(self, X: Matrix, Z: Matrix) -> Array:
        # Copies, since compiled functions such as scikit-learn's refuse read-only arrays.
        K = checks.numbers(dense(self.function(X.copy(), Z.copy())), "The kernel's result")
        if K.shape != (X.shape[0], Z.shape[0]):
            raise InputError(
                f"The kernel returned shape {K.shape} for {X.shape[0]} and {Z.shape[0]} rows. "
                "It must take two sets of rows and return their matrix."
            )
        return np.array(checks.matrix(K, "The kernel's result"))


@dataclass(frozen=True)
class Constant(Kernel):
    """:math:`K(x, z) = c`. ``kernel + c`` adds it."""

    c: float = 1.0

    always_psd = True

    def __post_init__(self) -> None:
        checks.positive(self.c, "A constant added to a kernel")

    def evaluate(self, X: Matrix, Z: Matrix) -> Array:
        return np.full((X.shape[0], Z.shape[0]), float(self.c))

    def prepare(self, X: Matrix) -> PreparedRows:
        return LinearRows(np.full((X.shape[0], 1), float(self.c) ** 0.5))


class Combination(Kernel):
    """What ``+`` and ``*`` make of kernels. It is a Mercer kernel if all its parts are.

    >>> from svmref import RBF, Linear
    >>> 0.5 * RBF() + Linear()
    0.5 * RBF(gamma=1.0) + Linear()
    """

    @property
    @abstractmethod
    def parts(self) -> tuple[Kernel, ...]:
        """The kernels that are combined."""

    def __post_init__(self) -> None:
        if any(part.is_precomputed for part in self.parts):
            raise InputError("A precomputed kernel cannot be combined. Combine the matrices.")

    @property
    def always_psd(self) -> bool:  # type: ignore[override]
        return all(part.always_psd for part in self.parts)

    @property
    def strictly_pd(self) -> bool:  # type: ignore[override]
        return all(part.strictly_pd for part in self.parts)

    @abstractmethod
    def combine(self, rows: list[PreparedRows]) -> PreparedRows:
        """Return the rows for this kernel, given those for its parts."""

    def prepare(self, X: Matrix) -> PreparedRows:
        return self.combine([part.prepare(X) for part in self.parts])


def _factor(kernel: Kernel) -> str:
    return f"({kernel!r})" if isinstance(kernel, Sum) else repr(kernel)


@dataclass(frozen=True, repr=False)
class Scaled(Combination):
    """``weight * kernel``."""

    weight: float
    kernel: Kernel

    def __post_init__(self) -> None:
        checks.positive(self.weight, "A kernel's weight")
        super().__post_init__()

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return (self.kernel,)

    def evaluate(self, X: Matrix, Z: Matrix) -> Array:
        return float(self.weight) * self.kernel.evaluate(X, Z)

    def combine(self, rows: list[PreparedRows]) -> PreparedRows:
        return CombinedRows(rows, float(self.weight))

    def __repr__(self) -> str:
        return f"{self.weight} * {_factor(self.kernel)}"


@dataclass(frozen=True, repr=False)
class _Pair(Combination):
    left: Kernel
    right: Kernel

    @property
    def parts(self) -> tuple[Kernel, ...]:
        return self.left, self.right


class Sum(_Pair):
    """``left + right``, whose feature vector is the two joined end to end."""

    @property
    def strictly_pd(self) -> bool:  # type: ignore[override]
        return self.always_psd and any(part.strictly_pd for part in self.parts)

    def evaluate(self, X: Matrix, Z: Matrix) -> Array:
        return np.asarray(self.left.evaluate(X, Z) + self.right.evaluate(X, Z))

    def combine(self, rows: list[PreparedRows]) -> PreparedRows:
        return CombinedRows(rows)

    def __repr__(self) -> str:
        return f"{self.left!r} + {self.right!r}"


class Product(_Pair):
    """``left * right``, whose features are the products of one from each."""

    def evaluate(self, X: Matrix, Z: Matrix) -> Array:
        return np.asarray(self.left.evaluate(X, Z) * self.right.evaluate(X, Z))

    def combine(self, rows: list[PreparedRows]) -> PreparedRows:
        return CombinedRows(rows, is_product=True)

    def __repr__(self) -> str:
        return f"{_factor(self.left)} * {_factor(self.right)}"


def as_kernel(kernel: Any) -> Kernel:
    """Accept a kernel object, a callable or ``"precomputed"``."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, str) and kernel == "precomputed":
        return Precomputed()
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel)
    raise InputError(
        f"kernel must be an object such as RBF(gamma=0.5), a callable or 'precomputed', "
        f"not {kernel!r}."
    )
