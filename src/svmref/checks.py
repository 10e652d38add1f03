"""Checks of what users pass in. Each returns the clean value or names the cause."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse

from svmref import limits
from svmref._runtime.arrays import Array, Matrix, read_only
from svmref._runtime.memory import memory_limit
from svmref.errors import InputError, TooLargeError


def numbers(values: Any, name: str) -> Array:
    """Return ``values`` as a float64 array."""
    try:
        values = np.asarray(values)
        if values.dtype.kind == "c":
            raise TypeError("complex numbers are not supported")
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}") from None


def _refuse_non_finite(name: str, value: float, row: int) -> None:
    raise InputError(f"{name} contains {'NaN' if np.isnan(value) else 'infinity'} in row {row}.")


def matrix(X: Any, name: str = "X", *, allow_empty: bool = False) -> Matrix:
    """Return finite float64 rows, as a C-ordered array or a CSR array."""
    if not sparse.issparse(X):
        X = numbers(X, name)
    if X.ndim != 2:
        raise InputError(
            f"{name} must have shape (rows, features), not {X.shape}. "
            "Reshape your data: use X.reshape(-1, 1) for a single feature."
        )
    if X.shape[1] == 0 or (X.shape[0] == 0 and not allow_empty):
        raise InputError(f"{name} is empty: its shape is {X.shape}.")
    if isinstance(X, np.ndarray):
        if not np.isfinite(X).all():
            row, column = np.argwhere(~np.isfinite(X))[0]
            _refuse_non_finite(name, X[row, column], row)
        return read_only(X)
    X = sparse.csr_array(X, dtype=np.float64)
    if X.nnz > limits.DENSE_SHARE * X.shape[0] * X.shape[1]:
        return matrix(X.toarray(), name)
    require_memory(8 * X.shape[1], f"One row of {X.shape[1]:,} features", "Renumber the features.")
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    if not np.isfinite(X.data).all():
        entry = np.flatnonzero(~np.isfinite(X.data))[0]
        _refuse_non_finite(name, X.data[entry], int(np.searchsorted(X.indptr, entry, "right")) - 1)
    return X


def vector(values: Any, n: int, name: str) -> Array:
    """Return one finite float64 for each of ``n`` rows."""
    result = numbers(values, name)
    if result.shape != (n,):
        raise InputError(f"X has {n} rows, so {name} must have shape ({n},), not {result.shape}.")
    if not np.isfinite(result).all():
        row = int(np.flatnonzero(~np.isfinite(result))[0])
        _refuse_non_finite(name, result[row], row)
    return result


def weights(values: Any, n: int, name: str = "sample_weight") -> Array:
    """Return non-negative weights, not all zero. ``None`` stands for ones."""
    if values is None:
        return np.ones(n)
    result = vector(np.full(n, values) if isinstance(values, Real) else values, n, name)
    if result.min() < 0:
        row = np.flatnonzero(result < 0)[0]
        raise InputError(f"{name} is negative in row {row}: {result[row]:g}.")
    if result.max() == 0:
        raise InputError(f"{name} is zero in every row: at least one weight must be positive.")
    return result


def signs(y: Array, weight: Array | None = None) -> None:
    """Require labels of -1 and +1, with both present among the rows that count."""
    wrong = np.abs(y) != 1
    if wrong.any():
        row = np.flatnonzero(wrong)[0]
        raise InputError(f"y must be -1 or +1, but row {row} has {y[row]:g}.")
    counted = y if weight is None else y[weight > 0]
    if counted.min() == counted.max():
        among = "" if len(counted) == len(y) else " among the rows of positive weight"
        raise InputError(f"y has only one class{among}; both -1 and +1 are needed.")


def class_indices(y: Array, weight: Array | None = None) -> Array:
    """Return labels 0..k-1 as integers, with every class present among the rows that count."""
    wrong = (y != np.floor(y)) | (y < 0) | (y >= len(y))
    if wrong.any():
        row = np.flatnonzero(wrong)[0]
        raise InputError(f"y must number the classes 0..k-1, but row {row} has {y[row]:g}.")
    labels = y.astype(np.intp)
    totals = np.bincount(labels, weight)
    if np.count_nonzero(totals) < 2:
        raise InputError("y has only one class of positive weight; at least two are needed.")
    if not totals.all():
        raise InputError(
            f"y must number the classes 0..k-1, but class {np.argmin(totals)} has no row "
            "of positive weight."
        )
    return labels


def real(value: Any, name: str) -> float:
    """Return a finite number."""
    is_number = isinstance(value, float | Real) and not isinstance(value, bool)  # float is quick
    if not is_number or not abs(float(value)) < np.inf:
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def positive(value: Any, name: str, *, or_zero: bool = False) -> float:
    """Return a finite number above zero."""
    result = real(value, name)
    if result < 0 or (result == 0 and not or_zero):
        raise InputError(f"{name} must be {'zero or ' * or_zero}positive, not {value!r}.")
    return result


def integer(value: Any, name: str, least: int = 1) -> int:
    """Return a whole number that is at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return int(value)


def choice(value: Any, name: str, options: Collection[str]) -> str:
    """Return one of the named options."""
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")
    return value


def fits_in_memory(size: float) -> bool:
    """Say whether ``size`` bytes can be allocated."""
    return size < 2**27 or size < memory_limit()


def require_memory(size: float, what: str, way_out: str) -> None:
    """Refuse, before allocating, ``size`` bytes that cannot fit."""
    if not fits_in_memory(size):
        raise TooLargeError(
            f"{what} needs about {size / 1e9:,.1f} GB of memory, and "
            f"{memory_limit() / 1e9:,.1f} GB is available. {way_out}"
        )
