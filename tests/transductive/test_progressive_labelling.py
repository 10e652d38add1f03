"""The progressive loop, its rules, and the incremental updates."""

from dataclasses import replace

import numpy as np
import pytest

from svmref import RBF, Linear, solve
from svmref.formulations import SoftMargin, Transductive
from svmref.solvers.settings import Settings
from svmref.solvers.transductive import PRESETS, Progressive, rules
from svmref.solvers.transductive.incremental import IncrementalRefits
from svmref.solvers.transductive.refits import Refits

two_kernels = pytest.mark.parametrize("kernel", [Linear(), RBF(0.4)], ids=["linear", "rbf"])


@two_kernels
@pytest.mark.parametrize("name", PRESETS)
def test_every_solver_takes_the_same_path(build, kernel, name):
    problem = build(seed=1, u=16, kernel=kernel, C=2.0, C_star=0.7)
    first, *others = (solve(problem, solver, search=name) for solver in ("exact", "smo", "fast"))
    assert len(first.history) > 1
    np.testing.assert_array_equal(first.subproblem.y[:6], problem.y)
    for found in others:
        np.testing.assert_array_equal(found.labels, first.labels)
        np.testing.assert_allclose(found.history, first.history, rtol=1e-6)
        assert found.objective == pytest.approx(first.objective, rel=1e-9)


@two_kernels
@pytest.mark.parametrize("name", PRESETS)
def test_the_potential_falls_at_constant_costs(build, kernel, name):
    search = replace(PRESETS[name], weight=rules.constant, prune=rules.nobody)
    rounds = 0
    for seed in range(6):
        history = solve(build(seed=seed, u=30, kernel=kernel), "fast", search=search).history
        assert (history.potential.diff().dropna() < 0).all()
        rounds += len(history) - 1
    assert rounds > 5


def test_the_cycling_fixture_ends():
    U = [[2.9], [1.0], [2.8], [-0.5], [0.1]]
    problem = Transductive([[1.6], [1.1]], [1, -1], U, C=1, C_star=0.1)
    assert len(solve(problem, "smo", search="ptsvm").history) == 4
    always = Progressive(prune=rules.BeyondMargin(np.inf))
    runs = [solve(problem, "smo", search=always, admissions=R) for R in (3, 20)]
    assert len(runs[0].history) < len(runs[1].history) <= 2 * 5 * 20 + 1
    assert {run.stop_reason for run in runs} == {"admission limit"}


@two_kernels
def test_a_natural_stop_has_the_objective_of_its_labels(build, kernel):
    problem = build(u=20, kernel=kernel)
    found = solve(problem, "smo", search="ptsvm")
    assert found.stop_reason == "nothing to select"
    assert found.objective == pytest.approx(solve(problem.at(found.labels)).objective, rel=1e-3)


@pytest.mark.parametrize(
    "search",
    [Progressive(rules.Confident(1)), Progressive(rules.Balanced(1)), Progressive(max_rounds=0)],
)
def test_selecting_nobody_is_the_supervised_fit(build, search):
    problem = build()
    found, plain = solve(problem, "smo", search=search), solve(SoftMargin(problem.X, problem.y))
    assert found.objective == pytest.approx(plain.objective, rel=1e-12)
    np.testing.assert_array_equal(
        found.labels, np.sign(plain.decision_function(problem.X_unlabeled))
    )


@pytest.mark.parametrize(
    ("rule", "chosen"),
    [
        (rules.pair, [0, 5]),
        (rules.Region(0), [0, 5]),
        (rules.Region(0.2), [0, 1, 2, 5, 6]),
        (rules.BiasedRegion(), [0, 5, 6]),
        (rules.BiasedRegion(rho=0.3, favour_positive=True), [0, 1, 2, 5]),
        (rules.class_thresholds, [0, 1, 2, 5, 6]),  # thresholds 0.9·0.63 and 0.6·0.3833
        (rules.Balanced(0.5), [0, 5]),
        (rules.Balanced(0.7), []),
    ],
)
def test_selection_by_hand(rule, chosen):
    f = np.array([0.9, 0.8, 0.75, 0.6, 0.1, -0.6, -0.45, -0.1])
    now = rules.Round(None, np.zeros(8), f, 0.0, (np.arange(5), np.arange(5, 8)))
    assert sorted(rule(now)) == chosen


def test_weights_and_pruning_by_hand():
    now = rules.Round(None, np.array([1, -1, 1, 0]), np.array([2, -0.4, 0.01, 3]), 0.01, ())
    np.testing.assert_allclose(rules.membership(now)[:3], [1, 0.4, 0.05])
    assert rules.rising(now) == pytest.approx(0.01 + 0.99 * 9 / 16)
    assert rules.BeyondMargin()(now).tolist() == [0]
    assert rules.BeyondMargin()(now._replace(moved=0.06)).tolist() == []


def test_confidence_by_hand():
    """The positive ball is centred at 4, which is not the mean, and the negative one is a point."""
    problem = Transductive([[2], [3], [6], [-2]], [1, 1, 1, -1], [[2], [-1], [1], [4]])
    f, bands = np.array([0.5, -0.5, 0.1, 0.9]), (np.array([3, 0, 2]), np.array([1]))
    now = rules.Round(Refits(problem, "smo", Settings()), np.zeros(4), f, 0.0, bands)
    np.testing.assert_allclose(rules.Confident.confidence(now), [4 / 6, 5 / 6, 0.5, 1], atol=1e-7)
    assert sorted(rules.Confident()(now)) == [0, 1, 3]
    assert sorted(rules.Confident(-1)(now)) == [0, 1, 2, 3]


@two_kernels
@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("C", [0.05, 5.0])
def test_incremental_equals_batch(blobs, rng, kernel, repeats, C):
    X, y, U = blobs(u=30)
    problem = Transductive(X, y, U[np.arange(30) // (1 + repeats)], C, kernel=kernel)
    refits, z = IncrementalRefits(problem, "fast", Settings()), np.zeros(30)
    first = fit = refits(z, C)
    for _ in range(40):
        z[rng.integers(30, size=3)] = rng.integers(-1, 2, size=3)
        fit, batch = refits(z, C, fit), solve(problem.at(z), "smo")
        assert fit.primal == pytest.approx(batch.objective, rel=1e-8)
        np.testing.assert_allclose(fit.f, batch.decision_function(problem.X_unlabeled), atol=1e-6)
    np.testing.assert_allclose(refits(0 * z, C, fit).f, first.f, atol=1e-6)
    assert refits.repairs == 0, "SMO did the work"


def test_a_failed_update_is_mended(build, monkeypatch):
    problem = build(kernel=RBF(0.4))
    expected = solve(problem, "fast", search="online")
    monkeypatch.setattr("svmref.solvers.transductive.incremental.MAX_EVENTS", 1)
    np.testing.assert_allclose(solve(problem, "fast", search="online").history, expected.history)
