"""The certificate of the float64 numbers that the caller receives.

A solver's answer can hold more digits than those: it works on centred rows, and refines its
multipliers beyond float64. Rounding then leaves margins just short of 1, and the primal charges C
for each shortfall. So the answer is rounded with care, and judged again as it is returned.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from svmref._runtime.arrays import EPS, Array
from svmref.certificate import noise
from svmref.certificate.gap import Certificate, certificate_of, margin_unit
from svmref.formulations import Formulation
from svmref.qp import DualPoint

#: A change in the relative gap below this is not worth another evaluation of the answer.
NEGLIGIBLE = 1e-13
#: A gap below this is not worth the digits that scaling takes from the multipliers.
TOLERABLE = 1e-10


class Returned(NamedTuple):
    """An answer to the centred problem, with the certificate of its stored numbers."""

    point: DualPoint
    b: Array
    certificate: Certificate


def as_returned(problem: Formulation, centre: Array | None, answer: Returned) -> Returned:
    """Round an answer to ``problem``, whose rows are the caller's less ``centre``, and judge it."""
    point, b, found = answer
    size = np.abs(b)
    if centre is not None:
        size = size + np.abs(centre) @ np.abs(_weights(problem, point, b))
    unit = margin_unit(point)
    error = found.rounding * unit + EPS * size.max()
    shortfall = error + min(point.multipliers.violation, 64 * error)
    allowed = max(NEGLIGIBLE * abs(found.primal), abs(found.gap) / 1000)
    floor = noise.cost_of(shortfall, point, point.free)
    if not floor > allowed:
        return answer

    # Any t·(w, b) is a primal point, and a t just above 1 clears every margin.
    best, least = _rounded(problem, centre, answer, floor, 1)
    lift, most = 2 * point.resolution / unit + EPS, min(64 * shortfall / unit, 1e-3)
    while lift < min(least - found.relative_gap, most) and least > TOLERABLE:
        lifted, gap = _rounded(problem, centre, answer, floor, 1 + lift)
        if gap < least:
            best, least = lifted, gap
        lift *= 4
    return best


def _rounded(
    problem: Formulation, centre: Array | None, answer: Returned, floor: float, t: float
) -> tuple[Returned, float]:
    """Return t times an answer, and its gap if every margin were evaluated a little too high."""
    point, b, found = answer
    qp, b = point.qp, t * b
    a = point.a if t == 1 else qp.feasible(np.where(point.a == qp.upper, 1, t) * point.a)
    w, biases = None if point.w is None else t * point.w, [b]
    if centre is not None and w is not None and problem.is_on_own_kernel:
        w = _with_exact_intercept(centre, w, b, qp.gram.column_sizes)
    # Otherwise the scores are those of the numbers that will be returned.
    if t != 1 or centre is not None or (w is None and np.any(point.remainder)):
        point = qp.point(a, w=w, hint=point.hint)
    if centre is not None:  # the machine holds b itself, and the caller sees b − centre·w
        w = _weights(problem, point, b)
        biases.append(b + [_intercept_error(centre, w, b, c) for c in range(len(b))])
    candidates = [problem.candidate_at(point, bias) for bias in biases]
    primal = max(problem.primal_value(candidate) for candidate in candidates)
    shrunk = candidates[-1].scaled(1 - point.resolution / margin_unit(point))
    worst = max(primal, problem.primal_value(shrunk))
    error, dual = problem.rounding_at(point), problem.dual_value(point)
    certify = partial(certificate_of, point, convex=found.convex, score_error=error, floor=floor)
    return Returned(point, b, certify(primal, dual)), certify(worst, dual).relative_gap


def _weights(problem: Formulation, point: DualPoint, b: Array) -> Array:
    return np.asarray(problem.machine_at(point, b).w)


def _with_exact_intercept(centre: Array, w: Array, b: Array, sizes: Array) -> Array:
    """Change the last digits of w so that b − centre·w falls nearly on a float64.

    That moves the scores too, by the ``sizes`` of the centred columns, so the sum of both errors is
    minimised.
    """
    w = w.copy()
    steps = np.arange(-4096, 4097)
    for c in range(len(b)):
        j = int(np.abs(centre * w[:, c]).argmax())
        grid = np.spacing(np.abs(centre) @ np.abs(w[:, c]) + abs(b[c]))
        start, digit = w[j, c], np.spacing(w[j, c])
        excess = _intercept_error(centre, w, b, c) + steps * (centre[j] * digit)
        moves = np.abs(steps * digit) * sizes[j]
        misses = np.abs(excess - grid * np.round(excess / grid)) + moves
        # The intercept is itself a float64 sum, so the likeliest steps are tried on it.
        tried = []
        for k in np.argpartition(misses, 16)[:16]:
            w[j, c] = start + steps[k] * digit
            error = _intercept_error(centre, w, b, c)
            tried.append((abs(error) + moves[k], w[j, c]))
        w[j, c] = min(tried)[1]
    return w


def _intercept_error(centre: Array, w: Array, b: Array, output: int) -> float:
    """Return by how much the float64 value of b − centre·w is above the true one."""
    used = np.flatnonzero(centre)
    products = [u * v for u in _halves(centre[used]) for v in _halves(w[used, output])]
    return math.fsum([(b - centre @ w)[output], -b[output], *np.concatenate(products)])


def _halves(values: Array) -> tuple[Array, Array]:
    """Split into parts of 26 bits, whose products are exact (Veltkamp)."""
    scaled = (2**27 + 1) * values
    high = scaled - (scaled - values)
    return high, values - high
