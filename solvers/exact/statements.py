"""Holding a CVXPY model to the optimum of the standard form.

A model with the same optimum has that value at the certified answer, and has no better point. The
first needs no accurate solver. For the second any feasible point is proof, whoever found it. So a
general solver that is merely inaccurate never makes a right model look wrong.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from svmref._runtime.arrays import EPS
from svmref._runtime.lazy import cp
from svmref.certificate import noise
from svmref.certificate.gap import margin_unit
from svmref.formulations import Formulation, Model
from svmref.solvers.exact.backends import run_model
from svmref.solvers.solution import Attempt

#: Values agree within this share of the optimum, which a general solver reaches on scaled data.
AGREE = 1e-6
#: They contradict each other if they differ by this share more than rounding can explain.
CONTRADICT = 1e-5


class Optimum:
    """The standard form's optimum, to within ``error``."""

    def __init__(self, problem: Formulation, attempt: Attempt) -> None:
        self.problem, self.attempt, self.point = problem, attempt, attempt.point
        self.value = attempt.certificate.dual
        is_zero = abs(self.value) <= 1e-9 and noise.is_zero(abs(self.value), self.point)
        self.size = 1.0 if is_zero else abs(self.value)

    @cached_property
    def score_error(self) -> float:
        """How far a decision value in a model may be from the optimal one."""
        problem, point = self.problem, self.point
        error = point.multipliers.violation + problem.rounding_at(point) + point.rounding
        if point.w is None and problem.is_on_own_kernel:  # the models have a factor of K
            lost = problem.phi @ (problem.phi.T @ point.coef) - point.scores
            error += np.ptp(lost) if problem.has_free_bias else np.abs(lost).max()
        if point.w is not None:  # Σ α y x may have cancelled most of its digits
            error += EPS * point.extent * np.sqrt(point.qp.gram.largest)
        return float(error + EPS * np.abs(self.attempt.bias.value).max())

    @cached_property
    def rounding(self) -> float:
        """The float64 error in the dual's value at these multipliers."""
        point = self.point
        cancelled = EPS * point.extent * (np.sqrt(abs(point.norm2)) + EPS * point.extent)
        return float(16 * (self.problem.rounding_at(point) * np.abs(point.a).sum() + cancelled))

    def error(self, score_error: float = 0.0) -> float:
        """Return what rounding, and a further error in each score, can do to an objective."""
        point, score_error = self.point, score_error + self.score_error
        gradient = point.gradient + point.qp.equalities.spread(point.multipliers.value)
        at_kink = np.abs(gradient) <= 4 * score_error
        return self.rounding + 4 * noise.cost_of(score_error, point, at_kink)

    def difference(self, value: float) -> float:
        """Return how far a value is from this one, as a share of it."""
        return abs(value - self.value) / self.size

    def excludes(self, value: float, error: float = 0.0) -> bool:
        """Say whether a value, known to within ``error``, is surely not this one."""
        return abs(value - self.value) > CONTRADICT * self.size + self.error() + error

    def fault_at_answer(self, model: Model) -> str | None:
        """Say what is wrong with a model at the certified answer, if anything is."""
        if not model.problem.is_dcp():
            return "is not convex"
        known = self._known(model)
        if not known:
            return None
        swaps: dict[int, cp.Expression] = {
            id(model.variables[name]): value for name, value in known.items()
        }
        # The other variables, and the constraints on them, are measured in margins.
        rest, unit = {}, margin_unit(self.point)
        for name in model.variables.keys() - known.keys():
            variable = model.variables[name]
            swaps[id(variable)] = unit * cp.Variable(variable.shape, name=name)
        rounding = 16 * (self.score_error + EPS * self.point.extent) if _minimises(model) else 0
        domains = [part for variable in model.variables.values() for part in variable.domain]
        for name, constraint in [*model.constraints.items(), *((str(c), c) for c in domains)]:
            fixed = constraint.tree_copy(swaps)
            if fixed.variables():
                rest[name] = fixed.copy([side / unit for side in fixed.args])
                continue
            parts = [*fixed.args, *(known[variable.name()] for variable in constraint.variables())]
            size = max(np.abs(part.value).max(initial=0) for part in parts)
            violation = np.abs(fixed.residual).max(initial=0)
            if violation > AGREE * size + rounding:
                return f"has a constraint, {name!r}, that the answer breaks by {violation:.3g}"
        objective = model.problem.objective.expr.tree_copy(swaps)
        if rest or objective.variables():
            sense = type(model.problem.objective)
            return self._fault_with_best_slacks(Model.of(sense(objective / self.size), rest))
        return self._fault_in_value(float(objective.value), 0.0)

    def _known(self, model: Model) -> dict[str, cp.Constant]:
        values = self.problem.variables_at(self.point, self.attempt.bias.value)
        known = {}
        for name in model.variables.keys() & values.keys():
            value, shape = np.squeeze(values[name]), model.variables[name].shape
            if value.shape == tuple(length for length in shape if length > 1):
                known[name] = cp.Constant(value.reshape(shape))
        return known

    def _fault_with_best_slacks(self, rest: Model) -> str | None:
        error = self.error(1e-8 * margin_unit(self.point)) - self.error()  # the solver's own
        solved = run_model(rest, "clarabel")
        if solved and rest.problem.status == cp.OPTIMAL:
            return self._fault_in_value(self.size * float(rest.problem.objective.value), error)
        if rest.problem.status in (cp.INFEASIBLE, cp.UNBOUNDED) and error < AGREE * self.size * 100:
            return f"is {rest.problem.status} at the answer"
        return None

    def _fault_in_value(self, value: float, error: float) -> str | None:
        if self.excludes(value, error):
            return f"has the value {value:.7g} at the answer, not {self.value:.7g}"
        return None

    def gain(self, model: Model) -> float:
        """Return by how much a solved model's value is better than this optimum."""
        excess = float(model.problem.objective.value) - self.value
        return -excess if _minimises(model) else excess

    def fault_at_own_point(self, model: Model) -> str | None:
        """Say whether a solved model has a point that is better than this optimum."""
        value, point = float(model.problem.objective.value), self.point
        # The solver's multipliers may be poor. The true ones are at most these.
        if _minimises(model):
            upper = point.qp.upper
            price = max(np.abs(point.a).max(), upper[np.isfinite(upper)].max(initial=0))
        else:
            price = np.abs(point.gradient).max() + np.abs(point.multipliers.value).max(initial=0)
        if self.gain(model) > 0 and self.excludes(value, 10 * infeasibility(model, price)):
            return f"reaches {value:.7g}, which is beyond the optimum of {self.value:.7g}"
        return None


def _minimises(model: Model) -> bool:
    return isinstance(model.problem.objective, cp.Minimize)


def infeasibility(model: Model, price: float = 0.0) -> float:
    """Return what a solved model's objective gains by breaking its constraints.

    That is each violation times its multiplier, or times ``price`` if that is more.
    """
    total = 0.0
    for constraint in model.problem.constraints:
        multiplier = constraint.dual_value
        size = np.abs(multiplier).max() if isinstance(multiplier, np.ndarray | float) else 1.0
        total += max(size, price) * np.abs(constraint.residual).sum()
    return float(total)
