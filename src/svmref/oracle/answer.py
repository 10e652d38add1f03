"""What a solver hands in, and the report on it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svmref.certificate import Report, certify
from svmref.errors import InputError, NotCertifiedError, NotSeparableError, SVMError
from svmref.formulations import Formulation
from svmref.solvers import solve

STATUSES = ("solved", "infeasible", "refused", "unsupported")


class NoAnswerError(SVMError):
    """A solver left nothing that can be certified. ``result`` is how its case then counts."""

    def __init__(self, result: str, detail: str, cause: str = "") -> None:
        super().__init__(result, detail, cause)
        self.result, self.detail, self.cause = result, detail, cause

    def __str__(self) -> str:
        return self.detail


def _flat(values: Any) -> Any:
    """Turn a column or a row, of whichever library, into a vector."""
    if values is None or isinstance(values, tuple):
        return values
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except ValueError:  # a list for each plane, of unequal lengths
        return values
    return array.ravel() if array.ndim == 2 and 1 in array.shape else array


class Answer(NamedTuple):
    """The arguments of :func:`~svmref.certify`, or the reason that there are none."""

    alpha: Any = None
    b: Any = None
    w: Any = None
    #: "solved"; "infeasible" if the classes cannot be separated; "refused" if the solver gave up;
    #: or "unsupported" if it does not claim to solve such problems.
    status: str = "solved"

    @classmethod
    def of(cls, result: Any) -> Answer:
        """Accept an array ``alpha``, ``(alpha, b)``, a mapping, or an object with those names."""
        if isinstance(result, tuple) and len(result) <= len(cls._fields):
            return cls(*result)
        if isinstance(result, Mapping):
            return cls(**{name: result[name] for name in cls._fields if name in result})
        if hasattr(result, "__len__") and not hasattr(result, "alpha"):
            return cls(result)
        alpha, b, w = (getattr(result, name, None) for name in ("alpha", "b", "w"))
        return cls(alpha, b, w)

    @classmethod
    def from_solver(cls, solver: Any, problem: Formulation) -> Answer:
        """Call ``solver(problem)``, and turn our two refusals into their statuses."""
        try:
            result = solver(problem)
        except NotSeparableError:
            return cls(status="infeasible")
        except NotCertifiedError:
            return cls(status="refused")
        if hasattr(result, "fit"):
            from svmref.oracle.adapters import answer_of

            return answer_of(result, problem)
        return cls.of(result)

    def shaped(self, problem: Formulation) -> Answer:
        """Return the answer with its column vectors made flat."""
        d = problem.X.shape[1]
        w = _flat(self.w) if np.size(self.w) == d or hasattr(self.w, "toarray") else self.w
        return self._replace(
            alpha=_flat(self.alpha), b=_flat(self.b), w=None if self.w is None else w
        )

    def report(self, problem: Formulation, *, exact: bool = False, bound: Any = None) -> Report:
        """Certify the answer.

        If it has only w and b, the dual bound comes from the multipliers ``bound``, or else from
        the exact path. The report then has no figure of those multipliers.
        """
        if self.status != "solved":
            raise InputError(f"There is no answer to judge: its status is {self.status!r}.")
        alpha, b, w, _ = self.shaped(problem)
        if alpha is not None or w is None:
            return certify(problem, alpha=alpha, b=b, w=w, exact=exact)
        with suppress(NotCertifiedError, NotSeparableError):
            bound = solve(problem).alpha if bound is None else bound
        found = certify(problem, alpha=bound, b=b, w=w, exact=exact)
        return replace(found, kkt_violation=np.nan, worst_rows=())
