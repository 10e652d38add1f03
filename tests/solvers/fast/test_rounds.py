"""The fast path's decisions, each on its own."""

import numpy as np
import pytest
from scipy import sparse

from svmref import RBF, Linear, limits, solve, solve_path
from svmref.formulations import CrammerSinger, EpsilonRegression, LeastSquares, OneClass, SoftMargin
from svmref.solvers.fast.budget import Budget
from svmref.solvers.fast.polish import Credit, is_cheap_to_polish
from svmref.solvers.fast.precision import Goal, Precision, fell_short, went_uphill
from svmref.solvers.fast.route import choose_route
from svmref.solvers.fast.warm_start import stretched
from svmref.solvers.settings import Settings
from svmref.solvers.solution import Attempt

PROBLEM = SoftMargin([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
ORIGIN, HALFWAY, OPTIMUM = (PROBLEM.qp.point(np.array([t, 0, t])) for t in (0, 1 / 8, 1 / 4))


@pytest.mark.parametrize(
    ("method", "shape", "form", "kernel", "route"),
    [
        (SoftMargin, (40, 3), np.array, Linear(), ["small"]),
        (SoftMargin, (400, 3), np.array, RBF(), ["smo", "low rank", "small"]),
        (SoftMargin, (400, 3), np.array, Linear(), ["newton", "smo", "small"]),
        (SoftMargin, (400, 250), np.array, Linear(), ["coordinates", "newton", "smo", "small"]),
        (SoftMargin, (400, 900), sparse.csr_array, Linear(), ["coordinates", "smo", "small"]),
        (CrammerSinger, (400, 150), np.array, Linear(), ["smo", "newton", "smo"]),
        (LeastSquares, (40, 3), np.array, Linear(), ["newton", "small"]),
        (LeastSquares, (400, 3), np.array, RBF(), ["direct", "smo", "small"]),
    ],
)
def test_the_route_follows_the_shape(method, shape, form, kernel, route, monkeypatch):
    monkeypatch.setattr(limits, "EXACT_ROWS", 50)
    y = np.arange(shape[0]) % 2
    problem = method(
        form(np.eye(*shape)), y if method is CrammerSinger else 2 * y - 1, kernel=kernel
    )
    assert choose_route(problem.qp) == route


def test_a_round_gets_no_more_than_max_iter_leaves():
    assert Budget(PROBLEM.qp, -1, effort=2).steps_for(["smo"]) == 2 * Budget(
        PROBLEM.qp, -1
    ).steps_for(["smo"])
    assert Budget(PROBLEM.qp, 50, steps=30).steps_for(["smo"]) == 20
    assert [Budget(PROBLEM.qp, limit, steps=30).is_spent for limit in (-1, 30, 31)] == [
        False,
        True,
        False,
    ]


def test_the_crossover_waits_for_a_budget_that_pays_for_its_factor():
    qp = SoftMargin(np.eye(4000, 1), (-1) ** np.arange(4000)).qp
    assert [Budget(qp, -1).pivots_for(free) for free in (100, 2500)] == [4100, 0]
    assert 0 < Budget(qp, -1, effort=16).pivots_for(2500) < 1000
    assert Budget(qp, -1, stalls=1).pivots_for(2500) == 4100


def test_three_rounds_in_a_row_without_progress_are_hopeless():
    budget, hopeless = Budget(PROBLEM.qp, -1), []
    for point in (ORIGIN, ORIGIN, HALFWAY, ORIGIN, ORIGIN, ORIGIN):
        budget.note_progress(point, ORIGIN)
        hopeless.append(budget.is_hopeless(decidable=True, polished=True))
    assert hopeless == [False] * 5 + [True]
    assert Budget(PROBLEM.qp, -1).is_hopeless(decidable=False, polished=True)


def test_float32_is_asked_only_for_the_digits_that_it_has():
    assert Precision(Settings(1e-3), 1, exact=False).goal("smo", ORIGIN) == Goal(1e-3, 5e-4, False)
    tight = Precision(Settings(1e-9), 1, exact=False)
    assert tight.goal("smo", ORIGIN) == Goal(1e-5, np.inf, True)
    tight.float32 = False
    assert tight.goal("smo", ORIGIN) == Goal(1e-9, 5e-10, False)


def test_the_goal_tightens_when_only_the_gap_is_too_wide():
    point = PROBLEM.qp.point(np.array([0.2499, 0, 0.2499]))
    found, precision = (
        Attempt.judged(PROBLEM, point, "").certificate,
        Precision(Settings(1e-3), 1, exact=False),
    )
    assert found.kkt_violation < 1e-3 < found.relative_gap
    precision.tighten(point, found, converged=True)
    assert precision.target < found.kkt_violation / 2


def test_a_poor_round_is_noticed():
    assert went_uphill(HALFWAY, OPTIMUM)
    assert not went_uphill(OPTIMUM, HALFWAY)
    assert fell_short(HALFWAY, ORIGIN, Goal(1e-3, 1e-3, False))
    assert not fell_short(OPTIMUM, ORIGIN, Goal(1e-3, 1e-3, False))


@pytest.mark.parametrize(("free", "cheap"), [(4, True), (40, False)])
def test_polishing_is_cheap_with_few_free_variables(free, cheap):
    qp = SoftMargin(np.arange(100.0)[:, None], (-1) ** np.arange(100)).qp
    point = qp.point(np.where(np.arange(100) < free, 0.5, 1))
    assert is_cheap_to_polish(point, is_partial=False) == cheap
    assert is_cheap_to_polish(point, is_partial=True)


def test_credit_goes_to_the_last_method_that_helped_or_to_the_crossover():
    credit, finders = Credit("coordinates"), []
    for who, descent in [("newton", 5), ("smo", 0), ("crossover", 1), ("crossover", 9)]:
        credit.add(who, descent)
        finders.append(credit.finder)
    assert finders == ["newton", "newton", "newton", "crossover"]


def test_along_C_a_multiplier_at_its_bound_follows_the_bound(rng):
    X = rng.normal(size=(40, 2))
    problem = SoftMargin(X, np.sign(X[:, 0] + rng.normal(size=40)), C=0.003, kernel=RBF(1))
    before, qp = (
        problem.qp.point(np.array(solve(problem, "fast").alpha)),
        problem.changed(C=0.007).qp,
    )
    start = stretched(before, qp, 0.007 / 0.003)
    assert (before.a == 0.003).sum() > 10
    np.testing.assert_array_equal(start.a == 0.007, before.a == 0.003)
    np.testing.assert_allclose(start.scores, qp.point(start.a).scores, atol=1e-15)


def test_a_path_goes_on_from_its_warm_start(rng):
    X = rng.normal(size=(200, 4))
    problem = SoftMargin(X, np.sign(X[:, 0] + rng.normal(size=200)), kernel=RBF())
    cold = solve_path(problem, [8, 2])
    warm = solve_path(problem, [8, 2], warm_start=cold[1].alpha)
    assert warm[1].iterations < cold[1].iterations / 4
    assert [s.objective for s in warm] == pytest.approx([s.objective for s in cold], rel=1e-12)


def test_an_optimum_of_zero_needs_no_crossover(rng):
    found = solve(OneClass(rng.normal(size=(350, 56)), nu=0.3), "fast")
    assert found.pivots is None
    assert abs(found.objective) < 1e-12


def test_newton_steps_do_not_follow_rounding_errors_down_a_flat_side():
    """With ε = 0 a row's two multipliers can rise together, at no cost."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 3))
        y = X[:, 0] + rng.normal(size=400) / 3
        rows = X + 100 * rng.normal(size=3)
        problem = EpsilonRegression(rows, y, C=0.3, epsilon=0, bias="penalized")
        assert solve(problem, "fast").iterations < 40_000


def test_going_to_and_fro_between_two_points_is_no_progress():
    budget = Budget(PROBLEM.qp, -1)
    for before, point in [(HALFWAY, OPTIMUM), (OPTIMUM, HALFWAY)] * 2:
        budget.note_progress(point, before)
    assert budget.is_hopeless(decidable=True, polished=False)
