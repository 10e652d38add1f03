"""The data of a semi-supervised problem: labelled rows, then unlabelled ones."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from svmref import checks, limits
from svmref._runtime.arrays import EPS, Array, Matrix, centre_of, shifted, squared_norms, stack_rows
from svmref.errors import InputError, NotConvexError
from svmref.formulations._shared.problem import Problem, borrowed
from svmref.kernels import Kernel, Linear, as_kernel
from svmref.kernels.gram import Gram
from svmref.machine import Machine


@dataclass(frozen=True, eq=False, repr=False)
class SemiSupervised(Problem):
    """A binary problem on the rows ``X``, labelled ``y``, and on the rows ``X_unlabeled``.

    With a precomputed kernel, ``X`` and ``X_unlabeled`` are the upper and the lower part of one
    square matrix, so each has a column for every row, the labelled ones first.
    """

    X: Matrix
    y: Array
    X_unlabeled: Matrix
    kernel: Kernel = field(default=Linear(), kw_only=True)

    def __post_init__(self) -> None:
        X = checks.matrix(self.X)
        rest = checks.matrix(self.X_unlabeled, "X_unlabeled", allow_empty=True)
        if X.shape[1] != rest.shape[1]:
            raise InputError(f"X has {X.shape[1]} features, but X_unlabeled has {rest.shape[1]}.")
        y = checks.vector(self.y, X.shape[0], "y")
        checks.signs(y)
        self._set(X=X, y=y, X_unlabeled=rest, kernel=as_kernel(self.kernel))
        if self.kernel.is_precomputed and X.shape[1] != len(y) + self.u:
            raise InputError(
                f"A precomputed kernel needs a column for each of the {len(y) + self.u} rows, "
                f"labelled and unlabelled, not {X.shape[1]}."
            )
        self._check()

    def _check(self) -> None:
        """Check the method's own fields, and store their clean values with ``_set``."""

    @property
    def u(self) -> int:
        """The number of unlabelled rows."""
        return int(self.X_unlabeled.shape[0])

    @cached_property
    def rows(self) -> Matrix:
        """Every row, the labelled ones first."""
        return borrowed(checks.matrix(stack_rows(self.X, self.X_unlabeled)))

    @cached_property
    def joint(self) -> Gram:
        """The Gram matrix of ``rows``."""
        store = self.rows.shape[0] <= limits.SHARED_ROWS and type(self.kernel) is not Linear
        return self.make_gram(self.kernel, self.rows, store=store)

    @cached_property
    def centre(self) -> Array | None:
        """A point amid the rows if the kernel is linear: far from it, products lose digits."""
        return centre_of(self.rows) if type(self.kernel) is Linear else None

    @cached_property
    def joint_centred(self) -> Gram:
        """The same as ``joint``, with the origin at ``centre``. That changes only the bias."""
        if self.centre is None:
            return self.joint
        store = self.rows.shape[0] <= limits.SHARED_ROWS
        return self.make_gram(self.kernel, shifted(self.rows, self.centre), store=store)

    @property
    def coordinates(self) -> Matrix:
        """The rows as points whose distances mean something."""
        if self.kernel.is_precomputed:
            return self.joint.features(centred=True)
        return self.rows if self.centre is None else self.joint_centred.X

    def graph(self, n_neighbors: int) -> Matrix:
        """Return W: 1 where either of two rows is among the other's nearest, and otherwise 0.

        Rows that tie with the last neighbour all count, so W does not depend on their order.
        """
        from sklearn.metrics import pairwise_distances_chunked

        X = self.coordinates
        k, sizes = min(checks.integer(n_neighbors, "n_neighbors"), X.shape[0] - 1), squared_norms(X)

        def nearest(squares: Array, start: int) -> Matrix:
            rows = np.arange(start, start + len(squares))
            squares[rows - start, rows] = np.inf
            last = np.partition(squares, k - 1, axis=1)[:, k - 1]
            reach = last * (1 + 1e-9) + 64 * EPS * sizes[rows]
            return sparse.csr_matrix(squares <= reach[:, None], dtype=float)

        bands = pairwise_distances_chunked(X, reduce_func=nearest, working_memory=32, squared=True)
        W = sparse.csr_array(sparse.vstack(list(bands)))
        return W.maximum(W.T)

    def changed(self, **changes: Any) -> Self:
        """Return the same method with other arguments, sharing kernel values where it can."""
        other = self._replace(**changes)
        return other if changes.keys() & {"X", "X_unlabeled", "kernel"} else self.lend(other)

    def lend[Other: SemiSupervised](self, other: Other) -> Other:
        """Return ``other``, a problem on the same rows and kernel, sharing the kernel values."""
        other = other.using(self.make_gram)
        other._set(rows=self.rows, joint=self.joint, joint_centred=self.joint_centred)
        return other

    def require_psd(self, what: str) -> None:
        """Refuse an indefinite kernel, where not even a stationary point would mean anything."""
        if not self.joint.is_psd(centred=True):
            raise NotConvexError(
                f"The kernel matrix is not positive semidefinite, which {what} needs. Use another "
                "kernel, or pass svmref.repair_gram(K) with kernel='precomputed'."
            )

    def whole_matrix(self) -> Array:
        """Return a copy of ``joint_centred``, if there is room to work with it."""
        n = self.rows.shape[0]
        checks.require_memory(
            32.0 * n * n,
            f"{type(self).__name__} on {n:,} rows",
            "Use fewer rows, or Transductive, whose memory is bounded.",
        )
        return self.joint_centred.matrix()

    def machine_of(self, coef: Array, b: Array) -> Machine:
        """Return the function whose values on the rows are ``joint_centred`` @ coef + b."""
        support, gram = np.flatnonzero(coef.any(axis=1)), self.joint_centred
        w = np.asarray(gram.X.T @ coef) if gram.is_linear else None
        vectors = None if gram.is_linear else self.kernel.vectors(gram.X, support)
        width = self.X.shape[1]
        return Machine(
            self.kernel,
            width,
            support,
            vectors,
            coef[support],
            b,
            w,
            self.centre,
            compiled=gram.is_compiled,
        )

    def __repr__(self) -> str:
        size = f"{len(self.y)} labelled + {self.u} unlabelled rows × {self.X.shape[1]} features"
        return self._describe(size)
