"""Small problems from start to finish in compiled code: SMO, Newton steps and the duality gap.

They are standard QPs of one output, in the variables β = s·a, so that the Hessian is the kernel
matrix (but for the offset and the ridge) and every equality is the sum over a group.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svmref import limits
from svmref._runtime.arrays import EPS, Array
from svmref._runtime.jit import compiled, in_place
from svmref.equalities import absorb, group_excess, group_multipliers
from svmref.kernels import Polynomial
from svmref.kernels.gram import Gram
from svmref.kernels.native import CompiledGram, lanes
from svmref.solvers.fast.free_set import newton_steps
from svmref.solvers.fast.warm_start import stretch
from svmref.solvers.smo import inner, shrinking
from svmref.solvers.smo.block import add_missing_rows, open_block, room_for

#: What is found about each problem, by column: the QP's objective; the duality gap; the same if
#: every score were off by its rounding error; the KKT violation; the size of a margin; the size of
#: what cancels in a score; the least distance of a free variable from a bound, beside the largest
#: variable; the steps; and then each group's multiplier.
OBJECTIVE, GAP, WORST_GAP, VIOLATION, UNIT, CANCELLING, NEAREST, STEPS, MULTIPLIERS = range(9)
#: A worst gap under this counts as none.
HARMLESS = 1e-11
#: The entries that SMO may scan for one problem in one call, so that Ctrl-C is soon heard.
_MOST_WORK = 8e8
_NEWTON_FREE = limits.NEWTON_FREE


class Problems(NamedTuple):
    """The terms of many problems, end to end, each problem's in the order of its groups."""

    rows: Array
    p: Array
    lower: Array
    upper: Array
    ridge: Array
    diagonal: Array  #: the kernel's, with the offset
    starts: Array  #: where each group starts and the last ends, shape (problems, groups + 1)
    totals: Array  #: Δ, shape (problems, groups); no column if there is no equality
    offset: float
    #: A bound on the kernel's values where its diagonal is none, since it is indefinite; else 0.
    bound: float = 0.0
    #: For a linear kernel on centred rows, how far the user's origin is. The bias rounds with it.
    origin: float = 0.0


class Goal(NamedTuple):
    """When a problem is done. Rounding ends it too, so a violation of 0 means as near as can be."""

    violation: float
    gap: float
    sweeps: int  #: it may take so many steps for each variable,
    steps: int  #: and so many more


class _Problem(NamedTuple):
    """One of them at one value of C."""

    p: Array
    lower: Array
    upper: Array
    ridge: Array
    group: Array
    starts: Array
    totals: Array
    sizes: Array  #: a kernel value is at most the geometric mean of its two terms' sizes
    origin: float


class _Scratch(NamedTuple):
    gradient: Array
    spare: Array
    ones: Array
    v: Array  #: minus the reduced gradient, in the kernel values' precision
    free: Array
    by_group: Array


@in_place
def _cancelling(beta: Array, sizes: Array) -> float:
    """Return the size of what cancels in a score. Independent errors add in squares."""
    squares, widest = 0.0, 0.0
    for t in range(len(beta)):
        squares, widest = squares + sizes[t] * beta[t] ** 2, max(widest, sizes[t] * (beta[t] != 0))
    return float((squares * widest) ** 0.5)


@in_place
def descend(
    block: Any, qp: _Problem, work: _Scratch, beta: Array, goal: float, limit: int, newton: Any
) -> int:
    """Reach a KKT violation of ``goal`` in about ``limit`` steps at most, and return their number.

    SMO finds the free set quickly, and Newton's method the last digits. It first runs when SMO has
    reached the violation ``newton``, which is None in float32, or has taken two steps for each
    variable. From then on they take turns, and SMO gets about twice as much time.
    """
    (Q, place), v, free = block[:2], work.v, work.free
    size, groups, lower, upper = len(v), len(qp.totals), qp.lower, qp.upper
    steps, spent, turn, aim, starts = 0, 0, limit, goal, qp.starts[: groups + (groups > 0)]
    if newton is not None:
        turn, aim = 2 * size + 10, max(goal, newton)
    while steps < limit:
        turn = min(turn, limit - steps)
        given = block, (v, beta, lower, upper), starts, aim, turn
        is_short = min(size, turn) <= shrinking.FIRST_TURN
        taken = inner.take_steps(*given) if is_short else shrinking.descend(*given)
        steps, spent = steps + taken, spent + taken
        if taken < turn and aim == goal:
            break
        if newton is not None:
            m, aim = 0, goal
            for t in range(size):
                free[m] = t
                m += lower[t] < beta[t] < upper[t]
            # Twice the time of a factor, in steps of SMO.
            cost = (m**3 / 50 + 4 * m * m + m * size / 2 + 400) / (size + 50)
            turn = int(cost - spent) + 1 if m <= _NEWTON_FREE else size
            if turn <= 1:
                for j in range(m):
                    if place[free[j]] < 0:
                        inner.compute_row(block, free[j])
                made = newton_steps(Q, place, v, beta, lower, upper, qp.group, groups, free[:m])
                spent = int(cost + made * (m * m / 3 + 30 * m) / (size + 50)) + 1
                steps, turn = steps + spent // 2, spent // 2 + 4
                # Rounding grows with β, and under it the steps would only follow its errors.
                aim = goal = max(goal, EPS * _cancelling(beta, qp.sizes))
    return steps


@in_place
def _sum_gradient(block: Any, beta: Array, p: Array, out: Array, lost: Array, quick: bool) -> None:
    """Write Qβ + p to ``out``. The sums cancel many digits, so what each drops is carried along.

    If ``quick``, the rows that have not been computed yet are summed plainly, and not kept.
    """
    Q, place = block[:2]
    for t in range(len(p)):
        out[t], lost[t] = p[t], 0.0
    quick = quick and add_missing_rows(block, beta, out)
    for i in range(len(p)):
        if beta[i] != 0 and not (quick and place[i] < 0):
            if place[i] < 0:
                inner.compute_row(block, i)
            at, weight = np.uintp(place[i]), beta[i]
            for k in range(np.uintp(len(p))):
                term = weight * Q[at, k] - lost[k]
                total = out[k] + term
                out[k], lost[k] = total, (total - out[k]) - term


@in_place
def _gain(gradient: float, below: float, above: float, ridge: float) -> float:
    """Return how far one term could lower the objective at this w, with so much room each way."""
    room = below if gradient > 0 else above
    room = abs(gradient) / ridge if ridge > 0 and ridge * room > abs(gradient) else room
    return room * (abs(gradient) - ridge * room / 2) if gradient and room else 0.0


@in_place
def _measure(qp: _Problem, work: _Scratch, beta: Array, found: Array) -> tuple[float, float]:
    """Fill in ``found`` and v. Return the rounding error in a score: ours, and the user's.

    The primal value exceeds the dual by the sum of the terms' gains.
    """
    p, lower, upper, ridge, group, _, totals, sizes, origin = qp
    G, by_group = work.gradient, work.by_group
    objective, largest, linear, score = 0.0, 1e-300, 0.0, 0.0
    for t in range(len(beta)):
        objective += beta[t] * (G[t] + p[t]) / 2
        largest, linear = max(largest, abs(beta[t])), max(linear, abs(p[t]))
        score = max(score, abs(G[t]))
    found[OBJECTIVE], found[UNIT] = objective, linear or score
    found[CANCELLING] = _cancelling(beta, sizes)
    gap, worst, violation, nearest, bias = 0.0, 0.0, 0.0, np.inf, 0.0
    if len(totals):
        violation = group_multipliers(G, beta, lower, upper, group, work.ones, by_group)
    for g in range(len(totals)):
        found[MULTIPLIERS + g], bias = by_group[0, g], max(bias, abs(by_group[0, g]))
    noise = 4 * EPS * (found[CANCELLING] + found[UNIT])
    error = noise + 4 * EPS * (bias + origin * (2 * abs(objective)) ** 0.5)

    for t in range(len(beta)):
        reduced = G[t] + found[MULTIPLIERS + group[t]]
        work.v[t], below, above = -reduced, beta[t] - lower[t], upper[t] - beta[t]
        if (below > 0 and reduced > -error) or (above > 0 and reduced < error):
            gap += _gain(reduced, below, above, ridge[t])
            high = _gain(reduced + error, below, above, ridge[t])
            worst += max(high, _gain(reduced - error, below, above, ridge[t]))
            violation = max(violation, reduced * (below > 0), -reduced * (above > 0))
        if below > 0 and above > 0:
            nearest = min(nearest, below, above)
    found[GAP], found[WORST_GAP], found[VIOLATION] = gap, worst, violation
    found[NEAREST] = nearest / largest
    return noise, error


@in_place
def _solve_one(
    block: Any, qp: _Problem, work: _Scratch, aim: Goal, newton: Any, beta: Array, found: Array
) -> None:
    """Measure β afresh and descend from it, in turn, until it meets the goal."""
    goal, lifted = aim.violation / 2, False
    quick = newton is not None and aim.violation > 1e-7 and found[STEPS] > 0  # after float32
    for rounds in range(8):
        if len(qp.totals):
            rounding = 0.0
            for t in range(len(beta)):
                rounding += 4 * EPS * (abs(beta[t]) + abs(qp.totals[qp.group[t]]) / len(beta))
            group_excess(beta, qp.group, work.ones, qp.totals, work.by_group)
            absorb(work.by_group[0], beta, qp.lower, qp.upper, qp.group, work.ones, rounding)
        _sum_gradient(block, beta, qp.p, work.gradient, work.spare, quick)
        noise, error = _measure(qp, work, beta, found)
        violation, left = found[VIOLATION], int(aim.steps - found[STEPS])
        shortfall = min(aim.gap / found[GAP], max(aim.gap, HARMLESS / 2) / found[WORST_GAP])
        shortfall *= abs(found[OBJECTIVE])
        is_close = violation <= max(aim.violation, noise)
        if left <= 0 or rounds == 7 or lifted or (is_close and not shortfall < 1):
            break
        if violation <= noise:
            # A margin that rounds to just under 1 is charged C times that. So aim a hair above 1.
            lifted = True
            for t in range(len(beta)):
                work.v[t] -= 2 * error * qp.p[t] / found[UNIT]
        elif is_close:
            goal = violation * max(shortfall / 2, 0.01)
        goal = noise / 2 if lifted else max(goal, noise / 2)
        found[STEPS] += descend(block, qp, work, beta, goal, left, newton)


@in_place
def _solve_path(
    block: Any,
    problems: Problems,
    k: int,
    scratch: Any,
    factors: Array,
    warm: bool,
    goal: Goal,
    newton: Any,
    betas: Array,
    founds: Array,
) -> None:
    """Solve problem number ``k`` for each factor."""
    (Q, place, diagonal), (reals, counts, v, by_group) = block[:3], scratch
    first, last, groups = problems.starts[k, 0], problems.starts[k, -1], by_group.shape[1]
    n, p = last - first, problems.p[first:last]
    lower, upper, ridge, sizes = reals[0, :n], reals[1, :n], reals[2, :n], reals[3, :n]
    group, starts = counts[0, :n], counts[1, : groups + 1]
    qp = _Problem(p, lower, upper, ridge, group, starts, problems.totals[k], sizes, problems.origin)
    work = _Scratch(reals[4, :n], reals[5, :n], reals[6, :n], v[:n], counts[2], by_group)
    for g in range(groups + 1):
        starts[g] = problems.starts[k, g] - first
        for t in range(starts[g], n):
            group[t], work.ones[t] = g, 1.0
            sizes[t] = max(abs(problems.diagonal[first + t]), problems.bound)

    left = int(_MOST_WORK / (n + 50))
    for f in range(len(factors)):
        beta, found, factor = betas[f, first:last], founds[f, k], factors[f]
        for t in range(n):
            lower[t] = factor * problems.lower[first + t]
            upper[t] = factor * problems.upper[first + t]
            ridge[t] = problems.ridge[first + t] / factor
            diagonal[t] = problems.diagonal[first + t] + ridge[t]
            if place[t] >= 0:
                Q[place[t], t] = diagonal[t]
        if f and not warm:
            growth, objective = factor / factors[f - 1], founds[f - 1, k, OBJECTIVE]
            stretch(betas[f - 1, first:last], p, objective, growth, lower, upper, beta)
        before = int(found[STEPS])
        steps = before + min(goal.sweeps * n + goal.steps, left)
        _solve_one(block, qp, work, Goal(goal[0], goal[1], 0, steps), newton, beta, found)
        left -= int(found[STEPS]) - before


@compiled
def _solve_each(
    source: Any,
    space: Array,
    problems: Problems,
    factors: Array,
    warm: bool,
    goal: Goal,
    newton: Any,
    betas: Array,
    founds: Array,
) -> None:
    most, groups = int(len(space) ** 0.5), problems.starts.shape[1] - 1
    reals, counts = np.empty((7, most)), np.empty((3, max(most, groups + 1)), np.intp)
    scratch = reals, counts, lanes.empty(most, space), np.empty((4, groups))
    diagonals = lanes.empty(most, space)
    for k in range(len(problems.starts)):
        rows = problems.rows[problems.starts[k, 0] : problems.starts[k, -1]]
        block = open_block(source, rows, problems.offset, diagonals[: len(rows)], space)
        _solve_path(block, problems, k, scratch, factors, warm, goal, newton, betas, founds)


#: Makes Gram matrices that are stored only when the fast path asks, since it may not need them.
deferred_gram = partial(CompiledGram, deferred=True)


def bound_of(gram: Gram) -> float:
    """Return ``Problems.bound`` for a Gram matrix."""
    return 0.0 if gram.kernel.always_psd else float(gram.largest)


def with_rows(gram: Gram) -> Gram:
    """Return the same matrix with single rows to be had: a linear kernel as a polynomial."""
    if not gram.is_linear:
        return gram
    return CompiledGram(Polynomial(degree=1, gamma=1, coef0=0), gram.X, exact=False)


def pays(sizes: Array) -> bool:
    """Whether to use this module for problems of these sizes, and not the crossover alone.

    Only until it has been compiled is the answer ever no.
    """
    return _solve_each.pays(2e-3 * len(sizes) + 2e-4 * float(sizes @ (1 + sizes / 500)))


def solve(
    source: Any,
    problems: Problems,
    factors: Sequence[float],
    warm: int,
    goal: Goal,
    betas: Array,
    founds: Array,
) -> None:
    """Solve each problem with its costs times each of the rising ``factors``.

    ``betas`` and ``founds`` have a row for each factor. The first β is the start, and so are the
    others if ``warm``; otherwise each starts from the one before.
    """
    size, dtype = int((problems.starts[:, -1] - problems.starts[:, 0]).max()), source[1].dtype
    space = room_for(size, source[1])
    goal = Goal(float(goal.violation), float(goal.gap), int(goal.sweeps), int(goal.steps))
    newton = 1e-3 if dtype == np.float64 else None
    given = source, space, problems, np.array(factors, float), bool(warm), goal, newton
    _solve_each(*given, betas, founds)
