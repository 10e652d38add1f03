"""Rows that stand for the feature vectors of any kernel.

Row i is the i-th unit vector. Then ``X @ w`` is the vector of scores, any sum or difference of rows
shows which scores it holds, and K is never formed. A few spare coordinates, which no row has, tell
a norm of w from a sum over the scores.
"""

from typing import Any

import numpy as np
from scipy import sparse

from svmref._runtime.arrays import Matrix
from svmref.reduction.space import Space

SPARE = 7


class UnitRows(sparse.csr_array):
    """A sparse matrix that also takes the NumPy calls that only count, add or stack rows."""

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)  # CVXPY takes no sparse vector
        return found.toarray() if getattr(found, "ndim", 0) == 1 else found

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("it needs the feature vectors' own coordinates")

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        if function is np.vstack or (function is np.concatenate and not args[1:] and not options):
            blocks = (part if sparse.issparse(part) else np.atleast_2d(part) for part in args[0])
            return UnitRows(sparse.vstack([sparse.csr_array(block) for block in blocks], "csr"))
        if function in (np.dot, np.matmul):
            return args[0] @ args[1]
        return function.__wrapped__(*args, **options)


def unit_rows(n: int) -> Matrix:
    """Return the stand-in for ``n`` feature vectors."""
    return UnitRows((np.ones(n), np.arange(n), np.arange(n + 1)), shape=(n, n + SPARE))


class UnitSpace(Space):
    """The space of a model on :func:`unit_rows`, where any constant shows its own rows."""

    def _recognised(self, M: Matrix) -> Matrix | None:
        M = sparse.csr_array(M)
        if (M.indices >= self.n).any():
            return None
        return sparse.csr_array((M.data, M.indices, M.indptr), shape=(M.shape[0], self.n))
