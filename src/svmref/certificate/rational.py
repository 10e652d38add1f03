"""Linear algebra without rounding. Every float64 is a fraction, so none is lost on the way in."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from svmref._runtime.arrays import Array, Matrix, dense
from svmref.errors import TooLargeError

#: Python integers take about a microsecond and 50 bytes for each entry of a matrix.
MAX_ENTRIES = 10_000_000


def _exactly(operation: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def plain(value: Any) -> Fraction:
        return Fraction(value.item() if isinstance(value, np.generic) else value)

    def forward(left: Any, right: Any) -> Any:
        if isinstance(right, np.ndarray):
            return NotImplemented
        return Exact(operation(plain(left), plain(right)))

    return forward, lambda right, left: forward(left, right)


class Exact(Fraction):
    """A fraction that stays one beside a float, so a formulation's own objective can run on it.

    >>> Exact(1, 3) * 0.5
    Exact(1, 6)
    """

    __add__, __radd__ = _exactly(operator.add)
    __sub__, __rsub__ = _exactly(operator.sub)
    __mul__, __rmul__ = _exactly(operator.mul)
    __truediv__, __rtruediv__ = _exactly(operator.truediv)
    __pow__ = _exactly(operator.pow)[0]

    def __neg__(self) -> Exact:
        return Exact(-self.numerator, self.denominator)

    def __abs__(self) -> Exact:
        return Exact(abs(self.numerator), self.denominator)


def exact(values: Any) -> Array:
    """Return finite numbers as an array of :class:`Exact`."""
    return np.asarray(np.frompyfunc(Exact, 1, 1)(np.asarray(values).astype(object)), object)


def require_entries(count: int, most: int = MAX_ENTRIES) -> None:
    """Refuse exact arithmetic that would run for minutes."""
    if count > most:
        raise TooLargeError(
            f"Exact arithmetic here needs a matrix of {count:,} entries, and its limit is "
            f"{most:,}. Use exact=False."
        )


class IntegerMatrix:
    """A float64 matrix as Python integers over one power of two, which makes products quick."""

    def __init__(self, M: Matrix) -> None:
        require_entries(M.shape[0] * M.shape[1])
        fraction, exponent = np.frexp(dense(M))
        least = int(exponent.min(initial=0))
        digits = np.ldexp(fraction, 53).astype(np.int64).astype(object)
        self.entries = digits << (exponent - least).astype(object)
        self.denominator = 2 ** (53 - least)

    def times(self, V: Array, *, transposed: bool = False) -> Array:
        """Return M @ V, or Mᵀ @ V, for fractions ``V`` of shape (columns, outputs)."""
        used = np.flatnonzero((V != 0).any(axis=1))
        M, V = (self.entries.T if transposed else self.entries)[:, used], exact(V[used])
        common = math.lcm(*(value.denominator for value in V.flat))
        whole = np.frompyfunc(lambda v: v.numerator * (common // v.denominator), 1, 1)(V)
        scale = common * self.denominator
        return np.asarray(np.frompyfunc(lambda total: Exact(total, scale), 1, 1)(M.dot(whole)))


def solve_system(A: Array, target: Array) -> Array | None:
    """Return an x with Ax = target that uses the earliest columns it can, or None if there is none.

    >>> solve_system(np.array([[2, 4], [1, 2]]), np.array([1, 0.5])).tolist()
    [Exact(1, 2), Exact(0, 1)]
    """
    rows = []
    for row in exact(np.column_stack([A, target])):
        common = math.lcm(*(value.denominator for value in row))
        rows.append([value.numerator * (common // value.denominator) for value in row])
    M, previous = np.array(rows, object).reshape(len(A), A.shape[1] + 1), 1
    pivots: list[int] = []
    for column in range(A.shape[1]):  # Bareiss's elimination, whose divisions leave no remainder
        top = len(pivots)
        candidates = np.flatnonzero(M[top:, column] != 0)
        if len(candidates):
            M[[top, top + candidates[0]]] = M[[top + candidates[0], top]]
            below, pivot = M[top + 1 :], M[top, column]
            below[:] = (below * pivot - np.outer(below[:, column], M[top])) // previous
            previous = pivot
            pivots.append(column)
    if (M[len(pivots) :, -1] != 0).any():
        return None
    x = exact(np.zeros(A.shape[1]))
    for top, column in reversed(list(enumerate(pivots))):
        x[column] = (M[top, -1] - M[top, pivots] @ x[pivots]) / M[top, column]
    return x
