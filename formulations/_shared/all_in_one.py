"""What the all-in-one multiclass machines share: one multiplier per row and wrong class."""

from functools import cached_property
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array
from svmref.errors import InputError
from svmref.formulations.base import Formulation, row_costs


class AllInOne(Formulation):
    """A machine with one output per class. ``alpha`` has shape (n, k), and 0 at each own class."""

    y: Array
    C: float
    sample_weight: Array | None

    row_fields = ("y", "sample_weight")

    def _check(self) -> None:
        y = checks.class_indices(checks.vector(self.y, self.n, "y"), self.sample_weight)
        self._set(y=y, C=checks.positive(self.C, "C"))
        checks.require_memory(
            24.0 * self.n * self.k**2,
            f"An all-in-one machine on {self.n:,} rows of {self.k:,} classes",
            "Use SVC, which fits one small machine per pair of classes.",
        )

    @property
    def k(self) -> int:
        """The number of classes."""
        return int(self.y.max()) + 1

    @cached_property
    def costs(self) -> Array:
        """C_i."""
        return row_costs(self.C, self.sample_weight, self.n)

    @cached_property
    def own(self) -> Array:
        """Shape (n, k): 1 at each row's own class, and 0 elsewhere."""
        return np.asarray(np.eye(self.k)[self.y])

    def _checked(self, alpha: Any) -> Array:
        values = checks.numbers(alpha, "alpha")
        if values.shape != self.own.shape:
            raise InputError(f"alpha must have shape {self.own.shape}, not {values.shape}.")
        return np.asarray(checks.matrix(values, "alpha"))

    def pack(self, alpha: Any) -> Array:
        return np.asarray(self._checked(alpha)[self.own == 0])

    def unpack(self, a: Array) -> Array:
        alpha = np.zeros(self.own.shape)
        alpha[self.own == 0] = a
        return alpha
