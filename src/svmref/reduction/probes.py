"""Trying a user's function on random rows, to see whether it can take a kernel.

A function can do anything with X, so its expression tree alone does not show that. It is stated on
random feature vectors, and on the same vectors turned into a larger space. Both must be one model.
A threshold can hide from rows of one size, so it is tried on several, the real rows' among them.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from svmref._runtime.arrays import Array, Matrix
from svmref.errors import InputError
from svmref.reduction.invariance import first_difference, random_values, refusal
from svmref.reduction.program import NoStandardFormError
from svmref.reduction.stand_in import UnitSpace
from svmref.reduction.tree import Node, Values, walk

#: The number of random features. It is no more than the stand-in's spare coordinates.
WIDTH = 5
#: For each variable in order, the space that it lies in and the axis of its coordinates, or None.
Layout = list[tuple[int, int] | None]


class Stated(NamedTuple):
    """A model on some rows: its parts, f's values on a few of them included, and its variables."""

    parts: dict[str, Node]
    variables: list[Node]  #: in the order in which they were made


def _counterparts(
    first: Stated, second: Stated, turns: list[Array]
) -> tuple[Values, Values, Layout]:
    """Return random values for one statement, and for the other the same values, turned."""
    if len(first.variables) != len(second.variables):
        raise refusal("The number of variables")
    values, others, layout = random_values(first.parts), {}, []
    sizes = [turn.shape for turn in turns]
    for ours, theirs in zip(first.variables, second.variables, strict=True):
        pairs = list(zip(ours.shape, theirs.shape, strict=False))
        axes = [axis for axis, (a, b) in enumerate(pairs) if a != b]
        if len(axes) > 1 or (axes and pairs[axes[0]] not in sizes):
            raise InputError(
                f"The variable {ours.name()} is sized by the features, but is no weight vector. "
                "With a kernel, each has one axis of length X.shape[1], and a bias is a variable "
                "of its own: X @ w + b, not [X 1] @ u."
            )
        place = (sizes.index(pairs[axes[0]]), axes[0]) if axes else None
        value = values[id(ours)]
        if place:
            value = np.moveaxis(np.moveaxis(value, place[1], -1) @ turns[place[0]], -1, place[1])
        others[id(theirs)] = value
        layout.append(place)
    return values, others, layout


def kernel_layout(
    state: Callable[[list[Matrix]], Stated], rows: list[Matrix], lengths: list[Array | None]
) -> Layout:
    """Refuse a function that cannot take a kernel, or else say which variables are weight vectors.

    Each space has its ``rows``, and under a kernel the ``lengths`` of their feature vectors.
    """
    layout = _turned_layout(state, rows, [None if L is None else 1.0 for L in lengths])
    for end in (np.max, lambda L: np.min(L) / 100):  # no real coordinate exceeds its row's length
        scales = [None if L is None else end(L[L > 0] if L.any() else 1.0) for L in lengths]
        _turned_layout(state, rows, scales)
    return layout


def _turned_layout(
    state: Callable[[list[Matrix]], Stated], rows: list[Matrix], scales: list[float | None]
) -> Layout:
    """Compare a model on random rows of these scales with that on the same rows, turned."""
    rng, first, second, turns = np.random.default_rng(0), list(rows), list(rows), []
    for j, scale in enumerate(scales):
        turns.append(np.linalg.qr(rng.normal(size=(2 * WIDTH + 1 + j, WIDTH + j)))[0].T)
        if scale is not None:
            first[j] = scale * rng.normal(size=(rows[j].shape[0], WIDTH + j))
            second[j] = first[j] @ turns[j]
    plain, turned = state(first), state(second)
    values, others, layout = _counterparts(plain, turned, turns)
    if name := first_difference(plain.parts, values, turned.parts, others):
        again = state(first)
        if first_difference(plain.parts, values, again.parts, _counterparts(plain, again, [])[1]):
            raise InputError(f"{name} differs from one call to the next. Seed any random numbers.")
        raise refusal(name)
    return layout


def _rows_of_all_sizes(lengths: Array) -> Iterator[Array]:
    """Yield random rows of the given lengths, of mixed ones, all very short, and all very long.

    Their first coordinate is at most 1, so that its scores drown no constant in rounding.
    """
    rng, n = np.random.default_rng(1), len(lengths)
    mixed = rng.permutation(np.geomspace(1e-9, 1e9, n))
    for wanted in (lengths, mixed, np.full(n, 1e-12), np.full(n, 1e12)):
        rows = rng.normal(size=(n, WIDTH))
        rows[::3] = rows[0] + 1e-12 * rows[::3]  # a tight cluster, away from the origin
        first = np.tanh(rows[:, 0]) * np.minimum(wanted, 1)
        rows *= np.sqrt((wanted**2 - first**2) / (rows[:, 1:] ** 2).sum(axis=1))[:, None]
        rows[:, 0] = first
        yield rows


def unit_space(
    state: Callable[[list[Matrix]], Stated], stated: Stated, units: Matrix, lengths: Array
) -> UnitSpace:
    """Return the space of a statement on unit rows, if it is the model that random rows give."""
    n, width = units.shape
    rows = np.random.default_rng(0).normal(size=(n, WIDTH))
    plain = state([rows])
    values, others, layout = _counterparts(plain, stated, [np.eye(WIDTH, width)])
    vectors = [(v, place[1]) for v, place in zip(stated.variables, layout, strict=True) if place]
    outputs = sum(v.size for v, _ in vectors) // width
    cause = "needs the inner products of the rows, and not only their scores"
    for label, part in stated.parts.items():
        if any(
            node.size >= n * width > outputs * width
            for node in walk(part)
            if width in node.shape and node.variables()
        ):
            raise NoStandardFormError.of(label, cause)
    space = UnitSpace(stated.parts.values(), units, vectors)
    others |= space.scored(rows @ space.stacked(others)[:WIDTH])
    if name := first_difference(stated.parts, others, plain.parts, values):
        raise NoStandardFormError.of(name, cause)
    W = space.stacked(others)
    W[1:] = 0
    for k, rows in enumerate(_rows_of_all_sizes(lengths)):
        # Only the small coordinate scores. It moves, so that each is large in some probe.
        rows, scoring = np.roll(rows, k, axis=1), np.roll(W, k, axis=0)
        others |= space.unstacked(scoring) | space.scored(rows @ scoring[:WIDTH])
        with np.errstate(all="ignore"):
            probe = state([rows])
        if [v.shape for v in probe.variables] != [v.shape for v in plain.variables]:
            raise NoStandardFormError.of("The number of variables", cause)
        pairs = zip(probe.variables, stated.variables, strict=True)
        values = {id(v): np.asarray(others[id(u)])[tuple(map(slice, v.shape))] for v, u in pairs}
        if name := first_difference(stated.parts, others, probe.parts, values):
            raise NoStandardFormError.of(name, cause)
    return space
