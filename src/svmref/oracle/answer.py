"""What a solver hands in, and the report on it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from svmref.certificate import Report, certify
from svmref.errors import InputError, NotCertifiedError, NotSeparableError
from svmref.formulations import Formulation
from svmref.solvers import solve

STATUSES = ("solved", "infeasible", "refused", "unsupported")


class Answer(NamedTuple):
    """The arguments of :func:`~svmref.certify`, or the reason that there are none."""

    alpha: Any = None
    b: Any = None
    w: Any = None
    #: "solved"; "infeasible" if the classes cannot be separated; "refused" if the solver gave up;
    #: or "unsupported" if it does not claim to solve such problems.
    status: str = "solved"

    @classmethod
    def of(cls, result: Any) -> "Answer":
        """Accept an array ``alpha``, ``(alpha, b)``, a mapping, or an object with those names."""
        if isinstance(result, np.ndarray):
            return cls(result)
        if isinstance(result, tuple) and len(result) <= len(cls._fields):
            return cls(*result)
        if isinstance(result, Mapping):
            return cls(**{name: result[name] for name in cls._fields if name in result})
        alpha, b, w = (getattr(result, name, None) for name in ("alpha", "b", "w"))
        return cls(alpha, b, w)

    @classmethod
    def from_solver(cls, solver: Any, problem: Formulation) -> "Answer":
        """Call ``solver(problem)``, and turn our two refusals into their statuses."""
        try:
            return cls.of(solver(problem))
        except NotSeparableError:
            return cls(status="infeasible")
        except NotCertifiedError:
            return cls(status="refused")

    def report(self, problem: Formulation, *, exact: bool = False) -> Report:
        """Certify the answer. If it has only w and b, the exact path supplies the multipliers."""
        if self.status != "solved":
            raise InputError(f"There is no answer to judge: its status is {self.status!r}.")
        found = certify(problem, alpha=self.alpha, b=self.b, w=self.w, exact=exact)
        if found.has_dual:
            return found
        try:
            bound = solve(problem).alpha
        except (NotCertifiedError, NotSeparableError):
            return found
        return certify(problem, alpha=bound, b=self.b, w=self.w, exact=exact)
