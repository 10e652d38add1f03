r"""Where a model meets feature space.

A model holds the feature vectors :math:`\varphi_i` as constants. The variables that they multiply
are its *weight vectors*, here set side by side as the columns of :math:`W`. Each such product is a
linear function of the *scores* :math:`S = \Phi W`. All this is read from the structure of the
model, and nothing from a name.
"""

from collections.abc import Iterable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from svmref._runtime.arrays import Array, Matrix, dense
from svmref.reduction import tree
from svmref.reduction.tree import Node, Values


class Product(NamedTuple):
    """A node whose value is ``rows`` @ S @ ``mix``, or the transpose of that."""

    node: Node
    rows: Matrix
    mix: Array
    flipped: bool

    def at(self, scores: Array) -> Array:
        value = self.rows @ (scores @ self.mix)
        return np.asarray(value.T if self.flipped else value).reshape(self.node.shape)

    def transposed(self, weights: Array) -> Array:
        """Return the gradient in S of ⟨weights, node⟩."""
        shape = self.rows.shape[0], self.mix.shape[1]
        weights = weights.reshape(shape[::-1]).T if self.flipped else weights.reshape(shape)
        return np.asarray(self.rows.T @ weights @ self.mix.T)


def reflected(vectors: Array) -> Array:
    """Reflect each column in one fixed hyperplane, which is in general position."""
    normal = np.random.default_rng(0).normal(size=(len(vectors), 1))
    return np.asarray(vectors - 2 * normal @ (normal.T @ vectors) / np.vdot(normal, normal))


def _columns(value: Array, axis: int) -> Array:
    value = np.moveaxis(dense(value), axis, 0)
    return value.reshape(len(value), -1)


def _entries(columns: Array, shape: tuple[int, ...], axis: int) -> Array:
    return np.moveaxis(columns.reshape(shape[axis], *shape[:axis], *shape[axis + 1 :]), 0, axis)


class Space:
    """The weight vectors of a model's ``parts``, and their products with the rows of ``phi``."""

    def __init__(
        self, parts: Iterable[Node], phi: Matrix, vectors: Iterable[tuple[Node, int]] = ()
    ) -> None:
        self.phi, (self.n, self.width), parts = phi, phi.shape, list(parts)
        self._axes = {id(variable): (variable, axis) for variable, axis in vectors}
        found = self._matches(parts, new=not self._axes)
        for node in (node for part in parts for node in tree.affine_parts(part)):
            known = [id(variable) in self._axes for variable in node.variables()]
            if any(known) and not all(known):  # such as the mean in ‖w − mean‖²
                any(self._adopt(node, axis, new=True) for axis in range(node.ndim))

        #: Each weight vector, or matrix of them, with the axis along which its coordinates run.
        self.vectors = sorted(self._axes.values(), key=lambda vector: vector[0].id)
        self.outputs = sum(variable.size for variable, _ in self.vectors) // self.width
        self.products = self._products(found)

    def products_in(self, node: Node) -> list[Product]:
        """Return the products of the rows and these weight vectors in another expression."""
        return self._products(self._matches([node], new=False))

    def _matches(self, parts: list[Node], *, new: bool) -> list[tuple[Node, Matrix, Node, bool]]:
        nodes = {id(node): node for part in parts for node in tree.walk(part)}.values()
        products = ((node, tree.matrix_product(node)) for node in nodes)
        found = [
            (node, *read)
            for node, read in products
            if read and read[0].shape[1] == self.width and read[1].is_affine()
        ]
        found.sort(key=lambda item: -item[1].shape[0])
        matches = []
        for node, M, operand, flipped in found:
            # One row of numbers can be a multiple of a φ_i by chance, so it names no new vector.
            rows, is_telling = self._recognised(M), M.shape[0] > 1 or not self._axes
            if rows is not None and self._adopt(operand, -flipped, new=new and is_telling):
                matches.append((node, rows, operand, flipped))
        if new and found and not self._axes:  # the model has only sums or differences of rows
            self._adopt(found[0][2], -found[0][3], new=True)
        return matches

    def _products(self, matches: list[tuple[Node, Matrix, Node, bool]]) -> list[Product]:
        return [
            Product(node, rows, self._mix(operand, -flipped), flipped)
            for node, rows, operand, flipped in matches
        ]

    def holds(self, variable: Node) -> bool:
        """Whether a variable is made of weight vectors."""
        return id(variable) in self._axes

    def stacked(self, values: Values) -> Array:
        """Return W, from the values of the variables."""
        blocks = [_columns(values[id(variable)], axis) for variable, axis in self.vectors]
        return np.hstack([np.zeros((self.width, 0)), *blocks])

    def unstacked(self, W: Array) -> Values:
        """The inverse of :meth:`stacked`."""
        values, start = {}, 0
        for variable, axis in self.vectors:
            block = W[:, start : start + variable.size // self.width]
            values[id(variable)] = _entries(block, variable.shape, axis)
            start += block.shape[1]
        return values

    def scored(self, scores: Array) -> Values:
        """Return the value of each product at these scores."""
        return {id(item.node): item.at(scores) for item in self.products}

    def _recognised(self, M: Matrix) -> Matrix | None:
        """Return B with M = BΦ, if each row of M is a multiple of one of Φ's."""
        if (
            isinstance(M, np.ndarray)
            and isinstance(self.phi, np.ndarray)
            and np.array_equal(M, self.phi)
        ):
            return tree.selection(np.arange(self.n), self.n)
        # Rows are compared by their images in a few random directions.
        directions = np.random.default_rng(0).normal(size=(self.width, 3))
        ours, theirs = self.phi @ directions, M @ directions
        candidates = [np.arange(self.n)] if len(theirs) == self.n else []
        for index in (*candidates, None):
            index = KDTree(_rays(ours)).query(_rays(theirs))[1] if index is None else index
            lengths = (ours[index] ** 2).sum(axis=1)
            scale = (ours[index] * theirs).sum(axis=1) / np.where(lengths > 0, lengths, 1)
            error = np.abs(theirs - scale[:, None] * ours[index]).max(axis=1)
            scale[lengths == 0] = next(iter(scale[lengths > 0]), 1.0)
            # On a line everything is a multiple, so there the rows must share their factor.
            alike = self.width > 1 or np.allclose(abs(scale), abs(scale[0]), 1e-12, 0)
            if alike and (error <= 1e-11 * np.abs(theirs).max(axis=1)).all():
                scale = np.where(
                    abs(scale - scale.round()) < 1e-12 * abs(scale), scale.round(), scale
                )
                parts = scale, index, np.arange(len(index) + 1)
                return sparse.csr_array(parts, shape=(len(index), self.n))
        return None

    def _adopt(self, node: Node, axis: int, *, new: bool) -> bool:
        """If a node is a combination of weight vectors along an axis, note its variables as such.

        It is one just when it commutes with a reflection in general position.
        """
        variables, rng = node.variables(), np.random.default_rng(0)
        if node.shape[axis] != self.width or not (new or all(map(self.holds, variables))):
            return False
        choices: list[Any] = [
            [self._axes[id(v)][1]]
            if self.holds(v)
            else np.flatnonzero(np.equal(v.shape, self.width))
            for v in variables
        ]
        if not all(map(len, choices)):
            return False
        if not node.args and axis % node.ndim in choices[0]:
            self._axes[id(node)] = node, axis % node.ndim
            return True
        values = {id(v): rng.normal(size=v.shape) for v in variables}
        expected = reflected(_columns(tree.evaluate(node, values), axis))
        for axes in product(*choices):
            turned = {
                id(v): _entries(reflected(_columns(values[id(v)], a)), v.shape, a)
                for v, a in zip(variables, axes, strict=True)
            }
            error = _columns(tree.evaluate(node, turned), axis) - expected
            if np.abs(error).max() <= 1e-11 * np.abs(expected).max():
                self._axes |= {id(v): (v, int(a)) for v, a in zip(variables, axes, strict=True)}
                return True
        return False

    def _mix(self, node: Node, axis: int) -> Array:
        """Return the matrix that makes a combination of weight vectors from W."""
        rows = []
        for output in range(self.outputs):
            W = np.zeros((self.width, self.outputs))
            W[0, output] = 1
            rows.append(_columns(tree.evaluate(node, self.unstacked(W)), axis)[0])
        return np.array(rows)


def _rays(images: Array) -> Array:
    """Points that are near for parallel rows, and nearest for equal ones."""
    lengths = np.linalg.norm(images, axis=1, keepdims=True) + 1e-300
    signs = np.sign(images[:, :1])
    return np.hstack([images / lengths * signs, 1e-11 * np.log(lengths), 1e-14 * signs])
