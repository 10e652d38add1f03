"""Certifying an answer that came from anywhere."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from svmref import checks
from svmref.arrays import EPS, Array
from svmref.certificate import noise
from svmref.certificate.exact import ExactProblem, source_rows
from svmref.certificate.gap import least_lifted, margin_unit
from svmref.certificate.rational import Exact
from svmref.certificate.rational import exact as fractions
from svmref.certificate.report import DUST, Report, Residuals, Violation
from svmref.equalities import wrong_way
from svmref.errors import InputError
from svmref.formulations import Candidate, Formulation
from svmref.formulations.two_planes import TwoPlanes
from svmref.qp import Point, project

#: Larger values are as wrong as these, and their squares would overflow.
HUGE = 1e70


class Evaluation(NamedTuple):
    """An answer on the centred problem, in float64."""

    dual: Point  #: the multipliers, made feasible
    given: Point  #: the multipliers as they came, which make the machine unless w came too
    candidate: Candidate
    b: Array  #: the candidate's bias, in the user's coordinates
    rounding: float
    blur: float


def certify(
    problem: Formulation,
    *,
    alpha: Any = None,
    b: Any = None,
    w: Any = None,
    exact: bool = False,
    repair: bool = True,
) -> Report:
    """Judge anybody's answer from the data, without running a QP solver.

    Parameters
    ----------
    alpha
        The multipliers, in the shape that the formulation states. They give the dual bound, once
        they are feasible. Without them there is no bound, and the verdict is "undecided".
    b
        The bias to judge. By default, the best one for this w.
    w
        The weights, for the linear kernel. By default, those that ``alpha`` makes.
    exact
        Evaluate both objectives in rational arithmetic.
    repair
        Whether to move infeasible multipliers to a feasible point, or to reject them. A move of
        more than ``tol`` times the largest multiplier makes the verdict "suboptimal".

    >>> from svmref.formulations import SoftMargin
    >>> problem = SoftMargin([[3, 3], [4, 3], [1, 1]], [1, 1, -1], C=1 / 8)
    >>> [certify(problem, alpha=[1 / 8, 0, 1 / 8], b=b).verdict() for b in (-0.75, -0.5, -0.4)]
    ['optimal', 'optimal', 'suboptimal']
    """
    if not isinstance(problem, Formulation):
        raise InputError(f"certify takes a convex formulation such as SoftMargin, not {problem!r}.")
    if alpha is None and w is None:
        raise InputError("Give alpha, or w for the linear kernel, or both.")
    # b can be mapped back from centred rows only if they are the standard QP's own.
    working, centre = (problem, None) if source_rows(problem) is None else problem.centred()
    qp = working.qp
    a = None if alpha is None else working.pack(alpha)
    w, b = _weights(problem, w, qp.outputs), _per_output(b, "b", qp.outputs)
    with np.errstate(over="ignore", invalid="ignore"):
        found = _evaluate(problem, working, centre, a, w, b)
        residuals = Residuals() if a is None else _residuals(a, found.dual)
        if not repair and residuals.relative > DUST:
            raise InputError(
                f"alpha is infeasible: it is up to {residuals.box:.3g} outside its bounds, and "
                f"misses an equality by {residuals.equality:.3g}."
            )
        if exact:
            bounds = _exact_bounds(problem, working, centre, found, w, keep_b=b is not None)
        else:
            primal = _primal(working, found.candidate, found.dual, found.blur)
            bounds = primal, working.dual_value(found.dual)
        return _report(problem, working, found, residuals, *bounds, a is not None, exact)


def _finite(values: Any, name: str) -> Array:
    values = checks.numbers(values, name)
    if not np.isfinite(values).all():
        raise InputError(f"{name} contains {'NaN' if np.isnan(values).any() else 'infinity'}.")
    return np.asarray(np.clip(values, -HUGE, HUGE))


def _per_output(values: Any, name: str, outputs: int) -> Array | None:
    if values is None:
        return None
    values = _finite(values, name)
    if values.size != outputs:
        raise InputError(
            f"{name} must hold {outputs} number(s), one per output, not {values.size}."
        )
    return np.asarray(values.reshape(outputs))


def _weights(problem: Formulation, w: Any, outputs: int) -> Array | None:
    """Return w with shape (features, outputs)."""
    if w is None:
        return None
    if not problem.gram.is_linear:
        raise InputError("w can be judged only with the linear kernel. Give alpha.")
    w, d = _finite(w, "w"), problem.X.shape[1]
    if np.atleast_2d(w).shape != (outputs, d):
        raise InputError(f"w must have shape {(outputs, d)[outputs == 1 :]}, not {w.shape}.")
    return np.asarray(np.atleast_2d(w).T)


def _has_bias(problem: Formulation) -> bool:
    return vars(problem).get("bias") != "none"


def _was_repaired(given: Point, dual: Point) -> bool:
    """A repair at the level of rounding is no change of machine."""
    return bool(np.abs(given.a - dual.a).max() > DUST * np.abs(dual.a).max())


def _evaluate(
    problem: Formulation,
    working: Formulation,
    centre: Array | None,
    a: Array | None,
    w: Array | None,
    b: Array | None,
) -> Evaluation:
    qp = working.qp
    a = None if a is None else np.clip(a, -HUGE, HUGE)
    given = dual = qp.point(qp.feasible(a))
    if w is None and a is not None and not np.array_equal(a, dual.a):
        given = dual.moved_to(a)
    own, weights = working.bias_at(dual).value, given.w if w is None else w
    candidate = working.candidate_at(given, own) if w is None else working.candidate_of(w, own)
    if w is None and centre is not None and _was_repaired(given, dual):
        # Centring changes w = Σ α y x unless Σ α y = 0.
        weights = np.asarray(problem.X.T @ given.coef)
        candidate = working.candidate_of(weights, own)
    shift = np.zeros(qp.outputs) if centre is None or weights is None else centre @ weights
    if b is None:
        inner = _best_bias(working, candidate, dual)
    elif centre is None or weights is None:
        inner = b
    else:  # far from the origin these two cancel most of their digits
        used = np.flatnonzero(centre)
        inner = (fractions(centre[used]) @ fractions(weights[used]) + b).astype(float)

    rounding = max(dual.rounding, working.rounding_at(dual)) + EPS * np.abs(inner).max()
    if w is None:
        blur = noise.blur_of_multipliers(working if b is None else problem, dual)
    else:
        rounding += noise.blur_of_weights(working, w, inner)
        blur = 0.0
    if b is not None and weights is not None and centre is not None:
        blur += noise.blur_of_weights(problem, weights, b)
    outer = inner - shift if b is None else b
    return Evaluation(dual, given, candidate._replace(b=inner), outer, rounding, rounding + blur)


def _best_bias(problem: Formulation, candidate: Candidate, dual: Point) -> Array:
    """Return the b of least primal value for the candidate's w, starting from its own."""
    if not _has_bias(problem):
        return candidate.b

    def value(b: Array) -> float:
        return float(np.fmin(problem.primal_value(candidate._replace(b=b)), 1e300))

    choices, multipliers = [candidate.b], dual.multipliers
    if problem.has_free_bias and len(multipliers.value) == len(candidate.b):
        choices.append(multipliers.value)  # for several outputs, the answer of an LP
    # No row asks for a bias further from the dual's own than this.
    moved = np.abs(candidate.scores - problem.candidate_at(dual, candidate.b).scores).max()
    radius, b = 2 * (multipliers.violation + moved), min(choices, key=value)
    for step in radius * np.eye(len(b)) if 0 < radius < np.inf else ():
        along = optimize.minimize_scalar(
            lambda t, b=b, step=step: value(b + t * step), bounds=(-1, 1), options={"xatol": 1e-13}
        )
        b = min([b, b + along.x * step], key=value)
    return b


def _residuals(a: Array, dual: Point) -> Residuals:
    qp = dual.qp
    box = np.maximum(qp.lower - a, a - qp.upper).max(initial=0)
    equality = np.abs(qp.equalities.excess(np.clip(a, -HUGE, HUGE))).max(initial=0)
    moved = np.abs(a - dual.a).max()
    size = np.abs(dual.a).max() or moved or 1.0
    return Residuals(float(box), float(equality), float(moved), float(moved / size))


def _primal(problem: Formulation, candidate: Candidate, dual: Point, blur: float) -> Any:
    """Return the primal value, forgiving margins that fall short by no more than ``blur``."""
    if not _has_bias(problem) and (candidate.b != 0).any():
        return np.inf
    value = problem.primal_value(candidate)
    return least_lifted(problem, candidate, blur / margin_unit(dual), value)


def _exact_bounds(
    problem: Formulation,
    working: Formulation,
    centre: Array | None,
    found: Evaluation,
    w: Array | None,
    *,
    keep_b: bool,
) -> tuple[Any, Any]:
    """Evaluate both objectives on the user's own rows, since centring can round."""
    rational = ExactProblem(problem)
    dual = rational.point(rational.feasible(found.dual.a))
    if w is None:
        repaired = _was_repaired(found.given, found.dual)
        given = rational.point(fractions(found.given.a)) if repaired else dual
        candidate, weights = rational.candidate_at(given, found.b), given.w
    else:
        candidate, weights = rational.candidate_of(w, found.b), fractions(w)
    if centre is not None and weights is not None and not keep_b:
        candidate = candidate._replace(b=found.candidate.b - centre @ weights)
    primal = _primal(problem, candidate, found.dual, found.blur)
    if not isinstance(primal, Exact) and primal < np.inf:
        raise InputError(f"Exact arithmetic is not available for {type(problem).__name__}.")
    return primal, problem.dual_value(dual)


def _reduced_gradient(problem: Formulation, found: Evaluation) -> Array:
    """Return G + Aᵀλ, with the candidate's decision values in place of the dual point's."""
    dual, qp, rows = found.dual, problem.qp, source_rows(problem)
    gradient = dual.gradient + qp.equalities.spread(dual.multipliers.value)
    if rows is None:
        return np.asarray(gradient)
    free = problem.has_free_bias and len(dual.multipliers.value) == qp.outputs > 1
    own = problem.candidate_at(
        dual, dual.multipliers.value if free else problem.bias_at(dual).value
    )
    change = (found.candidate.scores - own.scores) + (found.candidate.b - own.b)
    return np.asarray(gradient + project(change[rows], qp.rows, qp.directions))


def _worst_rows(problem: Formulation, found: Evaluation, gradient: Array) -> tuple[Violation, ...]:
    qp, rows = problem.qp, source_rows(problem)
    if rows is None:
        return ()
    amounts = np.zeros(problem.n)
    pull = wrong_way(gradient, found.dual.a, qp.lower, qp.upper) * qp.violation_scale
    np.fmax.at(amounts, rows[qp.rows], pull)
    worst = np.argsort(-amounts, kind="stable")[:5]
    noticeable = worst[amounts[worst] > 16 * found.blur * qp.violation_scale]
    return tuple(Violation(int(row), float(amounts[row])) for row in noticeable)


def _as_float(value: Any, otherwise: float) -> float:
    return float(value) if abs(value) < 1e300 else otherwise


def _report(
    problem: Formulation,
    working: Formulation,
    found: Evaluation,
    residuals: Residuals,
    primal: Any,
    dual: Any,
    has_dual: bool,
    exact: bool,
) -> Report:
    point, qp = found.dual, working.qp
    P, D = _as_float(primal, np.inf), _as_float(dual, -np.inf) if has_dual else -np.inf
    gradient = _reduced_gradient(working, found)
    error = 0.0 if exact else found.rounding * np.abs(point.a).sum()
    excuse = noise.cost_of(found.blur, point, gradient)
    size, blur = max(abs(P), abs(D)), found.blur / margin_unit(point)
    if size == np.inf:
        gap = relative_gap = np.inf
        # Noise as wide as the margin can put a row on the wrong side of a hard one.
        within_noise = blur > 0.1 and not _worst_rows(working, found, gradient)
        rounding, relative_blur = 0.0, np.inf if within_noise else 0.0
    else:
        gap = float(abs(primal - dual))
        scale = np.inf if size <= noise.zero_level(qp) else size
        relative_gap, rounding, relative_blur = gap / scale, error / scale, excuse / scale

    modulus = vars(problem)["delta"] if isinstance(problem, TwoPlanes) else 1.0
    convex = working.is_convex(2000) and working.is_convex()  # a sample fails sooner
    w_error = np.inf
    if convex and modulus and gap < np.inf:
        lift = min(16 * blur, 1e-4) * np.sqrt(abs(found.candidate.norm2))
        w_error = np.sqrt(2 * (gap + error) / modulus) + lift
    return Report(
        primal=P,
        dual=D,
        relative_gap=float(relative_gap),
        kkt_violation=point.multipliers.violation * qp.violation_scale if has_dual else np.nan,
        rounding=float(rounding),
        convex=convex,
        problem=problem,
        b=float(found.b[0]) if qp.outputs == 1 else found.b,
        residuals=residuals,
        worst_rows=_worst_rows(working, found, gradient) if has_dual else (),
        w_error=float(w_error),
        blur=float(relative_blur),
        has_dual=has_dual,
        exact=exact,
    )
