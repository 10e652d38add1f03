"""What ν-SVC, the one-class SVM and SVDD share: multipliers of a fixed sum, and no unit margin."""

from functools import cached_property

import numpy as np

from svmref import checks
from svmref._runtime.arrays import EPS, Array
from svmref.errors import InputError
from svmref.formulations.base import Formulation, row_costs
from svmref.kernels.gram import Gram
from svmref.qp import DualPoint


def fraction(value: object, name: str) -> float:
    """Return a number in (0, 1]."""
    result = checks.positive(value, name)
    if result > 1:
        raise InputError(f"{name} must be in (0, 1], not {value!r}.")
    return result


def resolvable(sizes: Array) -> float:
    """Return a factor on KKT violations: 1, unless a typical row's size is above a million.

    LIBSVM's tolerance is absolute, so on large enough values no float64 answer could meet it. The
    median decides, so that one far row cannot loosen the tolerance for the rest.
    """
    return 1e6 / max(float(np.median(sizes)), 1e6) if sizes.max() > 1e6 else 1.0


def largest_among(gram: Gram, support: Array) -> float:
    """Return the largest K(x, x) of the support. Other rows, however far, add no rounding."""
    return float(np.abs(gram.diagonal[support]).max(initial=0))


class NuFormulation(Formulation):
    """A method whose ν is a share of all the rows."""

    nu: float
    sample_weight: Array | None

    has_sparse_dual = False  # leaving a row out would change νn

    def _check(self) -> None:
        self._set(nu=fraction(self.nu, "nu"))

    @cached_property
    def weights(self) -> Array:
        """s_i."""
        return row_costs(1.0, self.sample_weight, self.n)

    @cached_property
    def mass(self) -> float:
        """νn, counting each row s_i times."""
        return float(self.nu * self.weights.sum())

    @property
    def violation_scale(self) -> float:
        return resolvable(np.abs(self.gram.diagonal) * self.weights)

    def zero_level(self, point: DualPoint) -> float:
        """The size of score that rounding alone leaves when the true w is 0."""
        return float(16 * EPS * largest_among(self.gram, point.a > 0) ** 0.5 * point.extent)

    def rounding_at(self, point: DualPoint) -> float:
        # Rounding is judged against the scores, and w = 0, a proper optimum here, has none.
        return point.rounding if np.abs(point.scores).max() > self.zero_level(point) else 0.0
