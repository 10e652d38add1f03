"""Linear machines that keep their support vectors in place of w, so that memory follows the data.

With a million hashed features, or thousands of pairs of classes, w is far larger than the rows.
Where w = Σ coef·x it can be left out, and formed only if ``coef_`` is asked for.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmref import limits
from svmref._runtime.arrays import Array, Matrix, centre_of, shifted, squared_norms
from svmref.estimators.training import Training
from svmref.formulations import borrowed
from svmref.kernels import Linear
from svmref.machine import Machine


def w_is_larger(data: Training, outputs: int) -> bool:
    """Say whether a linear machine with so many outputs is better kept as its support vectors."""
    X = data.X
    if type(data.kernel) is not Linear or X.shape[1] * outputs <= 4 * X.size:
        return False
    centre = centre_of(X)  # far from the origin, inner products lose digits that w keeps
    return bool(centre @ centre <= 1e4 * squared_norms(shifted(X, centre)).mean())


def used_columns(X: Matrix) -> Array:
    """Return the columns in which sparse rows hold something, if those are few. Otherwise, all."""
    used = np.arange(0)
    if not isinstance(X, np.ndarray) and X.shape[1] > limits.SWEEPS_FIRST_UNKNOWNS:
        many = X.nnz > X.shape[1]
        used = np.flatnonzero(np.bincount(X.indices)) if many else np.unique(X.indices)
    return used if 0 < 2 * len(used) < X.shape[1] else np.arange(X.shape[1])


def narrowed(data: Training, used: Array | None = None) -> Training:
    """Keep only the :func:`used_columns`. No inner product changes."""
    X, used = data.X, used_columns(data.X) if used is None else used
    if len(used) == X.shape[1]:
        return data
    parts = X.data, np.searchsorted(used, X.indices), X.indptr
    return data._replace(X=borrowed(sparse.csr_array(parts, shape=(X.shape[0], len(used)))))


def without_w(machine: Machine) -> Machine:
    """Forget w. Joining the machine then gives it its support vectors."""
    return replace(machine, b=machine.intercept, w=None, centre=None)


def weights_of(machine: Any) -> Matrix:
    """Return w of a linear machine, shape (outputs, features). It is sparse if the rows are."""
    if machine.w is not None:
        return machine.w.T
    coef = machine.by_pair() if hasattr(machine, "by_pair") else machine.coef
    return sparse.csr_array(coef.T) @ machine.vectors
