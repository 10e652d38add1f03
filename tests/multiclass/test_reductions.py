"""Rounded regression, the similarity SVM, spheres and pruning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from svmref import SVC, SVDD, SVR, OneClassSVM
from svmref.multiclass import (
    ClassSpheres,
    OneVsOne,
    PrunedOneVsOne,
    RoundedRegression,
    SimilarityKNN,
)
from svmref.multiclass.similarity import sampled_pairs
from svmref.multiclass.space import neighbour_votes


def test_rounding_depends_on_the_order_of_the_classes():
    y = np.repeat([0, 1, 2], 5)
    X = (y + np.tile(np.linspace(-0.05, 0.05, 5), 3))[:, None]
    svr = SVR(kernel="linear", C=100)
    assert RoundedRegression(svr).fit(X, y).score(X, y) == 1
    assert RoundedRegression(svr, order=[0, 2, 1]).fit(X, y).score(X, y) == pytest.approx(2 / 3)


def test_rounding_sends_halves_up_and_clips():
    X, Z = np.arange(4.0)[:, None], [[-7], [0.5], [1.5], [2.5], [9]]
    model = RoundedRegression(SVR(kernel="linear", C=100, epsilon=0)).fit(X, range(4))
    f = model.estimators_[0].predict(Z)
    assert_allclose(f, np.ravel(Z), atol=1e-9)
    assert_array_equal(model.predict(Z), np.floor(f + 0.5).clip(0, 3))


def test_similarity_is_symmetric_and_its_nearest_rows_vote(blobs):
    X, y, Z = blobs
    model = SimilarityKNN(SVC(), max_pairs=300).fit(X, y)
    g = model.similarity(X)
    assert_allclose(g, g.T, atol=1e-12)
    assert g[y == y[:, None]].mean() > 0 > g[y != y[:, None]].mean()
    nearest = y[np.argsort(-model.similarity(Z[:100]), axis=1)[:, :5]]
    for classes, predicted in zip(nearest, model.predict(Z[:100]), strict=True):
        votes = np.bincount(classes)
        assert predicted == next(c for c in classes if votes[c] == votes.max())
    assert_array_equal(model.fit(X, y).similarity(X), g)


def test_neighbours_that_tie_for_the_last_place_share_it():
    distance, y = np.array([[2, 1, 2 + 1e-15, 3, np.inf]]), np.array([0, 1, 2, 0, 1])
    weight = np.array([1, 1, 3, 1, 9])
    assert_allclose(neighbour_votes(distance, y, weight, 2, 3), [[1 / 8, 1 / 2, 3 / 8]])
    assert_allclose(neighbour_votes(distance, y, weight, 50, 3), [[2 / 6, 1 / 6, 3 / 6]])


def test_sampled_pairs_are_balanced_and_reach_every_pair():
    y = np.array([2, 0, 1, 0, 2, 2])
    i, j = sampled_pairs(y, 1000, np.random.RandomState(0))
    assert (y[i] == y[j]).sum() == 500
    assert set(zip(i, j, strict=True)) == {(a, b) for a in range(6) for b in range(6) if a != b}


def test_spheres_compare_distances_over_radii():
    X, y, Z = [[0], [2], [5], [9]], [0, 0, 1, 1], np.array([[1], [2.9], [3.1], [-6], [9]])
    model = ClassSpheres(SVDD(kernel="linear", C=1)).fit(X, y)
    assert_allclose(model.decision_function(Z), ((Z - 1) ** 2 - (Z - 7) ** 2 / 4).ravel())
    assert_array_equal(model.predict(Z), [0, 0, 1, 1, 1])
    assert_array_equal(model.set_params(reject=-1).fit(X, y).predict(Z), [0, -1, -1, -1, 1])


def test_one_class_machines_compare_scores_over_rho(blobs):
    X, y, Z = blobs
    base = OneClassSVM(gamma=0.3, nu=0.2)
    scores = ClassSpheres(base).fit(X, y).decision_function(Z)
    for c in range(5):
        base.fit(X[y == c])
        assert_allclose(scores[:, c], base.score_samples(Z) / -base.intercept_)


@pytest.mark.parametrize("base", [SVDD(gamma=0.3), OneClassSVM(gamma=0.3)], ids=repr)
@pytest.mark.parametrize("n_spheres", [1, 2])
def test_adding_a_class_leaves_the_other_spheres_unchanged(blobs, base, n_spheres):
    X, y, Z = blobs
    model = ClassSpheres(base, n_spheres=n_spheres)
    before = model.fit(X[y > 0], y[y > 0]).decision_function(Z)
    assert_allclose(model.fit(X, y).decision_function(Z)[:, 1:], before)


def test_several_spheres_follow_a_class_in_two_places():
    X, y = np.array([[0], [1], [20], [21], [9], [10], [11], [12]]), [*"aaaabbbb"]
    base, Z = SVDD(kernel="linear", C=1), [[6], [15], [2]]
    assert ClassSpheres(base).fit(X, y).predict(Z).tolist() == [*"aaa"]
    model = ClassSpheres(base, n_spheres=2).fit(X, y)
    assert model.predict(Z).tolist() == [*"bba"]
    assert model.sphere_classes_.tolist() == [*"aabb"]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n_spheres", [1, 3])
def test_a_sphere_of_no_radius_still_claims_the_rows_near_it(kernel, n_spheres):
    X, y = [[0], [2], [7.1], [12.3], [12.3]], [0, 0, 1, 2, 2]
    model = ClassSpheres(SVDD(kernel=kernel), n_spheres=n_spheres).fit(X, y)
    assert model.predict([[1], [7], [12]]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("pruning", ["boundary", "centre", "membership"])
@pytest.mark.parametrize(
    "base",
    [SVC(kernel="linear"), SVC(C=30, gamma=0.05, loss="squared_hinge", bias="penalized")],
    ids=repr,
)
def test_pruning_with_its_check_solves_the_full_problem(blobs, base, pruning):
    X, y, Z = blobs
    model, full = PrunedOneVsOne(base, pruning=pruning).fit(X, y), OneVsOne(base).fit(X, y)
    assert model.exact_
    assert model.n_used_.sum() < 0.8 * 4 * len(y)
    assert_allclose(*([c.primal for c in m.certificates_] for m in (model, full)), rtol=1e-8)
    assert_allclose(model.binary_values(Z), full.binary_values(Z), atol=1e-6)


def test_pruning_balances_the_classes_on_all_their_rows(blobs):
    X, y, Z = blobs
    base = SVC(C=5, class_weight="balanced")
    scores = PrunedOneVsOne(base).fit(X, y).decision_function(Z)
    assert_allclose(scores, base.fit(X, y).decision_function(Z), atol=1e-6)


@pytest.mark.parametrize(
    ("pruning", "kept", "violators"),
    [("boundary", [3, 4], 0), ("membership", [3, 4], 0), ("centre", [0, 7], 6)],
)
def test_unchecked_pruning_says_whether_it_was_exact(pruning, kept, violators):
    X, y = np.array([[-9], [-4], [-3], [-1], [1], [3], [4], [9]]), np.repeat([0, 1], 4)
    base = SVC(kernel="linear", C=10)
    model = PrunedOneVsOne(base, pruning=pruning, keep=0.25, exact=False).fit(X, y)
    assert model.support_.tolist() == kept
    assert (model.n_violators_.tolist(), model.exact_) == ([violators], violators == 0)
