r"""Newton's method on w, inside the proximal point method on the dual (Rockafellar, 1976).

Adding :math:`\tfrac\tau2\|a - a_0\|^2` to the dual rounds off each hinge of the primal, which makes
it a smooth, piecewise quadratic function of :math:`z = (w, \lambda)`. With :math:`M` the matrix
that maps :math:`z` to the terms' gradients, and :math:`r` the ridge,

.. math:: a(z) = \operatorname{clip}\frac{\tau a_0 - Mz - p}{\tau + r}, \qquad
    \nabla = (w, \Delta) - M^\top a(z), \qquad
    \nabla^2 = \operatorname{diag}(I, 0) + M_J^\top M_J / (\tau + r),

where :math:`J` holds the terms that the clip leaves alone. Newton's method minimises that exactly;
then :math:`a_0 \leftarrow a(z)` and :math:`\tau` falls. The work depends little on C or on how the
features are scaled, which is what slows every coordinate method.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from svmref import limits
from svmref._runtime.arrays import EPS, Array
from svmref._runtime.jit import in_place, vectorised
from svmref._runtime.threads import checkpoint
from svmref.qp import DualPoint, StandardQP
from svmref.solvers.fast.proposal import Proposal, Request
from svmref.solvers.linear.operator import Operator, unknowns


def applies(qp: StandardQP) -> bool:
    """Whether the kernel is linear, with few enough weights for the Newton system."""
    return qp.gram.is_linear and unknowns(qp) < limits.NEWTON_UNKNOWNS


@vectorised
def rise(
    u: Array, m: Array, weight: Array, lower: Array, upper: Array, t: float
) -> tuple[float, float]:
    """Return the rise of −m·a, and its derivative, where a = clip(u − t·m·weight)."""
    slope, curvature = 0.0, 0.0
    for i in range(len(u)):
        free = u[i] - t * m[i] * weight[i]
        a = min(max(free, lower[i]), upper[i])
        slope -= m[i] * (a - min(max(u[i], lower[i]), upper[i]))
        curvature += m[i] * m[i] * weight[i] if a == free else 0.0
    return slope, curvature


def _balanced_rise(M: Operator, u: Array, m: Array, weight: Array, t: float) -> tuple[float, float]:
    """The same, where each of many groups keeps its sum."""
    lower, upper, moved = M.lower, M.upper, M.balanced(u - t * m * weight, weight)
    inside = np.flatnonzero((moved > lower) & (moved < upper))
    weighted = M.centred((m[inside] * np.sqrt(weight[inside]))[:, None], inside, weight)
    change = np.clip(moved, lower, upper) - np.clip(u, lower, upper)
    return -float(m @ change), float(np.vdot(weighted, weighted))


def line_search(
    slope: float,
    curvature: float,
    rise_at: Callable[[float], tuple[float, float]],
    longest: float = np.inf,
) -> float:
    """Find the zero of a rising, piecewise linear slope: Newton steps kept inside a bracket."""
    low, high, t = 0.0, np.inf, 1.0
    for _ in range(60):
        risen, bend = rise_at(t)
        value = slope + t * curvature + risen
        # A slight upward slope can still be far beyond the minimum, unless it bends up here.
        near = 1e-3 * slope <= value <= 1e-3 * min(-slope, t * (curvature + bend))
        if near or (value < 0 and t >= longest):
            break
        low, high = (t, high) if value < 0 else (low, t)
        guess = t - value / (curvature + bend) if curvature + bend > 0 else np.inf
        middle = 4 * t if high == np.inf else (low * high) ** 0.5 or high / 32
        t = guess if low < guess < high else middle
    return t


def _newton_step(H: Array, gradient: Array, weights: int, typical: float) -> Array:
    """Solve the Newton system. A multiplier that no term of J determines is only damped."""
    diagonal = H.reshape(-1)[:: len(H) + 1]
    diagonal[:weights] += 1
    diagonal[weights:] += 1e-9 * typical
    for jitter in (1e-15, 1e-12, 1e-9, 1e-6):
        diagonal *= 1 + jitter
        _, step, failed = lapack.dposv(H.T, -gradient)
        if not failed:
            break
    return np.asarray(step)


@in_place
def _clip(u: Array, lower: Array, upper: Array, a: Array, inside: Array) -> None:
    for t in range(len(u)):
        a[t], inside[t] = min(max(u[t], lower[t]), upper[t]), (lower[t] < u[t]) & (u[t] < upper[t])


@vectorised
def _move(u: Array, m: Array, weight: Array, t: float, enough: float) -> int:
    """Take t·m·weight from u. Return how many gradients that moves by ``enough``."""
    count = 0
    for i in range(len(u)):
        u[i] -= t * m[i] * weight[i]
        count += abs(t * m[i]) >= enough
    return count


def _length(M: Operator, u: Array, weight: Array, d: Array, m: Array, slope: float) -> float:
    """Return the best step along d, for which m = Md."""
    plain = partial(rise, u, m, weight, M.lower, M.upper)
    along = partial(_balanced_rise, M, u, m, weight) if M.groups else plain
    return line_search(slope, float(d[: M.weights] @ d[: M.weights]), along)


class _Minimum(NamedTuple):
    z: Array
    u: Array  #: a(z) before the clip
    steps: int
    ended: bool  #: False if the limit on steps stopped it


def _minimise(
    M: Operator, z: Array, u: Array, weight: Array, enough: float, limit: int
) -> _Minimum:
    """Take Newton steps until one is exact, or moves no gradient by more than ``enough``."""
    u, a, typical, decrease = u.copy(), np.empty(len(u)), float(weight.sum()) / len(u), 0.0
    inside, before = np.empty((2, len(u)), np.bool_)
    _clip(u, M.lower, M.upper, a, inside)
    H = M.normal(inside.nonzero()[0], weight)
    for steps in range(1, limit + 1):
        checkpoint()
        gradient = M.gradient(z, a)
        d = _newton_step(H.copy(), gradient, M.weights, typical)
        slope = float(gradient @ d)
        if not slope < 0:
            return _Minimum(z, u, steps, True)
        m = M.forward(d)
        t = _length(M, u, weight, d, m, slope)
        z, moving, decrease = z + t * d, _move(u, m, weight, t, enough), decrease - t * slope
        before, inside = inside, before
        _clip(M.balanced(u, weight), M.lower, M.upper, a, inside)
        changed = M.coupled(inside != before).nonzero()[0]
        # On one quadratic piece, a full step is the minimum.
        if (t == 1 and not len(changed)) or -t * slope < 1e-14 * decrease or not moving:
            return _Minimum(z, u, steps, True)
        if 2 * len(changed) > np.count_nonzero(inside):
            H = M.normal(inside.nonzero()[0], weight)
        elif len(changed):
            H += M.normal(changed[inside[changed]], weight)
            H -= M.normal(changed[before[changed]], weight)
    return _Minimum(z, u, limit, False)


class _Round(NamedTuple):
    """One proximal problem, and how far to go with it."""

    centre: Array  #: a₀
    weight: Array  #: 1/(τ + r)
    enough: float
    limit: int


def _minimise_near(M: Operator, z: Array, u: Array, task: _Round, reach: float) -> _Minimum:
    """The same, without the terms that the clip would hold if their gradient moved by ``reach``.

    If one of them has left its bound by the end, it goes on with a longer reach.
    """
    (centre, weight, enough, limit), steps = task, 0
    while True:
        a = np.minimum(np.maximum(u, M.lower), M.upper)
        # If every term can return to the centre, the equalities can be met. No term of a group
        # moves alone.
        kept = M.coupled((np.abs(u - a) <= reach * weight) | (a != centre), least=2)
        if not 0 < 3 * np.count_nonzero(kept) < len(u) - limits.NEWTON_SHRINK_TERMS:
            found = _minimise(M, z, u, weight, enough, limit - steps)
            return found._replace(steps=steps + found.steps)
        few = M.among(kept, a), z, u[kept], weight[kept]
        found = _minimise(*few, enough, (limit - steps) // 2)
        steps, reach = steps + found.steps, 2 * reach if found.ended else np.inf
        if found.ended:
            u = u - M.forward(found.z - z) * weight
            u[kept] = found.u
            z, u = found.z, M.balanced(u, weight)
            left = ~kept & (np.minimum(np.maximum(u, M.lower), M.upper) != a)
            if not M.coupled(left, least=2).any():
                return _Minimum(z, u, steps, True)


def _first_closeness(start: DualPoint) -> Array:
    """Return τ for each term. The rounded part of a hinge then spans twice the margin."""
    qp = start.qp
    if qp.ridge.all():  # a squared loss is smooth already
        return np.zeros(qp.size)
    unit = np.abs(qp.p).max() if qp.p.any() else np.abs(start.gradient).max() or 1.0
    widths = qp.upper - qp.lower
    boxed = np.isfinite(widths) & (widths > 0)
    usual = np.median(widths[boxed]) if boxed.any() else 2 * unit / (qp.gram.diagonal.mean() or 1)
    return np.asarray(2 * unit / np.where(boxed, widths, usual) * (qp.ridge == 0))


def _gap_estimate(qp: StandardQP, w: Array, a: Array, descent: Array) -> float:
    """Sum each term's slope times its room to move, over the objective."""
    room = np.minimum(np.where(descent > 0, qp.upper - a, a - qp.lower), np.abs(a).max())
    objective = w @ w / 2 + (qp.p + qp.ridge * a / 2) @ a
    return float(np.abs(descent) @ room / (abs(objective) + 1e-300))


def solve_by_newton(start: DualPoint, request: Request) -> Proposal:
    """Run proximal rounds until the KKT violation and the gap that one leaves are small enough."""
    qp, (M, z), a, closeness = start.qp, Operator.at(start), start.a, _first_closeness(start)
    scores, reach = M.forward(z), np.inf
    steps, allowed, moved, done = 0, min(request.steps, 600), np.inf, False
    # With no linear term the scores can all tend to 0, but what cancels in them does not.
    least = qp.unit if qp.p.any() else qp.gram.largest * float(np.abs(a).max())
    for _ in range(24):
        weight = 1 / (closeness + qp.ridge)
        u = M.balanced((closeness * a - scores - qp.p) * weight, weight)
        # Early rounds need only be roughly right.
        enough = 0.01 * moved if 30 * request.violation < moved < np.inf else 0.0
        # Once the violation is met, a long round is only chasing rounding errors.
        limit = min(allowed - steps, 25 if done else allowed)
        found = _minimise_near(M, z, u, _Round(a, weight, enough, limit), reach)
        steps, ended = steps + found.steps, found.ended
        if done and not ended:
            break
        centre, z, a = a, found.z, np.minimum(np.maximum(found.u, qp.lower), qp.upper)

        descent = closeness * (a - centre)  # minus the reduced gradient, where a is free
        last, moved = moved, float(np.abs(descent).max())
        done = ended and moved <= request.violation
        is_close = moved <= request.violation / 2 and not request.exact
        is_close = is_close and _gap_estimate(qp, z[: M.weights], a, descent) <= request.gap
        at_rounding = moved <= 16 * EPS * max(np.abs(scores).max(), least) or (
            done and moved > 0.9 * last
        )
        if not ended or is_close or at_rounding:
            break
        closeness, earlier, scores = closeness / 6, scores, M.forward(z)
        if request.settings.shrinking:  # a typical gradient will move less than it just has
            reach = float(np.linalg.norm(scores - earlier)) / qp.size**0.5
    return Proposal(a, None if M.groups else z[M.weights :], steps, done)
