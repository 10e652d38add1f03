"""Array types, and the few operations that treat dense and sparse rows alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]
#: Rows of data: a two-dimensional float64 array or a SciPy CSR array.
type Matrix = Any

EPS = float(np.finfo(np.float64).eps)


def dense(X: Matrix) -> Array:
    """Return ``X`` as a NumPy array."""
    return np.asarray(X if isinstance(X, np.ndarray) or not sparse.issparse(X) else X.toarray())


def stack_rows(*parts: Matrix) -> Matrix:
    """Join rows. The result is sparse if any part is."""
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.vstack(parts)


def rows_in(X: Matrix, band: slice) -> Matrix:
    """Return X[band]. If that is all of them, sparse rows are spared a copy."""
    return X if band.indices(X.shape[0]) == (0, X.shape[0], 1) else X[band]


def squared_norms(X: Matrix) -> Array:
    """Return the squared length of each row."""
    if isinstance(X, np.ndarray):
        return np.asarray(np.einsum("ij,ij->i", X, X))
    return np.asarray(X.power(2).sum(axis=1))


def spread_rows(n: int, most: int) -> Array:
    """Return at most ``most`` evenly spaced indices below ``n``."""
    return np.arange(0, n, -(-n // most))


def centre_of(X: Matrix) -> Array:
    """Return a point amid the rows: each column's median over a sample.

    A median is a value of the data, so subtracting it keeps integers exact. It is 0 in a column
    that is mostly 0, so subtracting it keeps sparse rows sparse.
    """
    rows = spread_rows(X.shape[0], 31)
    if isinstance(X, np.ndarray):
        return np.array(np.sort(X[rows], axis=0)[len(rows) // 2])
    sample, centre = X[rows], np.zeros(X.shape[1])
    columns, counts = np.unique(sample.indices, return_counts=True)
    full = columns[2 * counts >= len(rows)]
    centre[full] = centre_of(sample[:, full].toarray())
    return centre


def shifted(X: Matrix, centre: Array) -> Matrix:
    """Subtract ``centre`` from every row. Sparse rows stay sparse."""
    if isinstance(X, np.ndarray):
        return X - centre
    columns, n = np.flatnonzero(centre).astype(X.indices.dtype), X.shape[0]
    if not len(columns):
        return X
    starts = np.arange(n + 1, dtype=X.indptr.dtype) * len(columns)
    entries = np.tile(centre[columns], n), np.tile(columns, n), starts
    return X - sparse.csr_array(entries, shape=X.shape)


def read_only(value: Any) -> Any:
    """Return a view of an array, or of each array in a tuple, that cannot be written to."""
    if isinstance(value, tuple):
        return tuple(read_only(part) for part in value)
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value
