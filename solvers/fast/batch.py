"""Many binary classifiers on the rows of one problem: pairs of classes, folds, values of C.

Stating each as a formulation takes longer than solving it. So their standard QPs are laid end to
end, and each thread hands its share to :mod:`.small` in one call. What that does not certify is
left to ``solve``.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from svmref import limits
from svmref._runtime.arrays import EPS, Array
from svmref._runtime.threads import share
from svmref.certificate import Certificates
from svmref.formulations import Formulation, LeastSquares, NuMargin, SoftMargin
from svmref.kernels import Linear
from svmref.kernels.gram import Gram
from svmref.kernels.native import CompiledGram
from svmref.qp import StandardQP
from svmref.solvers.fast import small
from svmref.solvers.fast.kernel_rows import KernelRows, most_served
from svmref.solvers.fast.polish import EXACT, EXACT_GAP, NEAR_BOUND
from svmref.solvers.settings import Settings
from svmref.solvers.solution import ROUNDING_TOL

#: The steps that a fit may take for each variable. It gets few in float32, where Newton cannot
#: help, and if it is large, since ``solve`` has better methods for one that is also hard.
SWEEPS, FEW_SWEEPS = 100, 6


class Fits(NamedTuple):
    """The answers: a row for each factor on C, and a column for each subset."""

    beta: Array  #: y·α, with a column for each entry of ``rows`` instead; a start, if not solved
    b: Array
    rho: Array  #: the margin, which is 1 but for ν
    steps: Array
    solved: Array
    certificates: list[Certificates]


def applies(whole: Formulation, solver: str, settings: Settings) -> bool:
    """Whether :func:`solve_subsets` takes this method with these options."""
    plain = solver == "fast" and settings.max_iter < 0 and not settings.verbose
    plain = plain and settings.kkt_bound >= settings.tol
    return plain and isinstance(whole, SoftMargin | LeastSquares | NuMargin)


def solve_subsets(
    whole: Formulation,
    starts: Array,
    rows: Array,
    signs: Array,
    settings: Settings,
    *,
    factors: Sequence[float] = (1.0,),
    nus: Array | None = None,
    centre: Array | None = None,
) -> Fits:
    """Solve the method ``whole`` on each subset ``rows[starts[s]:starts[s + 1]]``, with its signs.

    The labels of ``whole`` are not used. Its C is multiplied by each of the rising ``factors``; for
    ν-SVC, ``nus`` has each subset's ν. ``centre`` is what was taken from its rows, if it is
    centred. If ``whole`` is small, the answers are exact.
    """
    if whole.make_gram is Gram:
        whole = whole.using(partial(CompiledGram, exact=False))
    sizes, exact = starts[1:] - starts[:-1], whole.n <= limits.EXACT_ROWS
    beta = np.zeros((len(factors), len(rows)))
    found = np.zeros((len(factors), len(sizes), small.MULTIPLIERS + 2))
    taken = _worth_taking(whole, sizes, len(factors), settings.cache_size)
    if not taken.any():
        nothing, none = found[..., 0], np.zeros(len(sizes))
        certificates = [Certificates(none, none, none, none)] * len(factors)
        return Fits(beta, nothing, nothing + 1, nothing.astype(np.intp), nothing > 0, certificates)

    qp, convex = whole.qp, whole.is_convex(limits.MERCER_ROWS)
    taken &= convex or np.isfinite(qp.upper).all()
    if nus is not None:  # an infeasible ν is for its formulation to refuse
        sides = [np.add.reduceat(qp.upper[rows] * (signs == y), starts[:-1]) for y in (-1, 1)]
        taken &= nus * sum(sides) <= 2 * np.minimum(*sides)
    gram, tol = small.with_rows(qp.gram), min(settings.tol, EXACT_GAP if exact else np.inf)
    kernel, aim = KernelRows(gram, sizes[taken], tol, settings.cache_size), tol / (1 + 3 * exact)
    origin = 0.0 if centre is None else float(np.linalg.norm(centre))

    def solve_some(subsets: slice) -> None:
        terms = slice(starts[subsets.start], starts[subsets.stop])
        own = starts[subsets.start : subsets.stop + 1] - terms.start
        own_nus = None if nus is None else nus[subsets]
        order, stated = _stated(qp, own, rows[terms], signs[terms], own_nus)
        betas, founds = np.zeros(beta[:, terms].shape), np.zeros(found[:, subsets].shape)
        for warm, (source, numbers) in enumerate(kernel.sources(stated.rows)):
            in_full = source[1].dtype == np.float64 and sizes[subsets].max() <= limits.EXACT_ROWS
            sweeps = SWEEPS if in_full else FEW_SWEEPS
            goal = small.Goal(aim / qp.violation_scale, aim, sweeps, 2000)
            problems = stated._replace(rows=numbers, origin=origin)
            small.solve(source, problems, factors, warm, goal, betas, founds)
        beta[:, terms][:, order], found[:, subsets] = betas, founds

    share(solve_some, _shares(sizes, taken, kernel.most_rows))
    found[..., small.VIOLATION] *= qp.violation_scale
    certificates, solved = _judged(found, gram, settings.tol, exact=exact, convex=convex)
    b, second = found[..., small.MULTIPLIERS], found[..., small.MULTIPLIERS + 1]
    rho, steps = np.ones(b.shape), found[..., small.STEPS].astype(np.intp)
    if qp.offset:
        b = qp.offset * np.add.reduceat(beta, starts[:-1], axis=1)
    if nus is not None:  # the multipliers of the classes −1 and +1 are b + ρ and b − ρ
        b, rho = (b + second) / 2, (b - second) / 2
    return Fits(beta, b, rho, steps, solved & taken, certificates)


def _judged(
    found: Array, gram: Gram, tol: float, *, exact: bool, convex: bool
) -> tuple[list[Certificates], Array]:
    """Return the certificates of what was found, and mark the fits that count as solved."""
    objective, gap, worst, violation, unit, cancelling, nearest = found.transpose(2, 0, 1)[:7]
    rounding = gram.precision * cancelling / np.maximum(unit, 1e-300) + EPS
    bounds = zip(gap - objective, -objective, violation, rounding, strict=True)
    certificates = [Certificates(*each, convex=convex) for each in bounds]
    gaps = np.array([each.relative_gaps for each in certificates])
    solved = (np.maximum(gaps, violation) <= tol) & (rounding <= ROUNDING_TOL)
    if exact:
        solved &= (gaps <= EXACT_GAP) & (rounding <= EXACT)
        solved &= violation <= EXACT * np.maximum(unit, 1)
        solved &= nearest > NEAR_BOUND
    return certificates, solved & (worst <= max(tol * (not exact), small.HARMLESS) * abs(objective))


def _worth_taking(whole: Formulation, sizes: Array, factors: int, cache_size: float) -> Array:
    """Mark the subsets on which ``solve`` would not be as quick."""
    most = limits.SMALL_TERMS
    if len(sizes) * factors == 1:  # then the threads can only share the one problem
        most = limits.EXACT_ROWS
    elif type(whole.kernel) is Linear:  # Newton's method on w is made for rows of few features
        most = min(most, max(limits.EXACT_ROWS, 2 * whole.X.shape[1]))
    elif factors == 1 and sizes.max() > limits.EXACT_ROWS:
        # Of larger ones, block SMO computes only the kernel values that it needs.
        most = min(most, max(limits.EXACT_ROWS, most_served(whole.gram, sizes, cache_size)))
    return np.asarray((sizes <= most) & (whole.n > limits.EXACT_ROWS or small.pays(sizes)))


def _stated(
    qp: StandardQP, starts: Array, rows: Array, y: Array, nus: Array | None
) -> tuple[Any, small.Problems]:
    """State some subsets' QPs from that of the whole, and return the order of their terms."""
    order: Any = slice(None)
    groups = np.array([starts[:-1], starts[1:]]).T.copy()
    totals = np.zeros((len(groups), len(qp.equalities.total)))
    if nus is not None:  # each class is a group, whose multipliers sum to νn/2
        subset = np.repeat(np.arange(len(nus)), np.diff(starts))
        order, negatives = np.lexsort((y, subset)), np.bincount(subset, y < 0).astype(np.intp)
        rows, y = rows[order], y[order]
        groups = np.column_stack([starts[:-1], starts[:-1] + negatives, starts[1:]])
        totals = np.outer(nus * np.bincount(subset, qp.upper[rows]) / 2, [-1, 1])
    ends = y * qp.lower[rows], y * qp.upper[rows]
    terms = y * qp.p[rows], np.minimum(*ends), np.maximum(*ends), qp.ridge[rows]
    diagonal = qp.gram.diagonal[rows] + qp.offset
    kernel = float(qp.offset), small.bound_of(qp.gram)
    return order, small.Problems(rows, *terms, diagonal, groups, totals, *kernel)


def _shares(sizes: Array, taken: Array, most_rows: float) -> list[slice]:
    """Split the subsets that are ``taken`` into runs: enough for all threads, and none long."""
    work = (sizes * (sizes + 200.0)).cumsum()  # in nanoseconds, roughly
    if work[-1] < 3e5 and taken.all():
        return [slice(0, len(sizes))]
    each = min(max(work[-1] / 16, 3e5), 2e7)
    runs = work // each + sizes.cumsum() // most_rows
    cuts = np.flatnonzero(np.diff(runs, prepend=-1, append=-1))
    if not taken.all():
        cuts = np.union1d(cuts, np.flatnonzero(~taken) + np.array([[0], [1]]))
    return [slice(first, last) for first, last in pairwise(cuts.tolist()) if taken[first]]
