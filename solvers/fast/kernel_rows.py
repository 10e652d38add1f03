"""Where the many problems of :mod:`.batch` get their kernel values, within ``cache_size``.

Narrow rows give them one row at a time, first in float32 if that pays. Wide rows have three ways.
The whole matrix is stored, if the subsets would compute as much; or large subsets take a few rows
at a time from a packed copy of the data; or small ones compute their own part of the matrix.
"""

from typing import Any

import numpy as np

from svmref import limits
from svmref._runtime.arrays import Array
from svmref.checks import fits_in_memory
from svmref.kernels.gram import Gram
from svmref.kernels.native import CompiledGram
from svmref.kernels.native.packed import WideRows
from svmref.kernels.prepared import StoredRows
from svmref.solvers.fast.precision import FLOAT32_TOL
from svmref.solvers.smo.block import most_on_demand, source_of


def _fits(entries: float, sizes: Array, cache_size: float) -> bool:
    """Whether so many float64 fit in the cache, beside the Hessian of the largest subset."""
    size = 8.0 * (entries + min(sizes.max(initial=0), limits.SMALL_TERMS) ** 2)
    return size <= cache_size * 2**20 and fits_in_memory(2 * size)


def _is_shared(gram: Gram, sizes: Array, cache_size: float) -> bool:
    """Whether to store the whole matrix."""
    if sizes.max(initial=0) > limits.EXACT_ROWS and gram.n > limits.STORED_COSTLY_ROWS:
        return False  # they will need few of its rows
    return gram.n**2 <= int(sizes @ sizes) and _fits(gram.n**2, sizes, cache_size)


def _most_from_copy(gram: Gram, sizes: Array, cache_size: float) -> int:
    """Return the largest subset that a packed copy of wide rows, in both precisions, can serve."""
    fits = isinstance(gram.points, WideRows) and _fits(2 * gram.X.size, sizes, cache_size)
    return limits.PANEL_ENTRIES // int(gram.X.shape[1]) if fits else 0


def most_served(gram: Gram, sizes: Array, cache_size: float) -> int:
    """Return the largest subset whose kernel values come at no more than block SMO's cost."""
    if _is_shared(gram, sizes, cache_size):
        return limits.SMALL_TERMS
    return max(most_on_demand(gram.points), _most_from_copy(gram, sizes, cache_size))


class KernelRows:
    """The sources for subsets of these ``sizes``."""

    def __init__(self, gram: Gram, sizes: Array, tol: float, cache_size: float) -> None:
        self.points, self.ready, largest = gram.points, [], sizes.max(initial=0)
        if gram.stored is None and largest > most_on_demand(gram.points):
            if _is_shared(gram, sizes, cache_size):
                self.ready = [source_of(StoredRows(gram.matrix(), np.arange(gram.n)))]
            elif limits.EXACT_ROWS < largest <= _most_from_copy(gram, sizes, cache_size):
                gram = CompiledGram(gram.kernel, gram.X, exact=False, blas=False)
        if gram.stored is not None or largest <= most_on_demand(gram.points):
            self.ready = [source_of(gram.points)]
            if gram.stored is None and tol >= FLOAT32_TOL and largest > limits.FLOAT32_TERMS:
                self.ready.insert(0, source_of(gram.single))
        #: About the most rows to ask :meth:`sources` for at once.
        self.most_rows = np.inf if self.ready else limits.EXACT_ROWS / 2

    def sources(self, rows: Array) -> list[tuple[Any, Array]]:
        """Return a source for each pass over some rows, with their numbers in it."""
        if self.ready:
            return [(source, rows) for source in self.ready]
        used, numbers = np.unique(rows, return_inverse=True)
        K = self.points.take(used).square()
        return [(source_of(StoredRows(K, np.arange(len(used)))), numbers)]
