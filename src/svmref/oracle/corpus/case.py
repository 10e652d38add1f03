"""A problem whose optimum is known."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmref._runtime.arrays import Array
from svmref.formulations import Formulation
from svmref.oracle.names import KERNELS, METHODS, PENALTIES, name_of

#: Past this product of a multiplier's bound and a kernel value, a solver may refuse.
FLOAT64_LIMIT = 1e9
#: The tag of each option, and whether a problem's arguments use it.
OPTIONS: dict[str, Callable[[dict[str, Any]], bool]] = {
    "squared-hinge": lambda given: given.get("loss") == "squared_hinge",
    "no-bias": lambda given: given.get("bias") == "none",
    "penalized-bias": lambda given: given.get("bias") == "penalized",
    "weights": lambda given: given.get("sample_weight") is not None,
}


class Optimum(NamedTuple):
    """The optimal value, and one optimal answer rounded to float64."""

    value: Fraction
    alpha: Any
    w: Array | None = None  #: for the linear kernel


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """One problem of the conformance suite."""

    name: str
    problem: Formulation
    #: Works out the optimum. None if the problem has no feasible point.
    proof: Callable[[], Optimum | None] | None
    kinds: tuple[str, ...] = ()

    @cached_property
    def optimum(self) -> Optimum | None:
        """The proved optimum, or None if the classes cannot be separated."""
        return None if self.proof is None else self.proof()

    @property
    def objective(self) -> float:
        """The optimal value: infinite if the classes cannot be separated."""
        return np.inf if self.optimum is None else float(self.optimum.value)

    @property
    def is_beyond_float64(self) -> bool:
        """Whether a solver may refuse it."""
        given = vars(self.problem)
        penalty, weight = max(given.get(name, 0) for name in PENALTIES), given.get("sample_weight")
        reach = penalty * (1 if weight is None else weight.max()) * self.problem.gram.largest
        return reach > FLOAT64_LIMIT or "beyond-float64" in self.kinds

    @cached_property
    def statement(self) -> frozenset[str]:
        """The tags that say what is asked: the method, the kernel, the options and the storage."""
        problem = self.problem
        method, kernel = name_of(problem, METHODS), name_of(problem.kernel, KERNELS)
        options = [tag for tag, is_used in OPTIONS.items() if is_used(vars(problem))]
        plain = ["c-svc"] * (method == "soft-margin" and not options)
        return frozenset(
            [method, kernel, *options, *plain] + ["sparse"] * sparse.issparse(problem.X)
        )

    @cached_property
    def tags(self) -> frozenset[str]:
        """The statement, how the optimum is known, and what makes the case hard."""
        found = {
            "not-separable": self.proof is None,
            "beyond-float64": self.is_beyond_float64,
            "tiny-C": getattr(self.problem, "C", 1) <= 1e-4,
        }
        return self.statement | {*self.kinds, *(tag for tag in found if found[tag])}

    def __repr__(self) -> str:
        return f"Case({self.name!r}, {self.problem!r})"
