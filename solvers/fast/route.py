"""Which hand-written methods can take a problem, and in what order they are tried."""

from collections.abc import Callable

import numpy as np

from svmref import limits
from svmref.equalities import Linked
from svmref.qp import DualPoint, StandardQP
from svmref.solvers.fast.general import needs_restating, solve_restated
from svmref.solvers.fast.one_block import is_one_block, solve_as_one_block
from svmref.solvers.fast.proposal import Proposal, Request
from svmref.solvers.least_squares import direct
from svmref.solvers.linear import coordinates, low_rank, newton
from svmref.solvers.linear.operator import unknowns
from svmref.solvers.smo.engine import solve_by_smo


def _smo(start: DualPoint, request: Request) -> Proposal:
    return (solve_restated if needs_restating(start.qp) else solve_by_smo)(start, request)


METHODS: dict[str, Callable[[DualPoint, Request], Proposal]] = {
    "smo": _smo,
    "small": solve_as_one_block,
    "direct": direct.solve_directly,
    "newton": newton.solve_by_newton,
    "coordinates": coordinates.descend_by_coordinates,
    "low rank": low_rank.solve_at_low_rank,
}


def keeps_equalities(qp: StandardQP) -> bool:
    """Whether the hand-written methods can keep this problem's equalities."""
    many = isinstance(qp.equalities, Linked) and len(qp.equalities.total) > limits.LINKED_EQUALITIES
    return not many or qp.has_linked_biases


def choose_route(qp: StandardQP) -> list[str]:
    """Name the methods to try, the likeliest to be quick first. SMO takes whatever is left."""
    smo, is_large = smo_route(qp), qp.size > limits.EXACT_ROWS
    first = ["direct"] if direct.applies(qp) else []
    if low_rank.applies(qp) and smo[0] == "smo" and not first:
        return ["smo", "low rank", smo[-1]]
    # SMO's own Newton steps are quick while few variables are free. A smooth loss frees many.
    if not qp.gram.is_linear or (smo == ["small"] and not is_large and not qp.ridge.any()):
        return first + smo
    width = unknowns(qp)
    second = ["newton"] if width < qp.size and newton.applies(qp) else []
    is_wide, is_sparse = width > limits.SWEEPS_FIRST_UNKNOWNS, not isinstance(qp.gram.X, np.ndarray)
    is_smooth = bool(second) and qp.ridge.all()  # then Newton's method needs only a few steps
    if is_smooth and is_sparse and width**3 < limits.NEWTON_SPARSE_WORK * qp.gram.X.size:
        return second + smo
    if is_large and (is_wide or is_sparse) and not np.isinf(qp.lower).any():
        return ["coordinates" if coordinates.applies(qp) else "smo", *second, *smo]
    return (first if is_wide and not is_large else second or first) + smo


def smo_route(qp: StandardQP) -> list[str]:
    """Name SMO's forms. The block engine is the quicker to a loose goal on a larger problem."""
    if not is_one_block(qp):
        return ["smo"]
    return ["small"] if qp.gram.n <= limits.EXACT_ROWS else ["smo", "small"]
