r"""Terms that combine several rows, seen as rows of a kernel of their own.

With :math:`b_t` a term's weights on the rows and :math:`v_t` its direction, that kernel is

.. math:: k(t, t') = (v_t^\top v_{t'})\; b_t^\top K\, b_{t'} + l_t^\top r_{t'}.

The part of low rank holds what would be wasteful to compute again for every block: a penalised
bias, a penalty on the equalities, and the products with the few terms that span many rows.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmref import limits
from svmref._runtime.arrays import Array, Matrix
from svmref.kernels.gram import Gram
from svmref.kernels.prepared import PreparedRows


@dataclass(eq=False)
class TermRows(PreparedRows):
    """Some terms on the rows ``base``."""

    base: PreparedRows
    B: Matrix  #: the terms' weights on those rows; None if term t is simply row t
    V: Array
    left: Array
    right: Array

    @classmethod
    def of(cls, gram: Gram, B: Matrix, V: Array, offset: float) -> TermRows:
        """Return the terms with weights ``B`` and directions ``V``, for the kernel K + offset."""
        counts = np.diff(B.indptr)
        left = right = np.sqrt(offset) * B.sum(axis=1)[:, None] * V[:, : V.shape[1] * bool(offset)]
        long = np.flatnonzero(counts > limits.LONG_TERM_ROWS)
        if 0 < len(long) <= limits.LONG_TERMS:
            products = (B @ gram.times(B[long].toarray().T)) * (V @ V[long].T)
            products[long] /= 2  # each of these is added twice
            marks = np.zeros(products.shape)
            marks[long, np.arange(len(long))] = 1
            left, right = np.hstack([left, marks, products]), np.hstack([right, products, marks])
            B = sparse.diags_array(1 - marks.sum(axis=1)) @ B
        if np.diff(B.indptr).max() > 1:
            return cls(gram.points, B, V, left, right)
        rows, weights = single_rows(B)
        return cls(gram.points.take(rows), None, V * weights[:, None], left, right)

    @property
    def dtype(self) -> Any:
        return self.base.dtype

    def __len__(self) -> int:
        return len(self.V)

    def take(self, rows: Array | slice) -> Self:
        base, B = (self.base.take(rows), None) if self.B is None else (self.base, self.B[rows])
        return type(self)(base, B, self.V[rows], self.left[rows], self.right[rows])

    def single(self) -> Self:
        return replace(self, base=self.base.single())

    def plus(self, features: Array) -> Self:
        """Return the same terms with the inner products of some features added to their kernel."""
        left, right = (np.hstack([side, features]) for side in (self.left, self.right))
        return replace(self, left=left, right=right)

    @cached_property
    def _used(self) -> tuple[PreparedRows, Matrix]:
        """The rows that these terms have a weight on, and those weights."""
        if self.B is None:
            return self.base.together(), None
        used = np.bincount(self.B.indices, minlength=len(self.base)) > 0
        entries = self.B.data.astype(self.dtype), (np.cumsum(used) - 1)[self.B.indices]
        B = sparse.csr_array((*entries, self.B.indptr), shape=(len(self), used.sum()))
        return self.base.take(np.flatnonzero(used)).together(), B

    def matrix(self, sources: Self, out: Array | None = None) -> Array:
        (targets, B), (columns, C) = self._used, sources._used
        K = targets.matrix(columns) if B is None else B @ (C @ columns.matrix(targets)).T
        V, W, left, right = (
            part.astype(K.dtype) for part in (self.V, sources.V, self.left, sources.right)
        )
        K *= np.dot(V, W.T)
        rest = np.dot(left, right.T) if left.size else 0
        return np.asarray(np.add(K, rest, out=K if out is None else out))

    def _fill(self, sources: Self, out: Array, left: int) -> None:
        self.matrix(sources, out[:, left : left + len(sources)])

    def apply(self, sources: Self, coef: Array) -> Array:
        (targets, B), (columns, C) = self._used, sources._used
        out = self.left @ (sources.right.T @ coef)
        for c, weights in enumerate(coef.T):
            on_terms = sources.V * weights[:, None]
            scores = targets.apply(columns, on_terms if C is None else C.T @ on_terms)
            out[:, c] += np.einsum("tc,tc->t", self.V, scores if B is None else B @ scores)
        return np.asarray(out)

    def apply_to_self(self, coef: Array) -> Array:
        return self.apply(self, coef)

    def diagonal(self) -> Array:
        if self.B is not None:
            return super().diagonal()
        lengths, rest = (self.V**2).sum(axis=1), (self.left * self.right).sum(axis=1)
        return np.asarray(lengths * self.base.diagonal() + rest)


class TermGram(Gram):
    """The Gram matrix of some terms, whose rows have the Gram matrix ``gram``."""

    def __init__(self, gram: Gram, points: TermRows, diagonal: Array) -> None:
        self.kernel, self.n, self.points, self.diagonal = gram.kernel, len(points), points, diagonal
        self.is_linear, self.stored, self.largest = False, None, float(np.abs(diagonal).max())
        self.is_compiled, self.precision = gram.is_compiled, gram.precision
        self.cancellation = gram.cancellation


def single_rows(B: Matrix) -> tuple[Array, Array]:
    """Return each term's first row and its weight on it, which is 0 for a term with no row."""
    rows, weights = np.zeros(B.shape[0], np.intp), np.zeros(B.shape[0])
    filled = np.flatnonzero(np.diff(B.indptr))
    rows[filled], weights[filled] = B.indices[B.indptr[filled]], B.data[B.indptr[filled]]
    return rows, weights
