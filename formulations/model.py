"""A CVXPY problem whose variables and constraints have names."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from svmref.errors import InputError
from svmref.lazy import cp

BIASES = ("free", "none", "penalized")


class Model(NamedTuple):
    """An ordinary ``cvxpy.Problem``, with its parts by name.

    A changed model is a copy with variables of its own, so solving it leaves the original alone.
    A variable is known by its name: those of the original may be used to change a copy.
    """

    problem: cp.Problem
    variables: dict[str, cp.Variable]
    constraints: dict[str, cp.Constraint]
    source: Any = None  #: the formulation that built it, which holds the rows and the kernel
    added: dict[str, cp.Expression] | None = None  #: the terms, once the model has been changed

    @classmethod
    def of(cls, objective: cp.Objective, constraints: dict[str, cp.Constraint]) -> Model:
        """Build the problem, and index its variables by their names."""
        problem = cp.Problem(objective, list(constraints.values()))
        return cls(problem, {v.name(): v for v in problem.variables()}, constraints)

    @property
    def terms(self) -> dict[str, cp.Expression]:
        """The summands of the objective. A formulation's are named after their variables."""
        if self.added is not None:
            return self.added
        terms: dict[str, cp.Expression] = {}
        for term in _summands(self.problem.objective.expr):
            name = "_".join(v.name() for v in term.variables()) or "constant"
            if name != "constant" or term.value != 0:
                terms[name] = terms[name] + term if name in terms else term
        return terms

    def with_constraints(self, **constraints: cp.Constraint | None) -> Model:
        """Return a copy with these constraints added or replaced. ``None`` removes one."""
        return self._rebuilt(self.terms, _merged(self.constraints, constraints, cp.Constraint))

    def with_terms(self, **terms: cp.Expression | None) -> Model:
        """Return a copy with these :attr:`terms` added or replaced. ``None`` removes one."""
        return self._rebuilt(_merged(self.terms, terms, cp.Expression), self.constraints)

    def dual(self) -> Model:
        """Return the hand-written dual, which holds only for a formulation's own primal."""
        if self.source is None or self.added is not None:
            raise InputError(
                "The stock dual does not belong to a changed model. "
                "svmref.textbook.derive(model) works out the dual that does."
            )
        dual: Model = self.source.dual()
        return dual

    def _rebuilt(self, terms: dict[str, Any], constraints: dict[str, Any]) -> Model:
        fresh: dict[str, cp.Variable] = {}
        swaps = {}
        for old in (
            v for part in (*terms.values(), *constraints.values()) for v in part.variables()
        ):
            name = old.name()
            new = fresh.setdefault(name, cp.Variable(old.shape, name=name, **old.attributes))
            if new.shape != old.shape:
                raise InputError(f"Two variables are named {name!r}: {new.shape}, {old.shape}.")
            swaps[id(old)] = new
        terms = {name: term.tree_copy(swaps) for name, term in terms.items()}
        constraints = {name: part.tree_copy(swaps) for name, part in constraints.items()}
        for name, term in terms.items():
            if not term.is_scalar():
                raise InputError(f"The term {name!r} must be a scalar, not of shape {term.shape}.")
        objective = type(self.problem.objective)(sum(terms.values()))
        return Model.of(objective, constraints)._replace(source=self.source, added=terms)


def _summands(expression: cp.Expression) -> list[cp.Expression]:
    if type(expression).__name__ != "AddExpression":
        return [expression]
    return [term for part in expression.args for term in _summands(part)]


def _merged(parts: dict[str, Any], changes: dict[str, Any], kind: type) -> dict[str, Any]:
    for name, part in changes.items():
        if part is None and name not in parts:
            raise InputError(f"There is no {name!r} to remove, only {', '.join(map(repr, parts))}.")
        if part is not None and not isinstance(part, kind):
            raise InputError(f"{name} must be a CVXPY {kind.__name__.lower()}, not {part!r}.")
    return {name: part for name, part in (parts | changes).items() if part is not None}


def signed(build: Callable[..., Model]) -> Callable[..., Model]:
    """Wrap a formulation's ``primal`` or ``dual`` so that the model names it as its source."""

    @wraps(build)
    def method(formulation: Any, *args: Any, **kwargs: Any) -> Model:
        return build(formulation, *args, **kwargs)._replace(source=formulation)

    return method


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
