"""Newton's method on w: its matrix, its line search, and the terms that it sets aside."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from svmref import LinearSVC, limits
from svmref import formulations as F
from svmref.kernels.native import CompiledGram
from svmref.solvers.fast.proposal import Request
from svmref.solvers.fast.route import choose_route
from svmref.solvers.linear import newton
from svmref.solvers.linear.operator import Operator
from svmref.solvers.settings import Settings

METHODS = {
    "hinge": lambda X, t: F.SoftMargin(X, np.sign(t)),
    "penalized": lambda X, t: F.SoftMargin(X, np.sign(t), bias="penalized"),
    "nu regression": lambda X, t: F.NuRegression(X, t),
    "weston-watkins": lambda X, t: F.WestonWatkins(X, np.digitize(t, [-0.5, 0.5])),
    "crammer-singer": lambda X, t: F.CrammerSinger(X, np.digitize(t, [-0.5, 0.5])),
}
every_method = pytest.mark.parametrize("method", METHODS)
both_forms = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def standard_qp(method, form, n, rng):
    X = rng.normal(size=(n, 12)) * (rng.random((n, 12)) < 0.2)
    t = X @ rng.normal(size=12) + rng.normal(size=n) / 2
    return METHODS[method](form(X), t).using(CompiledGram).qp


@every_method
@both_forms
def test_the_products_are_those_of_one_matrix(method, form, rng):
    qp = standard_qp(method, form, 40, rng)
    M, z = Operator.at(qp.start())
    matrix = np.column_stack([M.forward(column) for column in np.eye(len(z))])
    a, weight, z = rng.random(qp.size), rng.random(qp.size), rng.normal(size=len(z))
    assert_allclose(M.backward(a), a @ matrix, atol=1e-12)

    kept = M.coupled(rng.random(qp.size) < 0.3)
    few, terms = M.among(kept, a), np.flatnonzero(kept)
    assert_allclose(few.forward(z), (matrix @ z)[kept], atol=1e-12)
    assert_allclose(few.gradient(z, a[kept]), M.gradient(z, a), atol=1e-12)
    rows = M.centred(matrix[kept] * np.sqrt(weight[kept, None]), terms, weight)
    for normal in M.normal(terms, weight), few.normal(np.arange(len(terms)), weight[kept]):
        assert_allclose(np.tril(normal), np.tril(rows.T @ rows), atol=1e-12)


@every_method
@both_forms
def test_setting_terms_aside_changes_no_answer(method, form, rng, monkeypatch):
    monkeypatch.setattr(limits, "NEWTON_SHRINK_TERMS", 0)
    qp, sizes, among = standard_qp(method, form, 1500, rng), [], Operator.among
    monkeypatch.setattr(Operator, "among", lambda *given: sizes.append(given[1]) or among(*given))
    points = []
    for shrinking in (False, True):
        request = Request(1e-7, 1e-8, 10**6, False, Settings(shrinking=shrinking))
        found = newton.solve_by_newton(qp.start(), request)
        assert found.converged
        assert bool(sizes) == shrinking
        points.append(qp.point(qp.feasible(found.a), hint=found.multipliers))
    assert points[1].objective == pytest.approx(points[0].objective, rel=1e-8)
    assert points[1].multipliers.violation < 1e-6


def test_the_line_search_does_not_stop_on_a_slight_slope_far_beyond_the_minimum():
    # The slope is −1 at first, and from t = 1e-6 on it is +1e-4.
    u, m, weight = np.array([1.0001]), np.ones(1), np.array([1e6])
    along = partial(newton.rise, u, m, weight, np.zeros(1), np.array([2.0]))
    assert newton.line_search(-1.0, 0.0, along) == pytest.approx(1e-6, rel=2e-3)


def test_a_smooth_loss_on_sparse_rows_goes_to_newton_unless_they_are_wide(rng):
    for d, first in (40, "newton"), (900, "coordinates"):
        X, y = sparse.random_array((3000, d), density=8 / d, rng=rng), np.arange(3000) % 2
        problem = next(LinearSVC().fit(X, y).problems(X, y)).problem
        assert choose_route(problem.qp)[0] == first


def test_a_term_that_was_wrongly_set_aside_comes_back(rng, monkeypatch):
    monkeypatch.setattr(limits, "NEWTON_SHRINK_TERMS", 0)
    qp = standard_qp("penalized", np.asarray, 1500, rng)
    (M, z), weight = Operator.at(qp.start()), np.full(qp.size, 10.0)
    best = newton._minimise(M, z, -qp.p * weight, weight, 0.0, 100)
    z = best.z + 0.05 * rng.normal(size=len(z))
    u = -(M.forward(z) + qp.p) * weight
    task = newton._Round(np.clip(u, qp.lower, qp.upper), weight, 0.0, 200)
    assert_allclose(newton._minimise_near(M, z, u, task, 1e-3).z, best.z, atol=1e-9)
