"""Each short cut does its own work: here the general route that would rescue it is cut off."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

from svmref import SVC, SVCCV, LeastSquaresSVC, NuSVC
from svmref.multiclass import OneVsOne


def blobs(n, k, rng):
    y = np.arange(n) % k
    return rng.normal(size=(n, 12)) + 2 * rng.normal(size=(k, 12))[y], y


def cut_off(*arguments, **options):
    raise AssertionError("the general route was taken")


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("kind", [SVC, NuSVC, LeastSquaresSVC])
@pytest.mark.parametrize(("n", "k"), [(60, 2), (120, 4), (30, 15), (1100, 4)])
def test_small_pairs_need_no_formulation_each(n, k, kind, kernel, rng, monkeypatch):
    (X, y), weight = blobs(n, k, rng), rng.uniform(0.5, 2, n)
    options = {"kernel": kernel, "tol": 1e-7, "decision_function_shape": "ovo"}
    expected = kind(solver="smo", **options).fit(X + 3, y, weight)
    monkeypatch.setattr("svmref.estimators.pair_fits.CALL_SIZE", 250)  # several calls
    monkeypatch.setattr("svmref.estimators.pair_fits.solve", cut_off)
    model = kind(**options).fit(X + 3, y, weight)
    assert_allclose(model.decision_function(X + 3), expected.decision_function(X + 3), atol=1e-4)
    primals = ([found.primal for found in each.certificates_] for each in (model, expected))
    assert_allclose(*primals, rtol=1e-6)
    assert model.certificate_.relative_gap == max(c.relative_gap for c in model.certificates_)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_pairs_from_both_routes_make_one_model(kernel, rng, monkeypatch):
    X, y = blobs(100, 5, rng)
    X, y = X + 3, np.minimum(y, 3)  # the last class is twice as large
    expected = SVC(kernel=kernel).fit(X, y)
    monkeypatch.setattr("svmref.limits.SMALL_TERMS", 40)
    model = SVC(kernel=kernel).fit(X, y)
    assert sorted(model.certificates_.alone) == [2, 4, 5]
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-8)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-8)


@pytest.mark.parametrize("k", [2, 5])
def test_labels_from_float32_are_those_from_float64(k, rng, monkeypatch):
    X, new = rng.normal(size=(200, 2)), rng.normal(size=(300, 2))
    model = SVC().fit(X, np.arange(200) % k)
    inside, outside = new, new[::-1]
    for _ in range(30):  # bisect to rows that lie on a boundary to within float32's rounding
        same = model.predict(middle := (inside + outside) / 2) == model.predict(inside)
        inside, outside = np.where(same[:, None], [middle, outside], [inside, middle])
    rows = np.vstack([new, inside, outside])
    expected = model.predict(rows)
    monkeypatch.setattr("svmref.limits.FLOAT32_LABEL_WORK", 0)
    assert (model.predict(rows) == expected).all()
    assert "_in_float32" in vars(model.machine_)


def test_a_search_needs_no_formulation_for_each_pair_and_fold(rng, monkeypatch):
    X, y = blobs(120, 4, rng)
    monkeypatch.setattr("svmref.estimators.pair_fits.solve", cut_off)
    monkeypatch.setattr("svmref.estimators.pair_fits.solve_path", cut_off)
    assert SVCCV(Cs=[0.5, 2], cv=3).fit(X, y).best_score_ > 0.95


def test_joined_machines_with_sparse_coefficients_give_each_machines_values(rng):
    X, y = blobs(90, 30, rng)
    model = OneVsOne(SVC(gamma=0.05)).fit(X, y)
    assert not isinstance(model._bank.merged.coef, np.ndarray)
    expected = [
        rbf_kernel(X, pair.support_vectors_, gamma=0.05) @ pair.dual_coef_[0] + pair.intercept_
        for pair in model.estimators_
    ]
    assert_allclose(model.binary_values(X), np.transpose(expected), atol=1e-12)


@pytest.mark.parametrize(("n", "d", "k"), [(3000, 300, 50), (2400, 400, 3)])
def test_pairs_of_wide_rows_keep_to_the_cache_size(n, d, k, rng):
    y = np.arange(n) % k
    X = rng.normal(size=(n, d)) + 30 * np.eye(k, d)[y]
    model = SVC(cache_size=1, n_jobs=1).fit(X, y)  # compiling allocates too
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2 * X.nbytes + 12 * 2**20  # the rest is blocks, and the model's coefficients
