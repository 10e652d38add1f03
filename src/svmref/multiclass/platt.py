r"""Platt scaling (1999): a sigmoid that turns decision values into probabilities.

.. math:: P(+1 \mid f) = \frac{1}{1 + e^{z}}, \quad z = Af + B, \qquad
    \min_{A,B}\ \sum_i \log(1 + e^{z_i}) - (1 - t_i)\, z_i

The targets are :math:`t = (n_+ + 1)/(n_+ + 2)` for positive rows and :math:`1/(n_- + 2)` for
negative ones, so the optimum is finite even if :math:`f` separates the classes. Sample weights
count as repeats. The problem is convex but not a QP: CVXPY states it with exponential cones.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from svmref import checks
from svmref._runtime.arrays import Array
from svmref._runtime.lazy import cp
from svmref.errors import NotCertifiedError
from svmref.formulations import Model
from svmref.solvers.exact.backends import run_model

SOLVERS = ("newton", "ecos", "clarabel")
#: An answer is accepted if a Newton step promises less than this share of the objective.
PLATT_TOL = 1e-8


class PlattSigmoid(NamedTuple):
    """A fitted sigmoid. Calling it gives P(+1 | f)."""

    A: float
    B: float

    def __call__(self, f: Any) -> Array:
        return np.asarray(expit(-(self.A * np.asarray(f) + self.B)))


@dataclass(frozen=True, eq=False)
class PlattScaling:
    """The problem for decision values ``f``, which should be held out, and labels ``y`` of ±1.

    >>> PlattScaling([-1, 1], [-1, 1]).solve()([-1, 0, 1]).round(6)
    array([0.333333, 0.5     , 0.666667])
    """

    f: Any
    y: Any
    sample_weight: Any = None

    def __post_init__(self) -> None:
        f = checks.matrix(checks.numbers(self.f, "f").reshape(-1, 1), "f")[:, 0]
        y, weight = checks.vector(self.y, len(f), "y"), checks.weights(self.sample_weight, len(f))
        checks.signs(y, weight)
        vars(self).update(f=f, y=y, sample_weight=weight)

    @cached_property
    def targets(self) -> Array:
        """t_i."""
        negative, positive = np.bincount(self.y > 0, self.sample_weight)
        return np.asarray(np.where(self.y > 0, (positive + 1) / (positive + 2), 1 / (negative + 2)))

    def model(self) -> Model:
        """Return the problem as a CVXPY model."""
        A, B = cp.Variable(name="A"), cp.Variable(name="B")
        z = A * self.f + B
        loss = cp.logistic(z) - cp.multiply(1 - self.targets, z)
        return Model.of(cp.Minimize(self.sample_weight @ loss), {})

    def objective(self, A: float, B: float) -> float:
        """Return the objective at a point."""
        z = A * self.f + B
        return float(self.sample_weight @ (np.logaddexp(0, z) - (1 - self.targets) * z))

    def _newton_step(self, x: Array) -> tuple[Array, float]:
        """Return the step from x = (A, B), and the fall in the objective that it promises."""
        P, design = PlattSigmoid(*x)(self.f), np.array([self.f, np.ones(len(self.f))])
        gradient = design @ (self.sample_weight * (self.targets - P))
        hessian = (design * self.sample_weight * P * (1 - P)) @ design.T
        step = -np.linalg.lstsq(hessian, gradient)[0]  # singular if f is constant
        return step, float(-gradient @ step)

    def _newton(self) -> Array:
        x = np.zeros(2)
        for _ in range(200):
            (step, promise), value = self._newton_step(x), self.objective(*x)
            if promise <= 1e-13 * value:  # too small for a line search to see, and safe to take
                return np.asarray(x + step)
            t = 1.0
            while t > 1e-12 and self.objective(*(x + t * step)) > value - 1e-4 * t * promise:
                t /= 2
            x = x + t * step
        return x

    def solve(self, solver: str = "newton") -> PlattSigmoid:
        """Fit by Newton's method with a line search, or by ``"ecos"`` or ``"clarabel"``.

        The answer is judged by its recomputed gradient, whoever proposed it.
        """
        # Any offset and scale of f is the same problem, and in these units it is well conditioned.
        counted = self.sample_weight > 0
        f, y, weight = self.f[counted], self.y[counted], self.sample_weight[counted]
        centre, spread = float(np.median(f)), float(np.ptp(f)) or 1.0
        scaled = PlattScaling((f - centre) / spread, y, weight)
        if checks.choice(solver, "solver", SOLVERS) == "newton":
            x = scaled._newton()
        else:
            model = scaled.model()
            solved = run_model(model, solver)
            x = np.array([model.variables[name].value if solved else 0.0 for name in "AB"])
        shortfall = scaled._newton_step(x)[1] / scaled.objective(*x)
        if not shortfall <= PLATT_TOL:
            raise NotCertifiedError(
                f"Platt scaling by {solver} stopped about {shortfall:.2g} above the optimum, "
                "relatively. Try another solver."
            )
        return PlattSigmoid(float(x[0] / spread), float(x[1] - x[0] * centre / spread))
