"""A CVXPY problem whose variables and constraints have names."""

from __future__ import annotations

from typing import Any, NamedTuple

from svmref.lazy import cp

BIASES = ("free", "none", "penalized")


class Model(NamedTuple):
    """An ordinary ``cvxpy.Problem``, with its parts by name."""

    problem: cp.Problem
    variables: dict[str, cp.Variable]
    constraints: dict[str, cp.Constraint]

    @classmethod
    def of(cls, objective: cp.Objective, constraints: dict[str, cp.Constraint]) -> Model:
        """Build the problem, and index its variables by their names."""
        problem = cp.Problem(objective, list(constraints.values()))
        return cls(problem, {v.name(): v for v in problem.variables()}, constraints)


def bias_term(kind: str, shape: tuple[int, ...] = ()) -> tuple[Any, Any]:
    """Return the primal's bias b, and what it adds to the objective."""
    if kind == "none":
        return 0, 0
    b = cp.Variable(shape, name="b")
    return b, cp.sum_squares(b) / 2 if kind == "penalized" else 0


def dual_bias_term(kind: str, balance: cp.Expression) -> tuple[dict[str, cp.Constraint], Any]:
    """Return what the bias leaves in the dual: a constraint, and a term to subtract.

    ``balance`` is Σ α_i y_i or its like. Stationarity in a free b sets it to zero, and in a
    penalised b sets it equal to b.
    """
    if kind == "free":
        return {"balance": balance == 0}, 0
    return {}, cp.sum_squares(balance) / 2 if kind == "penalized" else 0
