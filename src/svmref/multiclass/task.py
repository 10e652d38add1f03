"""A multiclass training set with its binary estimator: what every rule and builder is given."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from svmref import checks
from svmref._runtime.arrays import Array, Matrix
from svmref._runtime.jobs import run_jobs
from svmref.errors import InputError
from svmref.kernels import Kernel, Linear
from svmref.multiclass.bank import Bank, Fitted
from svmref.multiclass.pairs import class_pairs
from svmref.multiclass.space import Space
from svmref.protocol import among_rows

#: A binary problem: the classes on the negative side, and those on the positive side.
Split = tuple[tuple[int, ...], tuple[int, ...]]
#: Training rows and held-out rows, as boolean masks.
Fold = tuple[Array, Array]


def pair_splits(k: int) -> list[Split]:
    """Return one-vs-one's problems. Each is positive for its second class, as a binary fit is."""
    checks.require_memory(
        2000.0 * k * k, f"One machine for each pair of {k:,} classes", "Use OneVsRest or ClassTree."
    )
    return [((i,), (j,)) for i, j in class_pairs(k)]


def pair_table(values: Any, k: int) -> Array:
    """Return the symmetric (k, k) table of one value per pair, with a diagonal of zeros."""
    table = np.zeros((k, k))
    table[np.triu_indices(k, 1)] = values
    return table + table.T


def dealt_folds(y: Array, count: int, rng: np.random.RandomState) -> list[Fold]:
    """Shuffle each class and deal its rows to the folds. A class may have fewer rows."""
    shuffled = rng.permutation(len(y))
    fold = np.empty(len(y), dtype=np.intp)
    fold[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(fold)) % count
    return [(fold != f, fold == f) for f in range(min(count, len(fold)))]


@dataclass(frozen=True, eq=False)
class Task:
    """Checked rows of positive weight, in classes 0..k−1."""

    estimator: Any  #: unfitted, with its kernel fixed on all the rows
    X: Matrix
    y: Array
    labels: Array  #: the user's name for each class
    repeats: Array  #: the sample weights
    weight: Array | None  #: the factors on C: sample weights times class weights
    kept: Array  #: for each row that the user gave, whether it is here
    in_feature_space: bool
    rng: np.random.RandomState
    n_jobs: int | None

    @property
    def k(self) -> int:
        """The number of classes."""
        return len(self.labels)

    @property
    def kernel(self) -> Kernel:
        """The kernel that all the machines share."""
        kernel: Kernel = self.estimator.kernel
        return kernel

    @cached_property
    def feature_space(self) -> Space:
        """Distances as the kernel sees them."""
        return Space(self.kernel, self.X, self.y, self.repeats)

    @cached_property
    def space(self) -> Space:
        """Distances in the space that the user chose. A precomputed kernel has no input space."""
        if self.in_feature_space or self.kernel.is_precomputed:
            return self.feature_space
        return Space(Linear(), self.X, self.y, self.repeats)

    def positions(self, labels: Sequence[Any], name: str) -> list[int]:
        """Return the classes in the order of ``labels``, which may name absent classes too."""
        position = {label: c for c, label in enumerate(self.labels.tolist())}
        try:
            found = [position[label] for label in labels if label in position]
        except TypeError:
            found = []
        if sorted(found) != list(range(self.k)):
            raise InputError(
                f"{name} must name each of the classes {list(position)} once, not {labels!r}."
            )
        return found

    def sides(self, split: Split) -> Array:
        """Return −1 or +1 for each row in a split, and 0 for the others."""
        side = np.zeros(self.k, dtype=np.intp)
        side[list(split[0])], side[list(split[1])] = -1, 1
        return np.asarray(side[self.y])

    def fit_rows(self, rows: Array, target: Array | None) -> Fitted:
        """Fit the estimator on some rows. ``target`` has an entry for every row."""
        X = self.X if len(rows) == len(self.y) else self.kernel.restrict(self.X, rows)
        estimator, weights = copy(self.estimator), {}
        if self.weight is not None:
            require_weights(estimator)
            weights["sample_weight"] = self.weight[rows]
        classes = f"the classes {self.labels[np.unique(self.y[rows])].tolist()}"
        with among_rows(np.flatnonzero(self.kept)[rows], len(self.kept), classes):
            estimator.fit(X, None if target is None else target[rows], **weights)
        return Fitted(estimator, rows)

    def each(self, function: Callable[..., Any], items: Sequence[Any], *common: Any) -> list[Any]:
        """Return ``function(self, *common, item)`` for each item, as independent jobs."""
        return run_jobs(function, (self, *common), items, self.n_jobs)

    def fit(self, splits: Sequence[Split]) -> Bank:
        """Fit one machine for each split."""
        return Bank(self.each(_fit_split, splits), self.X)

    @cached_property
    def pairs(self) -> Bank:
        """The machines of one-vs-one."""
        return self.fit(pair_splits(self.k))

    def folds(self, count: int) -> list[Fold]:
        """Return :func:`dealt_folds` of the rows."""
        return dealt_folds(self.y, count, self.rng)

    def accuracies(self, splits: Sequence[Split], folds: list[Fold]) -> Array:
        """Return the cross-validated accuracy of each split's machine."""
        return np.array(self.each(_accuracy, splits, folds))


def require_weights(estimator: Any) -> None:
    """Refuse an estimator that cannot weight its rows."""
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(f"{type(estimator).__name__} takes no sample_weight.")


def _fit_split(task: Task, split: Split) -> Fitted:
    sides = task.sides(split)
    return task.fit_rows(np.flatnonzero(sides), sides)


def held_out(task: Task, folds: list[Fold], split: Split) -> tuple[Array, Array]:
    """Return a split's held-out rows, and their values under machines that did not see them.

    A fold that lacks one side has no machine, and its rows get the undecided value 0.
    """
    sides = task.sides(split)
    rows, values = [], []
    for train, test in (map(np.flatnonzero, np.array(fold) & (sides != 0)) for fold in folds):
        f = np.zeros(len(test))
        if len(test) and len(np.unique(sides[train])) == 2:
            estimator = task.fit_rows(train, sides).estimator
            f = estimator.decision_function(task.kernel.held_out(task.X, test, train))
        rows.append(test)
        values.append(f)
    return np.concatenate(rows), np.concatenate(values)


def _accuracy(task: Task, folds: list[Fold], split: Split) -> float:
    rows, f = held_out(task, folds, split)
    return float(np.average(task.sides(split)[rows] * f > 0, weights=task.repeats[rows]))
