"""What the regressions share: real targets, which may lie far from zero."""

from functools import cached_property
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array, centre_of
from svmref.formulations._shared.scale_free import resolvable
from svmref.formulations.base import Bias, Candidate, Formulation, hinge, row_costs
from svmref.formulations.model import Model
from svmref.qp import DualPoint


class Regression(Formulation):
    """A fit of f to the targets ``y``."""

    y: Array
    C: float
    sample_weight: Array | None

    row_fields = ("y", "sample_weight")

    def _check(self) -> None:
        self._set(y=checks.vector(self.y, self.n, "y"), C=checks.positive(self.C, "C"))

    @cached_property
    def costs(self) -> Array:
        """C_i."""
        return row_costs(self.C, self.sample_weight, self.n)

    @cached_property
    def level(self) -> float:
        """A value amid the targets, which a free bias takes up."""
        return float(centre_of(self.y[self.costs > 0, None])[0]) if self.has_free_bias else 0.0

    @cached_property
    def z(self) -> Array:
        """y − level. The coefficients sum to zero, so the dual is the same and keeps its digits."""
        return self.y - self.level

    @property
    def violation_scale(self) -> float:
        return resolvable(np.abs(self.z))

    def residuals(self, candidate: Candidate) -> Array:
        """Return y − f, taking the bias off first so that a large level cancels exactly."""
        return np.asarray((self.y - candidate.b[0]) - candidate.scores[:, 0])

    def bias_at(self, point: DualPoint) -> Bias:
        return self._raised(*super().bias_at(point)[:3])

    def _raised(self, own: Array, low: Array, high: Array) -> Bias:
        """Return the bias for y, given that for z."""
        b = own + self.level
        return Bias(b, low + self.level, high + self.level, remainder=own - (b - self.level))

    def margin_at(self, point: DualPoint) -> None:
        return None


class Tube(Regression):
    """A regression with multipliers α above its tube and α* below it. ``alpha`` is α − α*."""

    @property
    def sides(self) -> tuple[Array, Array]:
        """The row of each multiplier, and its sign in β."""
        return np.arange(2 * self.n) % self.n, np.repeat([1.0, -1.0], self.n)

    def pack(self, alpha: Any) -> Array:
        beta = super().pack(alpha)
        return hinge(np.concatenate([beta, -beta]))

    def unpack(self, a: Array) -> Array:
        return np.asarray(a[: self.n] - a[self.n :])

    def variables_at(self, point: DualPoint, b: Array) -> dict[str, Any]:
        alpha, star = np.split(point.a, 2)
        return super().variables_at(point, b) | {"alpha": alpha, "alpha_star": star}

    def read(self, model: Model) -> Any:
        if "alpha" in model.variables:
            return model.variables["alpha"].value - model.variables["alpha_star"].value
        return model.constraints["above"].dual_value - model.constraints["below"].dual_value
