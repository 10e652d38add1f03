"""Every tree builder, on what all trees share and on what sets each apart."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from svmref import RBF, SVC, Linear
from svmref.multiclass import ClassTree, Space, builders, searches
from svmref.multiclass.tree import BUILDERS, leaves

LINEAR = SVC(kernel="linear", C=10)
each_builder = pytest.mark.parametrize("builder", [builder.__name__ for builder in BUILDERS])


def on_a_line(*classes):
    """One feature, with the given values for the classes 0, 1, ..."""
    y = np.repeat(range(len(classes)), [len(values) for values in classes])
    return np.concatenate(classes)[:, None].astype(float), y


def tree_of(builder, X, y, **weights):
    return ClassTree(LINEAR, builder=builder).fit(X, y, **weights).tree_


def task_of(X, y):
    return ClassTree(LINEAR)._task(X, y, None)


def depths(tree, depth=0):
    if not isinstance(tree, tuple):
        return {tree: depth}
    return depths(tree[0], depth + 1) | depths(tree[1], depth + 1)


def all_trees(classes):
    if len(classes) == 1:
        yield classes[0]
    for side in searches.all_splits(len(classes)):
        yield from ((a, b) for a in all_trees(classes[~side]) for b in all_trees(classes[side]))


@each_builder
def test_each_class_is_one_leaf_and_a_seed_fixes_the_tree(blobs, builder):
    X, y, Z = blobs
    model = ClassTree(LINEAR, builder=builder, random_state=7).fit(X, y)
    assert sorted(leaves(model.tree_)) == [0, 1, 2, 3, 4]
    assert len(model.estimators_) == 4
    assert not model.undecided(Z).any()
    depth = depths(model.tree_)
    assert_array_equal(model.decision_path(Z).sum(axis=1), [depth[c] for c in model.predict(Z)])
    tree = model.tree_
    assert model.fit(X, y).tree_ == tree


@each_builder
def test_two_classes_are_the_binary_svm(blobs, builder):
    X, y, Z = blobs
    model = ClassTree(SVC(), builder=builder).fit(X, y > 2)
    assert_allclose(model.decision_function(Z), SVC().fit(X, y > 2).decision_function(Z))


@each_builder
def test_builders_take_single_and_identical_rows(builder):
    for X in np.zeros((4, 2)), np.arange(8.0).reshape(4, 2):
        assert sorted(leaves(tree_of(builder, X, [0, 1, 2, 3]))) == [0, 1, 2, 3]


@each_builder
def test_builders_see_only_distances(blobs, builder):
    X, y, _ = blobs
    tree = tree_of(builder, X, y)
    assert tree_of(builder, X + 1e8, y) == tree
    assert ClassTree(SVC(kernel="precomputed", C=10), builder=builder).fit(X @ X.T, y).tree_ == tree


def test_a_users_tree_routes_rows_as_its_machines_do(blobs):
    X, y, Z = blobs
    names = np.array([*"abcde"])[y]
    tree = [["d", ("b", "absent")], (("a", "e"), "c")]
    model = ClassTree(SVC(gamma=0.5), builder=tree).fit(X, names)
    assert model.tree_ == ((("a", "e"), "c"), ("b", "d"))
    assert str(model.nodes_[0]) == "a, c, e vs b, d"

    def route(tree):
        if isinstance(tree, str):
            return tree
        rows = np.isin(names, leaves(tree))
        right = SVC(gamma=0.5).fit(X[rows], np.isin(names[rows], leaves(tree[1]))).predict(Z)
        return np.where(right, route(tree[1]), route(tree[0]))

    assert_array_equal(model.predict(Z), route(model.tree_))


def test_types_1_and_2_follow_the_centres():
    X, y = on_a_line([0], [1], [10], [12], [17])
    assert tree_of("type2", X, y) == ((0, 1), ((2, 3), 4))
    # 4 is loneliest. Then 2 and 3 tie at distance 2, and 3's next neighbour is farther.
    assert tree_of("type1", X, y) == ((((0, 1), 2), 3), 4)


def test_linkage_gives_other_dendrograms():
    X, y = on_a_line([0], [2], [5], [9])
    assert tree_of("type2", X, y) == (((0, 1), 2), 3)
    assert tree_of(partial(builders.type2, linkage="complete"), X, y) == ((0, 1), (2, 3))


def test_types_3_and_4_follow_confusion_and_not_distance():
    # 0 and 1 are tight and close. 2 and 3 have distant centres, and one row each in the other.
    X, y = on_a_line([0, 0.1], [1, 1.1], [20, 21, 22, 31], [21, 30, 31, 32])
    expected = np.zeros((4, 4))
    expected[2, 3] = expected[3, 2] = 2
    assert_array_equal(builders.mahalanobis_errors(task_of(X, y)), expected)
    assert tree_of("type3", X, y) == (0, (1, (2, 3)))
    X, y = on_a_line([14, 14.1], [20, 21, 22, 31], [21, 40, 41, 42])
    assert tree_of("type2", X, y) == ((0, 1), 2)
    assert tree_of("type4", X, y) == (0, (1, 2))


def test_class_distance_uses_the_nearest_rows():
    X, y = on_a_line([-100, 0], [1, 2], [5, 6])
    assert tree_of("type1", X, y) == (0, (1, 2))
    assert tree_of("class_distance", X, y) == ((0, 1), 2)


@pytest.mark.parametrize("k", [3, 4, 5, 6])
def test_huffman_minimises_the_weighted_depth(k, rng):
    sizes = rng.integers(1, 30, k)
    tree = tree_of("huffman", np.arange(k)[:, None], range(k), sample_weight=sizes)

    def cost(tree):
        return sum(sizes[c] * depth for c, depth in depths(tree).items())

    assert cost(tree) == min(map(cost, all_trees(np.arange(k))))


def test_genetic_matches_exhaustive_search(blobs):
    X, y, _ = blobs
    model = ClassTree(LINEAR, builder="genetic").fit(X, y)
    task = task_of(X, y)  # seeded alike, so it deals the same folds
    splits = [(tuple(np.flatnonzero(~s)), tuple(np.flatnonzero(s))) for s in searches.all_splits(5)]
    accuracy = dict(zip(splits, task.accuracies(splits, task.folds(3)), strict=True))
    assert accuracy[model.splits_[0]] == max(accuracy.values()) > min(accuracy.values())


def test_evolution_finds_a_planted_split_without_trying_them_all():
    planted, tried = np.arange(14) % 3 == 1, []

    def fitness(sides):
        tried.extend(side.tobytes() for side in sides)
        assert sides.any(axis=1).all()
        return (sides == planted).sum(axis=1)

    assert_array_equal(searches.evolve(fitness, 14, np.random.RandomState(0), 16, 30), planted)
    assert len(set(tried)) == len(tried) < 500


def test_kernel_clustering_minimises_the_scatter_in_feature_space(blobs):
    X, y, _ = blobs
    model = ClassTree(SVC(gamma=0.3), builder="kernel_clustering").fit(X, y)
    values, vectors = np.linalg.eigh(RBF(0.3)(X))
    phi = vectors * np.sqrt(values.clip(0))
    centres = np.array([phi[y == c].mean(axis=0) for c in range(5)])[y]

    def scatter(classes):
        inside = np.isin(y, classes)
        return sum(centres[rows].var(axis=0).sum() * rows.sum() for rows in (inside, ~inside))

    best = min(scatter(np.flatnonzero(side)) for side in searches.all_splits(5))
    assert scatter(model.splits_[0][0]) == pytest.approx(best)


def test_searches_past_the_exhaustive_limit_find_planted_groups(rng):
    group = rng.permutation(16) < 8
    centres = rng.normal(size=(16, 2)) + 9 * group[:, None]
    D2 = cdist(centres, centres, "sqeuclidean")
    for side in (
        searches.two_means(D2, np.ones(16)),
        searches.lightest_halves((D2 < 40) - np.eye(16)),
    ):
        assert_array_equal(side == side[0], group == group[0])


@pytest.mark.parametrize("builder", ["confusion", "scatter_halves"])
def test_classes_that_mix_stay_together(builder, rng):
    y = np.repeat([0, 1, 2, 3], 15)
    X = 10.0 * (y[:, None] % 2) + rng.normal(size=(60, 2))
    assert tree_of(builder, X, y) == ((0, 2), (1, 3))


def test_label_changes_run_from_one_to_the_most_possible():
    def changes(*classes):
        X, y = on_a_line(*classes)
        return searches.label_changes(Space(Linear(), X, y, np.ones(len(y))))

    assert changes([0, 1, 2], [7, 8, 9]) == 1 / 5
    assert changes([0, 2, 4], [1, 3, 5]) == changes([0, 2, 4, 5], [1, 3]) == 1


@pytest.mark.parametrize("builder", ["random_halves", "scatter_halves"])
@pytest.mark.parametrize("k", [3, 4, 5, 9, 14])
def test_half_against_half_is_balanced(builder, k, rng):
    model = ClassTree(LINEAR, builder=builder).fit(
        rng.normal(size=(3 * k, 2)), np.arange(3 * k) % k
    )
    assert max(depths(model.tree_).values()) == np.ceil(np.log2(k))
    assert all(abs(len(node.left) - len(node.right)) <= 1 for node in model.nodes_)


def test_feature_space_distances_between_centres(blobs):
    X, y, _ = blobs
    K, d = RBF(0.3)(X), Space(RBF(0.3), X, y, np.ones(len(y))).between_centres
    for i, j in combinations(range(5), 2):
        ii, ij, jj = (K[np.ix_(y == a, y == b)].mean() for a, b in ((i, i), (i, j), (j, j)))
        assert d[i, j] ** 2 == pytest.approx(ii - 2 * ij + jj)
