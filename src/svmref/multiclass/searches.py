"""Tree builders that search, at each node, for the best way to split its classes in two.

A split is a boolean vector over the node's classes. As in :mod:`~svmref.multiclass.builders`,
each builder is in the spirit of the paper that it names, and the details are our choice.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array
from svmref.multiclass.builders import Tree
from svmref.multiclass.pairs import class_pairs
from svmref.multiclass.space import Space
from svmref.multiclass.task import Task, pair_table

#: Up to this many classes, every split is tried.
EXHAUSTIVE = 12


def divide(classes: Array, split: Callable[[Array], Array]) -> Tree:
    """Split the classes in two, and then each side in the same way."""
    if len(classes) == 1:
        return int(classes[0])
    side = split(classes) if len(classes) > 2 else np.array([False, True])
    return divide(classes[~side], split), divide(classes[side], split)


def all_splits(m: int) -> Array:
    """Return the 2^(m−1) − 1 splits of ``m`` classes as rows. The first class is always False."""
    return np.asarray((2 * np.arange(1, 2 ** (m - 1))[:, None] >> np.arange(m)) & 1 == 1)


def _quadratic(left: Array, table: Array, right: Array) -> Array:
    return np.asarray(((left @ table) * right).sum(axis=-1))


def evolve(
    fitness: Callable[[Array], Array],
    m: int,
    rng: np.random.RandomState,
    population: int,
    generations: int,
) -> Array:
    """Return the fittest split that a genetic search finds. ``fitness`` sees each split once."""
    known: dict[bytes, float] = {}

    def judged(splits: Array) -> Array:
        splits ^= splits[:, :1]  # a split and its mirror image are the same
        empty = np.flatnonzero(~splits.any(axis=1))
        splits[empty, rng.randint(1, m, len(empty))] = True
        new = {split.tobytes(): split for split in splits if split.tobytes() not in known}
        if new:
            known.update(zip(new, fitness(np.array(list(new.values()))), strict=True))
        return np.array([known[split.tobytes()] for split in splits])

    splits = rng.rand(population, m) < 0.5
    scores = judged(splits)
    for _ in range(generations):
        a, b = rng.randint(population, size=(2, 2, population))
        mothers, fathers = splits[np.where(scores[a] >= scores[b], a, b)]  # tournaments
        children = np.where(rng.rand(population, m) < 0.5, mothers, fathers)
        children ^= rng.rand(population, m) < 1 / m
        children[0] = splits[scores.argmax()]  # elitism
        splits, scores = children, judged(children)
    return np.asarray(splits[scores.argmax()])


def genetic(task: Task, population: int = 16, generations: int = 12, folds: int = 3) -> Tree:
    """Evolve the split whose machine has the best cross-validated accuracy (Lee and Oh, 2003)."""
    dealt = task.folds(checks.integer(folds, "folds", least=2))
    size = checks.integer(population, "population", 2), checks.integer(generations, "generations")

    def fitness(classes: Array, sides: Array) -> Array:
        return task.accuracies([(tuple(classes[~s]), tuple(classes[s])) for s in sides], dealt)

    return divide(np.arange(task.k), lambda c: evolve(partial(fitness, c), len(c), task.rng, *size))


def two_means(D2: Array, n: Array) -> Array:
    """Split centres of weights ``n`` and squared distances ``D2`` with the least scatter."""

    def scatter(side: Array) -> Array:  # Σ n_c ‖μ_c − the mean of the side‖²
        return np.asarray(_quadratic(side * n, D2, side * n) / (2 * side @ n))

    if len(n) <= EXHAUSTIVE:
        sides = all_splits(len(n))
        return np.asarray(sides[np.argmin(scatter(sides) + scatter(~sides))])
    a, b = np.unravel_index(D2.argmax(), D2.shape)
    side = D2[b] < D2[a] if a != b else np.arange(len(n)) % 2 == 1
    for _ in range(100):  # Lloyd's iteration, from the two farthest centres
        left, right = ((D2 @ (s * n) - scatter(s)) / (s @ n) for s in (~side, side))
        moved = right < left
        if (moved == side).all() or moved.all() or not moved.any():
            break
        side = moved
    return np.asarray(side)


def kernel_clustering(task: Task) -> Tree:
    """Cluster the class centres in two, in feature space (Cheong et al., 2004).

    We use kernel 2-means, exhaustively for up to 12 classes.
    """
    D2, n = task.feature_space.between_centres**2, task.feature_space.sizes
    return divide(np.arange(task.k), lambda c: two_means(D2[np.ix_(c, c)], n[c]))


def random_halves(task: Task) -> Tree:
    """Half against half, at random (Joutsijoki, 2012)."""
    return divide(np.arange(task.k), lambda c: task.rng.permutation(len(c)) % 2 == 1)


def label_changes(space: Space) -> float:
    """Walk two classes by nearest unvisited neighbour; return label changes over the most."""
    n = len(space.y)
    checks.require_memory(24.0 * n * n, f"A walk through {n:,} rows", "Use another builder.")
    D, path = space.among_rows(slice(None)), [0]
    closed = np.zeros(n)
    for _ in range(n - 1):
        closed[path[-1]] = np.inf
        path.append(int((D[path[-1]] + closed).argmin()))
    most = min(2 * int(np.bincount(space.y).min()), n - 1)
    return float(np.count_nonzero(np.diff(space.y[path])) / most)


def lightest_halves(W: Array) -> Array:
    """Return the balanced split with the least total of ``W`` across it.

    Past 12 classes it is a split that no exchange of two classes improves.
    """
    m = len(W)
    if m <= EXHAUSTIVE:
        sides = all_splits(m)
        sides = sides[np.abs(2 * sides.sum(axis=1) - m) <= 1]
        return np.asarray(sides[_quadratic(sides, W, ~sides).argmin()])
    s = np.where(np.arange(m) % 2, 1, -1)
    while True:
        alone = -s * (W @ s)  # what moving one class takes off the total
        gain = (alone[:, None] + alone - 2 * W) * (s[:, None] != s)
        if gain.max() <= 1e-12:
            return np.asarray(s > 0)
        s[list(np.unravel_index(gain.argmax(), gain.shape))] *= -1


def scatter_halves(task: Task) -> Tree:
    """Half against half, keeping together the classes whose rows mix (Joutsijoki, 2012)."""
    rows = (np.flatnonzero(np.isin(task.y, pair)) for pair in class_pairs(task.k))
    W = pair_table([label_changes(task.space.on_rows(pair)) for pair in rows], task.k)
    return divide(np.arange(task.k), lambda c: lightest_halves(W[np.ix_(c, c)]))
