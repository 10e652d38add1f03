"""Calling the functions that a user typed from a paper, and solving what they return."""

from __future__ import annotations

import inspect
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array, squared_norms
from svmref._runtime.lazy import cp
from svmref.errors import InputError
from svmref.formulations import Formulation, Model
from svmref.kernels import RBF, Linear, Polynomial, as_kernel
from svmref.solvers.exact.backends import run_model
from svmref.textbook.duality.instances import (
    FRACTION_NAMES,
    FRACTIONS,
    POSITIVE,
    Instance,
    require_range,
)

#: The rounding in a Gram matrix with a larger eigenvalue would pass for a gap.
LARGEST_EIGENVALUE = 1e7
#: Arguments that follow from the rows and the kernel.
KERNEL_NAMES = {"kernel", "K", "phi"}
#: The names that papers give to a weight on each row.
WEIGHT_NAMES = ("s", "weight", "weights", "sample_weight")


class Built(NamedTuple):
    """A builder's problem, and a way to get its decision values on the rows, if it gave one."""

    problem: cp.Problem
    scores: Callable[[], Any] | None
    source: Any  #: the formulation behind the problem, if there is one


class Builder:
    """A function from an instance's arguments to the primal, or to the dual."""

    def __init__(self, function: Callable[..., Any], side: str, task: str) -> None:
        if not callable(function):
            raise InputError(f"The {side} must be a function of X and y, not {function!r}.")
        self.function, self.side = function, side
        self.leading = ["X"] if task == "one-class" else ["X", "y"]
        parameters = [
            p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD
        ]
        if parameters and parameters[0].name == "K":
            self.leading[0] = "K"
        #: The further arguments, each with its default.
        self.defaults = {p.name: p.default for p in parameters[len(self.leading) :]}
        self.required = [
            n for n, value in self.defaults.items() if value is inspect.Signature.empty
        ]
        self.kernel_names = KERNEL_NAMES & {*self.leading, *self.defaults}

    def arguments(self, instance: Instance, rows: Sequence[str]) -> Instance:
        """Return the instance with K and phi. If this knows no kernel, X is phi."""
        if isinstance(instance.get("kernel"), list):  # several kernels have no one matrix
            return instance
        kernel = as_kernel(instance.get("kernel", Linear()))
        sets = {name: instance[name] for name in ("X", *rows)}
        features = sets if kernel == Linear() else _features(kernel, sets)
        extra = {"K": kernel(instance["X"]), "phi": features["X"]}
        return extra | instance | ({} if self.kernel_names else features)

    def __call__(self, instance: Instance, rows: Sequence[str]) -> Built:
        given = {
            name: value.copy() if isinstance(value, np.ndarray) else value
            for name, value in self.arguments(instance, rows).items()
        }
        leading = [given[name] for name in self.leading]
        built = self.function(*leading, **{k: given[k] for k in self.defaults if k in given})
        if isinstance(built, Formulation):
            built = getattr(built, self.side)()
        f = None
        if type(built) is tuple and len(built) == 2 and callable(built[1]):
            built, f = built
        problem = built.problem if isinstance(built, Model) else built
        if not isinstance(problem, cp.Problem):
            raise InputError(f"Each builder must return a cvxpy.Problem or a Model, not {built!r}.")
        source, features = getattr(built, "source", None), leading[0]
        if f is None and source is not None and built.f is not None:
            f, features = built.f, source.phi
        return Built(problem, None if f is None else lambda: f(features), source)


def _features(kernel: Any, sets: dict[str, Array]) -> dict[str, Array]:
    """Return coordinates in which the inner products of all these rows are the kernel's values."""
    values, vectors = np.linalg.eigh(kernel(np.vstack(list(sets.values()))))
    if values[0] < -1e-9 * values[-1]:
        raise InputError(f"{kernel!r} is no Mercer kernel on these rows, so there is no primal.")
    if values[-1] > LARGEST_EIGENVALUE:
        raise InputError(f"The values of {kernel!r} are too large to compare. Scale the features.")
    kept = values >= 1e-15 * values[-1]
    ends = np.cumsum([len(X) for X in sets.values()])[:-1]
    return dict(zip(sets, np.split(vectors[:, kept] * np.sqrt(values[kept]), ends), strict=True))


def optimum(problem: cp.Problem) -> float:
    """Solve in place. Return the value, which may be infinite, or NaN if the solver is unsure."""
    with np.errstate(invalid="ignore"):
        run_model(Model(problem, {}, {}), "clarabel")
    if problem.status not in ("optimal", "infeasible", "unbounded"):
        return np.nan
    # The objective has no value a rounding error outside its domain, as √α has at α = −1e-12.
    return float(problem.solution.opt_val if np.isnan(problem.value) else problem.value)


def dual_optimum(problem: cp.Problem) -> float:
    """The same for a dual, as a maximum: one that minimises is negated."""
    return optimum(problem) * (1 if isinstance(problem.objective, cp.Maximize) else -1)


def ranges_for(
    primal: Builder,
    dual: Builder,
    given: Mapping[str, Any],
    kernels: Any,
    rows: Sequence[str],
    data: Any,
) -> dict[str, Any]:
    """Return the range of each parameter that will be drawn."""
    for name, values in given.items():
        if name not in primal.defaults | dual.defaults:
            raise InputError(f"There is a range for {name!r}, but neither builder takes it.")
        require_range(name, values)
    ranges: dict[str, Any] = {
        name: FRACTIONS if name.rstrip("_0123456789") in FRACTION_NAMES else POSITIVE
        for name in primal.required + dual.required
        if name not in {*KERNEL_NAMES, *rows}
    }
    for name, default in primal.defaults.items():  # a default of 1 would hide a wrong power
        if name in dual.defaults and name not in ranges and isinstance(default, int | float):
            if re.fullmatch(r"C(\d|_\w+)?", name) and default < np.inf:
                ranges[name] = POSITIVE
            elif isinstance(default, float) and 0 < default < np.inf:
                ranges[name] = (default / 10, default)  # a smaller value is surely allowed
    named = dual.kernel_names and not isinstance(dual.defaults.get("kernel"), str)
    if kernels is not None:
        if not isinstance(kernels, list | tuple) or not kernels:
            raise InputError(f"kernels must be a list such as [RBF(0.5)], not {kernels!r}.")
        ranges["kernel"] = [as_kernel(kernel) for kernel in kernels]
    elif named or "kernel" in primal.required:
        length2 = 4 if data is None else squared_norms(data[0]).mean() or 1
        gamma = float(f"{1 / length2:.2g}")
        ranges["kernel"] = [Linear(), Polynomial(degree=2, gamma=gamma), RBF(gamma)]
    return ranges | dict(given)


def takes_vector(builder: Builder, instance: Instance, name: str, rows: Sequence[str]) -> bool:
    """Whether a builder accepts a value for each row as the argument ``name``."""
    try:
        with warnings.catch_warnings(action="error"):  # CVXPY reads s * x as s @ x, and warns
            builder(instance | {name: checks.weights(0.5, len(instance["X"]))}, rows)
    except ValueError, TypeError, Warning:
        return False
    return True
