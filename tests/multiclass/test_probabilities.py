"""Platt scaling, pairwise coupling and their wrapper."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from svmref import SVC, NotCertifiedError
from svmref.multiclass import PlattScaling, Probabilities, couple
from svmref.solvers.exact.backends import available


@pytest.fixture
def values(rng):
    y = np.where(rng.random(80) < 0.3, 1, -1)
    return y + 1.2 * rng.normal(size=80), y


@pytest.mark.parametrize("solver", ["newton", *sorted({"ecos", "clarabel"} & set(available()))])
def test_probabilities_sum_to_the_targets_at_the_optimum(values, solver):
    f, y = values
    problem = PlattScaling(f, y)
    sigmoid, tol = problem.solve(solver), 1e-10 if solver == "newton" else 1e-3
    positive, negative = (y > 0).sum(), (y < 0).sum()
    t = np.where(y > 0, (positive + 1) / (positive + 2), 1 / (negative + 2))
    assert sigmoid.A < 0
    assert sigmoid(f).sum() == pytest.approx(t.sum(), abs=tol)
    assert sigmoid(f) @ f == pytest.approx(t @ f, abs=tol)
    assert problem.model().problem.solve("CLARABEL") == pytest.approx(problem.objective(*sigmoid))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_platt_scaling_ignores_the_units_of_f(values, scale, shift):
    f, y = values
    g = scale * f + shift
    assert_allclose(PlattScaling(g, y).solve()(g), PlattScaling(f, y).solve()(f), atol=1e-8)


def test_platt_scaling_of_constant_separated_and_outlying_values(values):
    assert_allclose(PlattScaling([3, 3, 3], [1, -1, -1]).solve()([0, 3]), (2 / 3 + 1 / 2) / 3)
    y = np.repeat([-1, 1], 5000)
    assert_allclose(PlattScaling(y, y).solve()([-1, 1]), [1 / 5002, 5001 / 5002])
    f, y = np.append(values[0], 1e9), np.append(values[1], 1)
    problem = PlattScaling(f, y)
    assert problem.solve()(f).sum() == pytest.approx(problem.targets.sum())


def test_platt_weights_are_repeats(values, rng):
    (f, y), weight = values, rng.integers(0, 4, 80)
    repeated = PlattScaling(f.repeat(weight), y.repeat(weight))
    assert_allclose(PlattScaling(f, y, weight).solve(), repeated.solve())


def test_a_sigmoid_short_of_the_optimum_is_refused(values, monkeypatch):
    newton = PlattScaling._newton
    monkeypatch.setattr(PlattScaling, "_newton", lambda problem: 1.01 * newton(problem))
    with pytest.raises(NotCertifiedError, match="above the optimum"):
        PlattScaling(*values).solve()


@pytest.mark.parametrize("k", [2, 3, 8])
def test_coupling_returns_consistent_probabilities_exactly(k, rng):
    p, (i, j) = rng.dirichlet(np.ones(k), 20), np.triu_indices(k, 1)
    assert_allclose(couple(p[:, i] / (p[:, i] + p[:, j])), p, atol=1e-13)


def test_coupling_solves_the_problem_with_its_sign_constraints(rng):
    for r in rng.random(6), rng.random(6).round():
        p, clipped = cp.Variable(4, nonneg=True), r.clip(1e-7, 1 - 1e-7)
        pairs = zip(clipped, combinations(range(4), 2), strict=True)
        loss = sum(cp.square((1 - r_ij) * p[i] - r_ij * p[j]) for r_ij, (i, j) in pairs)
        best = cp.Problem(cp.Minimize(loss), [cp.sum(p) == 1]).solve("CLARABEL")
        p.value = couple([r])[0]
        assert p.value.sum() == pytest.approx(1)
        assert loss.value <= best + 1e-9


def test_two_classes_match_scikit_learns_calibration(blobs):
    X, y, Z = blobs
    cv, y = StratifiedKFold(4), y % 2
    peer = CalibratedClassifierCV(svm.SVC(gamma=0.4, tol=1e-10), cv=cv, ensemble=False).fit(X, y)
    model = Probabilities(SVC(gamma=0.4), cv=cv).fit(X, y)
    assert_allclose(model.predict_proba(Z), peer.predict_proba(Z), atol=1e-4)


def test_predict_is_the_most_probable_class_and_the_solvers_agree(blobs):
    X, y, Z = blobs
    model = Probabilities(SVC()).fit(X, y)
    p = model.predict_proba(Z)
    assert_allclose(p.sum(axis=1), 1)
    assert_array_equal(model.predict(Z), p.argmax(axis=1))
    assert_allclose(model.decision_function(Z), np.log(p))
    assert_allclose(model.set_params(solver="clarabel").fit(X, y).predict_proba(Z), p, atol=1e-4)


def test_probabilities_approach_the_true_posterior(rng):
    y = np.arange(3000) % 3
    X = 2 * np.eye(3)[y] + rng.normal(size=(3000, 3))
    p = Probabilities(SVC(kernel="linear")).fit(X[:300], y[:300]).predict_proba(X[300:])
    truth = np.exp(2 * X[300:])
    assert log_loss(y[300:], p) < log_loss(y[300:], truth / truth.sum(1, keepdims=True)) + 0.03


def test_a_handful_of_rows_never_reverses_the_classifier():
    X, y = [[0], [1], [3], [4]], [0, 0, 1, 1]
    # At this C, each fold's machine votes for its majority, which is never the held-out class.
    model = Probabilities(SVC(C=0.01)).fit(X, y)
    assert_allclose(model.predict_proba(X), 0.5)
    assert Probabilities(SVC(C=100, kernel="linear")).fit(X, y).predict(X).tolist() == y
