"""Certifying an answer that came from anywhere."""

from typing import Any

from svmref import checks
from svmref.certificate.gap import Certificate, judge
from svmref.formulations import Formulation


def certify(problem: Formulation, *, alpha: Any, b: Any = None) -> Certificate:
    """Certify multipliers, made feasible first, with the given bias or else their own."""
    working, centre = problem.centred()
    point = working.qp.point(working.qp.feasible(working.pack(alpha)))
    if b is None:
        bias = working.bias_at(point).value
    else:
        bias = checks.numbers(b, "b").reshape(working.qp.outputs)
        if centre is not None and point.w is not None:
            bias = bias + centre @ point.w
    return judge(working, point, bias, convex=working.is_convex())
