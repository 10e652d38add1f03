"""From a number in a primal, back to the parameter or the size that it stands for."""

from fractions import Fraction
from itertools import combinations, product
from operator import itemgetter
from typing import Any

import numpy as np

from svmref._runtime.lazy import sympy
from svmref.errors import InputError
from svmref.textbook.exact_numbers import exact
from svmref.textbook.general.vocabulary import Vocabulary


def known_number(value: float, words: Vocabulary) -> Any:
    """Return a typed number, a parameter or a length, with its sign. Otherwise ``None``."""
    if not np.isfinite(value):
        raise InputError("The model holds an infinite number. Leave that bound out.")
    if abs(value) in words.literals | {0, 1}:
        return exact(value)
    for known in (*words.sizes.values(), *words.scalars):
        if abs(there := words.values.coefficient(known)) == abs(value):
            return known if there == value else -known
    return None


def from_sizes(value: float, words: Vocabulary) -> Any:
    """Recognise a number such as 1/(k − 1), which Python computes without a log."""
    sizes = [size for size in words.sizes.values() if size.is_Symbol]
    bases = [*words.scalars, *(s - 1 for s in words.scalars), *(size**2 for size in sizes)]
    numbers = {base: words.values.coefficient(base) for base in bases}
    for count in (1, 2):
        found = []
        for some, powers in product(combinations(bases, count), product((1, -1), repeat=count)):
            rest = value / np.prod([numbers[b] ** p for b, p in zip(some, powers, strict=True)])
            simple = Fraction(rest).limit_denominator(10)
            if 0 < abs(simple.numerator) <= 10 and abs(simple - rest) < 1e-14 * abs(rest):
                formula = sympy.Mul(simple, *map(sympy.Pow, some, powers, strict=True))
                found.append((abs(simple.numerator) * simple.denominator, formula))
        if found:
            return min(found, key=itemgetter(0))[1]
    return None
