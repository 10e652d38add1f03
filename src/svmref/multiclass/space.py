r"""Distances among the training rows and their class centres, from kernel values alone.

With :math:`\mu_c` the mean of class :math:`c`,
:math:`\|\mu_c - \mu_d\|^2 = \overline{K_{cc}} - 2\overline{K_{cd}} + \overline{K_{dd}}`, and a
single point is a class of size one. The linear kernel gives the Euclidean distances of the input.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array, Matrix, centre_of, dense, shifted
from svmref.errors import InputError
from svmref.kernels import Kernel, Linear
from svmref.kernels.native.packing import Packer
from svmref.kernels.prepared import PreparedRows
from svmref.multiclass.migration import admit_old_caches

#: How many numbers a band of rows may hold.
BAND_SIZE = 2**20

admit_old_caches()


def in_bands(work: Callable[[slice], Array], n: int, width: int) -> Array:
    """Join ``work`` over bands of ``n`` rows, short enough to hold ``width`` numbers per row."""
    height = max(1, BAND_SIZE // width)
    first = work(slice(height))
    if n <= height:
        return first
    out = np.empty((n, *first.shape[1:]), first.dtype)
    out[:height] = first
    for top in range(height, n, height):
        out[top : top + height] = work(slice(top, top + height))
    return out


def constant_diagonal(diagonal: Array) -> float:
    """Return K(x, x) for the new rows of a precomputed kernel, from that of the training rows."""
    if np.ptp(diagonal) > 1e-6 * np.abs(diagonal).max():
        raise InputError(
            "This method measures distances from new rows, which needs K(x, x). A precomputed "
            "kernel has that only if its diagonal is constant. Pass the kernel as a callable."
        )
    return float(diagonal.mean())


def neighbour_votes(distance: Array, y: Array, weight: Array, count: float, k: int) -> Array:
    """Return each class's share of the ``count`` nearest rows, a row counting ``weight`` times.

    ``distance`` has a column per training row, and is infinite for those that may not vote. Rows
    that tie for the last place share it, so that neither rounding nor their order decides.
    """
    order = np.argsort(distance, axis=1)
    ranked = np.take_along_axis(distance, order, axis=1)
    counted = (weight[order] * np.isfinite(ranked)).cumsum(axis=1)
    total = np.minimum(count, counted[:, -1:])
    last = np.take_along_axis(ranked, (counted >= total).argmax(axis=1, keepdims=True), axis=1)
    level = np.isclose(distance, last, rtol=1e-9, atol=0)
    ballots = weight[:, None] * np.eye(k)[y]
    sure, shared = ((distance < last) & ~level) @ ballots, level @ ballots
    shared *= (total - sure.sum(axis=1, keepdims=True)) / shared.sum(axis=1, keepdims=True)
    return np.asarray((sure + shared) / total)


@dataclass(frozen=True, eq=False)
class Space:
    """Weighted rows of classes 0..k−1, in the feature space of ``kernel``."""

    kernel: Kernel
    X: Matrix
    y: Array
    weight: Array

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of 0.1.0 also hold caches, in a form that has changed.
        vars(self).update({field.name: state[field.name] for field in fields(self)})

    @cached_property
    def sizes(self) -> Array:
        """The weight of each class."""
        return np.bincount(self.y, self.weight)

    @cached_property
    def _shares(self) -> Array:
        """The coefficients that make each centre from the rows, shape (n, k)."""
        return np.asarray(np.eye(len(self.sizes))[self.y] * self.weight[:, None] / self.sizes)

    @cached_property
    def _origin(self) -> Array:
        # Far from the origin, inner products cancel most of their digits.
        return centre_of(self.X) if type(self.kernel) is Linear else np.zeros(self.X.shape[1])

    @cached_property
    def _embedding(self) -> Packer:
        embedding = Packer(self.kernel, shifted(self.X, self._origin))
        embedding.check(embedding.points, predicting=True)
        return embedding

    def _points(self, Z: Matrix) -> PreparedRows:
        return self._embedding(shifted(Z, self._origin))

    def _with_centres(self, Z: Matrix) -> Array:
        if self.kernel.is_precomputed:
            return np.asarray(Z @ self._shares)
        return self._points(Z).apply(self._embedding.points, self._shares)

    def _with_rows(self, Z: Matrix) -> Array:
        if self.kernel.is_precomputed:
            return dense(Z)
        return self._points(Z).matrix(self._embedding.points)

    @cached_property
    def _diagonal(self) -> Array:
        source = self.X if self.kernel.is_precomputed else self._embedding.points
        return np.asarray(source.diagonal())

    def squared_lengths(self, Z: Matrix) -> Array:
        """Return K(z, z) for new rows."""
        if not self.kernel.is_precomputed:
            return self._points(Z).diagonal()
        return np.full(Z.shape[0], constant_diagonal(self._diagonal))

    @cached_property
    def _own_products(self) -> Array:
        return self._with_centres(self.X)

    @cached_property
    def _centre_gram(self) -> Array:
        G = self._shares.T @ self._own_products
        return np.asarray((G + G.T) / 2)

    @cached_property
    def between_centres(self) -> Array:
        """‖μ_c − μ_d‖, shape (k, k)."""
        G = self._centre_gram
        return _distance(G.diagonal(), G, G.diagonal())

    @cached_property
    def rows_to_centres(self) -> Array:
        """The distance from each training row to each centre, shape (n, k)."""
        return _distance(self._diagonal, self._own_products, self._centre_gram.diagonal())

    @cached_property
    def radii(self) -> Array:
        """The root mean square distance from each class's rows to its centre."""
        return np.asarray(np.sqrt((self._shares * self.rows_to_centres**2).sum(axis=0)))

    def closeness(self, Z: Matrix) -> Array:
        """Return K(z, z) − ‖z − μ_c‖², which ranks the centres and needs no K(z, z)."""
        return np.asarray(2 * self._with_centres(Z) - self._centre_gram.diagonal())

    def to_centres(self, Z: Matrix) -> Array:
        """Return the distance from new rows to each centre."""
        lengths = self.squared_lengths(Z)
        return _distance(lengths, self._with_centres(Z), self._centre_gram.diagonal())

    def to_rows(self, Z: Matrix) -> Array:
        """Return the distance from new rows to each training row."""
        return _distance(self.squared_lengths(Z), self._with_rows(Z), self._diagonal)

    def among_rows(self, band: slice) -> Array:
        """Return the distance from a band of the training rows to all of them."""
        return _distance(self._diagonal[band], self._with_rows(self.X[band]), self._diagonal)

    @cached_property
    def rows_to_classes(self) -> Array:
        """The distance from each training row to the nearest row of each class, shape (n, k)."""

        def nearest(band: slice) -> Array:
            D = self.among_rows(band)
            return np.column_stack([D[:, self.y == c].min(axis=1) for c in range(len(self.sizes))])

        return in_bands(nearest, len(self.y), len(self.y))

    def on_rows(self, rows: Array) -> Space:
        """Return the space of some rows, with their classes numbered afresh."""
        y = np.unique(self.y[rows], return_inverse=True)[1]
        return Space(self.kernel, self.kernel.restrict(self.X, rows), y, self.weight[rows])

    def coordinates(self) -> Array:
        """Return dense rows with these distances, in at most n dimensions.

        Of an indefinite kernel they keep the positive part.
        """
        n, d = self.X.shape
        direct = type(self.kernel) is Linear and d <= n
        checks.require_memory(
            40.0 * n * (d if direct else n),
            f"Giving coordinates to {n:,} rows",
            "Use fewer rows, or a method that needs only distances.",
        )
        if direct:
            return dense(shifted(self.X, self._origin))
        K = self._with_rows(self.X)
        K = K - K.mean(axis=0)
        values, vectors = np.linalg.eigh(K - K.mean(axis=1, keepdims=True))
        first = min(np.searchsorted(values, 1e-12 * values[-1], "right"), n - 1)
        return np.asarray(vectors[:, first:] * np.sqrt(values[first:].clip(0)))


def _distance(left: Array, products: Array, right: Array) -> Array:
    """‖a − b‖ from ‖a‖², a·b and ‖b‖². Rounding or an indefinite kernel can go below zero."""
    return np.asarray(np.sqrt(np.maximum(left[:, None] - 2 * products + right, 0)))
