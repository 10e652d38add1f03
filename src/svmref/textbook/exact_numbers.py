"""Floats and kernel values as exact numbers."""

from dataclasses import fields
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from svmref import kernels
from svmref._runtime.arrays import EPS, Array, dense, squared_norms
from svmref._runtime.lazy import sympy
from svmref.errors import InputError
from svmref.formulations import Laplacian, Privileged


def exact(value: Any) -> Any:
    """Read a float as its shortest decimal, or as a much shorter fraction that also rounds to it.

    So 0.1 is 1/10, and 0.16666666666666666 is 1/6.
    """
    decimal = Fraction(repr(float(value)))
    simple = decimal.limit_denominator(10**7)
    is_shorter = 1000 * abs(simple.numerator) * simple.denominator < abs(decimal.numerator)
    return sympy.Rational(simple if is_shorter and float(simple) == float(value) else decimal)


def each(function: Any, values: Any) -> Array:
    """Apply a function to every entry, and keep the results as objects."""
    return np.asarray(np.frompyfunc(function, 1, 1)(values), dtype=object)


def factors(term: Any, symbols: Any = None) -> tuple[Any, list[Any]]:
    """Split a product into its coefficient and its ``symbols``, each as often as its power."""
    symbols = term.free_symbols if symbols is None else symbols
    if not symbols:
        return term, []
    coefficient, rest = term.as_independent(*symbols, as_Add=False)
    return coefficient, [x for x, power in rest.as_powers_dict().items() for _ in range(power)]


def exact_gram(kernel: Any, X: Any) -> Array:
    """Return K(X, X) in SymPy. A kernel that we know only by its values is read as decimals."""
    rows = each(exact, dense(X))
    match kernel:
        case kernels.Linear():
            return np.asarray(rows @ rows.T)
        case kernels.Polynomial(degree, gamma, coef0):
            return np.asarray((rows @ rows.T * exact(gamma) + exact(coef0)) ** degree)
        case kernels.RBF(gamma) | kernels.ExponentialRBF(gamma):
            squares = ((rows[:, None] - rows) ** 2).sum(axis=2)
            sizes = squares if isinstance(kernel, kernels.RBF) else each(sympy.sqrt, squares)
            return each(sympy.exp, sizes * -exact(gamma))
        case kernels.Wavelet(a):
            t = (rows[:, None] - rows) / exact(a)
            factors = each(lambda t: sympy.cos(7 * t / 4) * sympy.exp(-(t**2) / 2), t)
            return np.asarray(factors.prod(axis=2))
    K = each(exact, kernel(X))
    return np.asarray((K + K.T) / 2)


class Numbers:
    """Reads the constants of a formulation's model.

    What the user gave is a decimal or a fraction. What the formulation computed from it in float64,
    such as 1/(νn) or a kernel value, is restored to the exact number.
    """

    def __init__(self, source: Any) -> None:
        second_kernel = isinstance(source, Privileged) and source.kernel_star != kernels.Linear()
        if second_kernel or isinstance(source, Laplacian):
            raise InputError(
                f"This {type(source).__name__} model rests on a float factor of a second matrix, "
                "so it has no exact form. Use solve()."
            )
        self.source = source
        given = [] if source is None else [getattr(source, item.name) for item in fields(source)]
        arrays = [np.abs(dense(v)).ravel() for v in given if isinstance(v, float) or np.ndim(v)]
        self.given = {float(value) for array in arrays for value in array}

    @cached_property
    def gram(self) -> Array:
        return exact_gram(self.source.kernel, self.source.X)

    @cached_property
    def _computed(self) -> dict[float, Any]:
        if self.source is None:
            return {}
        gram = self.source.gram
        floats = [*gram.matrix().ravel(), *gram.diagonal]
        if gram.is_psd():
            floats += list(squared_norms(gram.features()))
        values = [*self.gram.ravel(), *np.tile(self.gram.diagonal(), 2)]
        pairs = list(zip(floats, values, strict=False))
        if isinstance(self.source, Privileged):
            rows = each(exact, dense(self.source.X_star))
            centred = rows - rows.sum(axis=0) / len(rows)
            pairs += zip(self.source.phi_star.flat, centred.flat, strict=True)
        return {abs(float(value)): abs(meant) for value, meant in pairs if meant.is_Rational}

    def __call__(self, value: Any) -> Any:
        size = abs(float(value))
        if size in self.given or size == float(f"{size:.9g}"):
            return exact(value)
        if size in self._computed:
            return int(np.sign(value)) * self._computed[size]
        simple = Fraction(float(value)).limit_denominator(10**5), Fraction(f"{value:.13g}")
        meant = [near for near in simple if abs(near - Fraction(float(value))) <= 2 * EPS * size]
        return sympy.Rational(meant[0]) if meant else exact(value)
