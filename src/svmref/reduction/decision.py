r"""From a model's decision function to a machine that predicts.

An :math:`f` that is affine in the scores becomes an ordinary :class:`~svmref.machine.Machine`. Any
other is kept, and evaluated on new rows. Under a kernel it is given their coordinates in an
orthonormal basis of the weight vectors, which is all that it can depend on.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmref._runtime.arrays import Array, Matrix, squared_norms
from svmref.errors import InputError
from svmref.machine import Machine
from svmref.reduction import tree
from svmref.reduction.machines import Composed, Frame, decision_node, table
from svmref.reduction.space import Space, reflected
from svmref.reduction.stand_in import UnitSpace
from svmref.reduction.tree import Node, Values

#: Explicit weights are recovered from f's values on random rows, up to this many features.
PROBED_FEATURES = 500
#: The sizes of the random rows on which f is tried, as multiples of the data's.
SCALES = np.append(np.geomspace(1e-12, 1e12, 49), 1e30)


class Weights(NamedTuple):
    """The weight vectors of one space at an answer."""

    space: Space
    machine: Machine  #: gives their scores on new rows
    scores: Array  #: on the model's own rows
    is_explicit: bool  #: whether f takes new rows as they are


class Decision:
    """A model's ``f``. It knows the model's ``variables`` as themselves, or else by name."""

    def __init__(
        self,
        f: Callable[[Any], Any],
        variables: dict[str, Node],
        spaces: list[Space],
        *,
        takes_list: bool,
    ) -> None:
        self.f, self.spaces, self.takes_list = f, spaces, takes_list
        self.origin = self._node([_like(s, sparse.csr_array((2, s.width))) for s in spaces])
        own = {id(variable): variable for variable in variables.values()}
        #: Each variable of f, with the model's own.
        self.variables: list[tuple[Node, Node]] = []
        for variable in self.origin.variables():
            name = variable.name()
            counterpart = own.get(id(variable), variables.get(name))
            if counterpart is None or counterpart.shape != variable.shape:
                raise InputError(f"f uses the variable {name}, which is not in the problem.")
            self.variables.append((variable, counterpart))
        self._origin_products = self._products(self.origin)

    def _node(self, rows: list[Matrix]) -> Node:
        with np.errstate(all="ignore"):  # f need not be defined on rows that we made up
            return decision_node(self.f, rows if self.takes_list else rows[0])

    def _own(self, values: Values) -> Values:
        return {id(variable): values[id(own)] for variable, own in self.variables}

    def _products(self, node: Node) -> list[Any]:
        """On unit rows W has no true coordinates, so f's products are read from the scores."""
        return self.spaces[0].products_in(node) if isinstance(self.spaces[0], UnitSpace) else []

    def intercept(self, values: Values, scores: Array) -> Array:
        """Return f at the origin of feature space, or 0 if it has no value there."""
        known = {id(item.node): item.at(scores) for item in self._origin_products}
        b = np.array(table(self.origin, self._own(values) | known)[0], float)
        return np.where(np.isfinite(b), b, 0.0)

    def machine(self, values: Values, weights: list[Weights]) -> Machine:
        """Return f as a machine, for the values of the model's variables."""
        first, frames, shown = weights[0].machine, [], dict(values)
        for space, machine, _, is_explicit in weights:
            basis = None
            if not is_explicit:
                _, sizes, axes = np.linalg.svd(space.stacked(values), full_matrices=False)
                kept = sizes > 1e-12 * sizes.max(initial=0)
                basis, R = axes[kept].T / sizes[kept], sizes[kept, None] * axes[kept]
                shown |= space.unstacked(np.pad(R, [(0, space.width - len(R)), (0, 0)]))
            frames.append(Frame(machine, space.width, sparse.issparse(space.phi), basis))
        b, space = self.intercept(values, weights[0].scores), self.spaces[0]

        mix = self._slope(frames[0], shown, space.stacked(shown), b) if len(frames) == 1 else None
        if mix is not None and self._is_right(
            values, weights, lambda at: weights[0].scores[at] @ mix + b
        ):
            w = None if first.w is None else first.w @ mix
            return replace(first, coef=first.coef @ mix, b=b + first.b @ mix, w=w)
        if len(frames) == 1 and frames[0].basis is None and space.width <= PROBED_FEATURES:
            w = self._slope(frames[0], shown, np.eye(space.width), b)  # such as [X 1] @ u
            if w is not None:
                return replace(first, coef=np.zeros((len(first.coef), len(b))), b=b, w=w)

        for needs_length in self._lengths_to_try(frames, shown):
            frames = [frame._replace(needs_length=needs_length) for frame in frames]
            if self._is_right(values, weights, partial(self._in_frames, frames, weights, shown)):
                parts = first.kernel, first.n_features, first.support, first.vectors, first.coef, b
                own = {variable.id: shown[id(ours)] for variable, ours in self.variables}
                how: dict[str, Any] = {"takes_list": self.takes_list, "compiled": first.compiled}
                return Composed(*parts, f=self.f, frames=tuple(frames), variables=own, **how)
        raise InputError(
            "Under a kernel, an f that is not affine may use new rows only in their length and "
            "in their products with the weight vectors."
        )

    def _slope(self, frame: Frame, shown: Values, W: Array, b: Array) -> Array | None:
        """Return the matrix with f(X) = X @ W @ matrix + f(0), if there is one.

        Random rows propose it. It must then give f on rows of every size, and on the model's own.
        """
        space, count = self.spaces[0], 2 * W.shape[1] + 11
        used = np.arange(space.width)
        if frame.basis is not None:
            used = used[: frame.basis.shape[1] + 1]
        elif frame.is_sparse:
            used = np.sort(np.argsort(-np.abs(W).sum(axis=1))[:PROBED_FEATURES])
        entries = np.random.default_rng(0).normal(size=(count, len(used)))
        entries *= (1 + np.abs(b).max()) / (np.abs(W).max(initial=0) or 1)  # b must not drown them
        entries[0] = 0
        rows = _rows(space, entries, used)
        node = self._node([rows])
        bent = (n for n in tree.walk(node) if not tree.is_linear_atom(n))
        if any(argument.shape[:1] == (count,) for n in bent for argument in n.args):
            return None  # random rows could all fall on one flat piece
        found, scores = table(node, self._own(shown)), rows @ W
        if not np.isfinite(found).all():
            return None
        slope = np.linalg.lstsq(scores, found - found[0])[0]
        tidy = slope.round(3)
        slope = np.where(np.abs(slope - tidy) <= 1e-12 * np.abs(slope).max(initial=0), tidy, slope)
        error = np.abs(scores @ slope + found[0] - found).max()
        if error > 1e-9 * np.abs(found).max():
            return None
        trials, offset = [_rows(space, _at_all_scales(space, len(used)), used)], found[0]
        if frame.basis is None:
            trials, offset = [*trials, space.phi], b
        w, lengths = W @ slope, np.abs(W).sum(axis=1) * np.abs(slope).max(initial=0)
        for rows in trials:
            size = abs(rows) @ lengths + np.abs(found).max()  # each row has its own rounding
            error = np.abs(self._tried([rows], shown) - (rows @ w + offset))
            if not (error <= 1e-10 * size[:, None]).all():
                return None
        return np.asarray(slope)

    def _tried(self, rows: list[Matrix], shown: Values) -> Array:
        """Return f on some rows, or NaN if it refuses them, as it may those far from the data."""
        try:
            return table(self._node(rows), self._own(shown))
        except ValueError, ArithmeticError, IndexError:
            return np.full((rows[0].shape[0], 1), np.nan)

    def _lengths_to_try(self, frames: list[Frame], shown: Values) -> list[bool]:
        """Return the values of ``needs_length`` that may be right, judged on rows of every size.

        There is none if f changes when rows and weights are reflected together.
        """
        if all(frame.basis is None for frame in frames):
            return [False]
        whole, inside, turned, others, size = [], [], [], dict(shown), 0.0
        for space, frame in zip(self.spaces, frames, strict=True):
            rank = space.width if frame.basis is None else frame.basis.shape[1]
            used = np.arange(min(rank + 1, space.width))
            entries, W = _at_all_scales(space, len(used)), space.stacked(shown)
            size += np.abs(entries).sum(axis=1, keepdims=True) * (1 + np.abs(W).max(initial=0))
            whole.append(_rows(space, entries, used))
            inside.append(_rows(space, entries * (used < rank), used))
            if frame.basis is not None:
                entries, W[used] = reflected(entries.T).T, reflected(W[used])
                others |= space.unstacked(W)
            turned.append(_rows(space, entries, used))
        found, rounding = self._tried(whole, shown), 1e-12 * size * (1 + size)  # f may square them
        if not np.allclose(found, self._tried(turned, others), 1e-6, rounding, equal_nan=True):
            return []
        is_blind = np.allclose(found, self._tried(inside, shown), 1e-9, 0, equal_nan=True)
        return [False, True] if is_blind else [True]

    def _in_frames(
        self, frames: list[Frame], weights: list[Weights], shown: Values, at: Array
    ) -> Array:
        """Return f on some of the model's rows, as a :class:`Composed` machine would find it."""
        rows = []
        for frame, item in zip(frames, weights, strict=True):
            own = item.space.phi[at]
            lengths = squared_norms(own) if frame.needs_length else None
            rows.append(own if frame.basis is None else frame.rows_of(item.scores[at], lengths))
        return table(self._node(rows), self._own(shown))

    def _is_right(
        self, values: Values, weights: list[Weights], proposed: Callable[[Array], Array]
    ) -> bool:
        """Hold a change of basis to f's true values on some rows, with those of extreme scores."""
        n, scores = min(space.n for space in self.spaces), weights[0].scores
        ends = scores[:n].argmin(axis=0), scores[:n].argmax(axis=0)
        at = np.concatenate([np.linspace(0, n - 1, 16).astype(int), *ends])
        node = self._node([space.phi[at] for space in self.spaces])
        known = {id(item.node): item.at(scores) for item in self._products(node)}
        expected = table(node, self._own(values) | known)
        if not np.isfinite(expected).all():
            raise InputError(
                "f is NaN or infinite on the training rows. It may divide by zero, or read a "
                "variable's .value, which is None until the problem is solved."
            )
        size = np.abs(expected).max() + np.abs(scores).max(initial=0)
        return bool(np.abs(proposed(at) - expected).max() <= 1e-7 * size + 1e-12)


def _at_all_scales(space: Space, width: int) -> Array:
    """Return random rows and their negatives, from tiny to far beyond the data."""
    size = max(space.phi.max(), -space.phi.min()) or 1
    rows = size * SCALES[:, None] * np.random.default_rng(1).normal(size=(len(SCALES), width))
    return np.vstack([rows, -rows])


def _rows(space: Space, entries: Array, used: Array) -> Matrix:
    """Return rows that have these entries in the columns ``used``, and zeros elsewhere."""
    count = len(entries)
    parts = entries.ravel(), np.tile(used, count), len(used) * np.arange(count + 1)
    return _like(space, sparse.csr_array(parts, shape=(count, space.width)))


def _like(space: Space, rows: Matrix) -> Matrix:
    """Return sparse rows as the kind of matrix that the model was given."""
    return type(space.phi)(rows) if sparse.issparse(space.phi) else rows.toarray()
