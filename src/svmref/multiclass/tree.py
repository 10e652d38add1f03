"""A binary tree of machines, with any builder."""

from dataclasses import dataclass
from typing import Any

from svmref.errors import InputError
from svmref.multiclass import builders, searches
from svmref.multiclass.base import named
from svmref.multiclass.builders import Tree
from svmref.multiclass.paths import Node, PathClassifier
from svmref.multiclass.task import Split, Task

BUILDERS = (
    builders.type1,
    builders.type2,
    builders.type3,
    builders.type4,
    builders.class_distance,
    builders.huffman,
    builders.confusion,
    searches.genetic,
    searches.kernel_clustering,
    searches.random_halves,
    searches.scatter_halves,
)


def leaves(tree: Tree) -> list[Any]:
    """Return the leaves of nested pairs, from left to right."""
    found, stack = [], [tree]
    while stack:
        part = stack.pop()
        if not isinstance(part, tuple | list):
            found.append(part)
        elif len(part) == 2:
            stack += part[::-1]
        else:
            raise InputError(f"Each node of a tree must be a pair, not {part!r}.")
    return found


def _grown(tree: Tree, position: dict[Any, int], splits: list[Split]) -> tuple[int, ...]:
    """Append a tree's splits, children first, and return its classes. Absent ones drop out."""
    if not isinstance(tree, tuple | list):
        return (position[tree],) if tree in position else ()
    left, right = sorted((_grown(tree[0], position, splits), _grown(tree[1], position, splits)))
    if left:
        splits.append((left, right))
    return tuple(sorted(left + right))


@dataclass(kw_only=True, eq=False, repr=False)
class ClassTree(PathClassifier):
    """Each node splits its classes in two, with a machine fitted on their rows: k − 1 machines.

    No region is undecided, and there is no recovery from a wrong turn. The fitted tree is
    ``tree_``, as nested pairs of labels.

    Parameters
    ----------
    builder
        A function of :mod:`~svmref.multiclass.builders` or :mod:`~svmref.multiclass.searches`, or
        its name; any function from the :class:`Task` to nested pairs of the classes 0..k−1; or the
        tree itself, as nested pairs of labels.
    space
        Where builders measure distances: ``"input"``, or the kernel's ``"feature"`` space.
    random_state
        Seeds the builders that draw at random.

    >>> from svmref import SVC
    >>> ClassTree(SVC()).fit([[0], [1], [3], [4], [8], [9]], [*"aabbcc"]).tree_
    (('a', 'b'), 'c')
    """

    builder: Any = "type2"
    space: str = "input"
    random_state: Any = 0

    def _fit(self, task: Task) -> list[Any]:
        labels = task.labels.tolist()
        if isinstance(self.builder, tuple | list):
            tree, names = self.builder, labels
            task.positions(leaves(tree), "The tree")
        else:
            tree, names = named(self.builder, "builder", BUILDERS)(task), list(range(task.k))
            if sorted(leaves(tree), key=str) != sorted(names, key=str):
                raise InputError(f"A builder must make one leaf of each of {names}, not {tree!r}.")
        splits: list[Split] = []
        _grown(tree, {name: c for c, name in enumerate(names)}, splits)

        subtrees: dict[tuple[int, ...], Tree] = {(c,): label for c, label in enumerate(labels)}
        for left, right in splits:
            self.tree_ = subtrees[tuple(sorted(left + right))] = subtrees[left], subtrees[right]
        splits.reverse()
        estimators = self._keep(task, splits, task.fit(splits))
        self.nodes_ = [
            Node(tuple(sorted(left + right)), left, right, machine)
            for machine, (left, right) in enumerate(self.splits_)
        ]
        return estimators
