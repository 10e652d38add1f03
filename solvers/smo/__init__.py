"""The SMO engine: block decomposition for the standard QP, in Numba and BLAS."""

from typing import Any

from svmref.solvers.smo.engine import solve_by_smo

__all__ = ["solve_by_smo"]


def descend(start: Any, target: Any, gap: Any, limit: Any, settings: Any, *, single: Any) -> Any:
    from svmref.solvers.proposal import Request

    return solve_by_smo(start, Request(target, gap, limit, single, settings))
