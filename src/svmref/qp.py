r"""The standard QP: the one problem that the solvers and the certificate know.

.. math:: \min_a\ \tfrac12 a^\top Q a + p^\top a \quad\text{s.t.}\quad l \le a \le u,\quad
    Aa = \Delta, \qquad Q_{tt'} = (v_t^\top v_{t'})\,(K_{i(t)\,i(t')} + c) + r_t\,\delta_{tt'}

Each variable, or *term*, :math:`t` belongs to a row :math:`i(t)` and pushes the machine's outputs
in a direction :math:`v_t`, so that :math:`w = \sum_t a_t\, \varphi_{i(t)}\, v_t^\top`. A binary
classifier has one term per row and :math:`v_t = y_t`. The offset :math:`c` is 1 for a penalised
bias, and the ridge :math:`r` comes from a squared loss.

A term may instead combine rows, as :math:`\sum_i B_{ti} \varphi_i`: two for a ranking, all for a
bound on a mean. Then :math:`B(K + c)B^\top` takes the kernel's place.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmref import checks
from svmref._runtime.arrays import EPS, Array, Matrix, dense
from svmref.equalities import Equalities, Groups, Linked, Multipliers
from svmref.kernels.gram import Gram
from svmref.kernels.prepared import PreparedRows
from svmref.terms import TermRows, single_rows


def collect(a: Array, rows: Array, directions: Array, n: int) -> Array:
    """Return Σ a_t v_t over the terms of each of ``n`` rows."""
    coef = np.empty((n, directions.shape[1]))
    for c, direction in enumerate(directions.T):
        coef[:, c] = np.bincount(rows, a * direction, n)
    return coef


def project(scores: Array, rows: Array, directions: Array) -> Array:
    """Return v_t · scores[i(t)] for each term: the transpose of :func:`collect`."""
    return np.asarray(np.einsum("tc,tc->t", directions, scores.take(rows, axis=0)))


class StandardQP:
    """The data of the QP. A number stands for the same value in every term.

    ``rows`` defaults to one term per row. ``terms``, the sparse matrix B, takes its place.
    ``violation_scale`` converts KKT violations to LIBSVM's scale, for a method that LIBSVM states
    at another one.
    """

    def __init__(
        self,
        gram: Gram,
        directions: Array,
        *,
        p: Array | float,
        lower: Array | float = 0.0,
        upper: Array | float = np.inf,
        equalities: Equalities | None = None,
        rows: Array | None = None,
        terms: Matrix = None,
        ridge: Array | float = 0.0,
        offset: float = 0.0,
        violation_scale: float = 1.0,
    ) -> None:
        self.gram, self.offset, self.violation_scale = gram, offset, violation_scale
        self.size = size = len(directions)
        self.directions = np.array(directions, float, order="C").reshape(size, -1)
        self.outputs = self.directions.shape[1]
        if gram.is_linear:
            d = gram.X.shape[1]
            what = f"A linear machine on {d:,} features"
            checks.require_memory(80.0 * d * self.outputs, what, "Renumber the features in use.")
        #: B, or None if no term has more than one row. With B, ``rows`` holds a row of each term.
        self.terms = None if terms is None else sparse.csr_array(terms, dtype=float)
        if self.terms is not None:
            rows, weights = single_rows(self.terms)
            if np.diff(self.terms.indptr).max() <= 1:
                self.terms, self.directions = None, self.directions * weights[:, None]
        self.is_row_by_row = self.terms is None and (
            rows is None or (size == gram.n and np.array_equal(rows, np.arange(size)))
        )
        self.rows = np.arange(size) if rows is None else np.array(rows, np.intp)
        self.p, self.lower, self.upper, self.ridge = data = np.empty((4, size))
        data[0], data[1], data[2], data[3] = p, lower, upper, ridge
        if isinstance(equalities, Groups):
            equalities = Groups(equalities.index, equalities.sign, equalities.total, gram.run)
        self.equalities = Linked.none(size) if equalities is None else equalities

    @cached_property
    def unit(self) -> float:
        """The size of a margin: that of the linear term, or 1 if there is none."""
        return float(np.abs(self.p).max()) or 1.0

    @cached_property
    def has_linked_biases(self) -> bool:
        """Whether the equalities are Σ a_t v_t = 0, as free biases of several outputs make them."""
        linked = self.equalities
        if not isinstance(linked, Linked) or linked.total.any() or self.terms is not None:
            return False
        return np.array_equal(linked.matrix, self.directions.T)

    @cached_property
    def term_rows(self) -> TermRows:
        """The terms as rows of a kernel whose matrix is Q, ridge aside."""
        B = self.terms
        if B is None:
            entries = np.ones(self.size), self.rows, np.arange(self.size + 1)
            B = sparse.csr_array(entries, shape=(self.size, self.gram.n))
        return TermRows.of(self.gram, B, self.directions, self.offset)

    @cached_property
    def term_diagonal(self) -> Array:
        """The diagonal of that matrix."""
        return self.term_rows.diagonal()

    @cached_property
    def term_features(self) -> tuple[Matrix, Array, Array]:
        """For the linear kernel: feature vectors, each term's among them, and its bias feature."""
        root = np.sqrt(self.offset)
        if self.terms is None:
            return self.gram.X, self.rows, np.full(self.size, root)
        return self.terms @ self.gram.X, np.arange(self.size), root * self.terms.sum(axis=1)

    def coefficients(self, a: Array) -> Array:
        """Return the weight of each row's kernel function in each output, shape (n, outputs)."""
        if self.is_row_by_row:
            return np.asarray(a[:, None] * self.directions + 0.0)  # adding 0 turns −0 into 0
        if self.terms is not None:
            return np.asarray(self.terms.T @ (a[:, None] * self.directions))
        return collect(a, self.rows, self.directions, self.gram.n)

    def project(self, scores: Array) -> Array:
        """Return each term's score along its direction: the transpose of :meth:`coefficients`."""
        if self.is_row_by_row and self.outputs == 1:
            return np.asarray(scores[:, 0] * self.directions[:, 0])
        if self.terms is not None:
            return project(self.terms @ scores, np.arange(self.size), self.directions)
        return project(scores, self.rows, self.directions)

    def on(self, gram: Gram) -> StandardQP:
        """Return the same QP with another Gram matrix of the same rows."""
        names = "p", "lower", "upper", "equalities", "rows", "terms", "ridge", "offset"
        return StandardQP(gram, self.directions, **{name: getattr(self, name) for name in names})

    def feasible(self, a: Array | None = None) -> Array:
        """Return a feasible point near ``a``, which defaults to zero."""
        a = np.zeros(self.size) if a is None else a
        inside = np.minimum(np.maximum(a, self.lower), self.upper)
        return self.equalities.restore(inside, self.lower, self.upper)

    def snapped(self, a: Array, near: Array | float) -> Array:
        """Put each variable that is within ``near`` of a bound on the nearer one."""
        nearest = np.where(a - self.lower < self.upper - a, self.lower, self.upper)
        return np.where(np.abs(a - nearest) <= near, nearest, a)

    def hessian(self, terms: Array, *, single: bool = False) -> Array:
        """Return Q[terms][:, terms], in float32 if ``single`` and that is safe."""
        if self.terms is not None:
            some = (self.term_rows.single() if single else self.term_rows).take(terms)
            return hessian(some, np.ones((len(terms), 1)), 0.0, self.ridge[terms])
        points = (self.gram.single if single else self.gram.points).take(self.rows[terms])
        return hessian(points, self.directions[terms], self.offset, self.ridge[terms])

    def factor(self, terms: Array) -> Array:
        """Return Z with ZZᵀ = Q[terms][:, terms], ridge aside. The kernel must be linear."""
        X, rows, bias = self.term_features
        X = X[rows[terms]]
        X = dense(X if isinstance(X, np.ndarray) else X[:, np.unique(X.indices)])
        X = np.column_stack([X, bias[terms]])
        return np.asarray(self.directions[terms, :, None] * X[:, None, :]).reshape(len(X), -1)

    def start(self, a: Array | None = None) -> DualPoint:
        """Evaluate a feasible point near ``a``, with multipliers that are quick to estimate."""
        point = self.point(self.feasible(a))
        if isinstance(self.equalities, Groups) or not self.equalities.total.size:
            return point
        hint = self.equalities.fitted(point.gradient, point.a, self.lower, self.upper)
        return replace(point, hint=hint)

    def point(self, a: Array, *, w: Array | None = None, hint: Array | None = None) -> DualPoint:
        """Evaluate ``a`` on the data, in float64."""
        coef = self.coefficients(a)
        if not self.gram.is_linear:
            return DualPoint(self, a, coef, self.gram.times(coef), None, hint)
        X, is_given = self.gram.X, w is not None
        if not is_given and not a.any():  # where most fits start
            w = np.zeros((X.shape[1], self.outputs))
            return DualPoint(self, a, coef, np.zeros(coef.shape), w, hint, w_is_given=False)
        w = np.asarray(X.T @ coef) if w is None else w
        return DualPoint(self, a, coef, np.asarray(X @ w, order="C"), w, hint, w_is_given=is_given)


def hessian(points: PreparedRows, directions: Array, offset: float, ridge: Array) -> Array:
    """Return the block of Q for some terms, in the precision of their ``points``."""
    Q = points.square()
    if offset:
        Q += offset
    if directions.shape[1] > 1:
        V = directions.astype(Q.dtype)
        Q *= V @ V.T.copy()
    elif (directions != 1).any():
        V = directions.astype(Q.dtype)
        Q *= V
        Q *= V.T
    Q.reshape(-1)[:: len(Q) + 1] += ridge
    return Q


@dataclass(frozen=True, eq=False)
class DualPoint:
    """Dual variables with their float64 consequences. Only :class:`StandardQP` makes one.

    The sum w = Σ coef_i φ_i can cancel many digits, so rounding ``a`` to float64 already moves it.
    :meth:`refined` therefore lets w differ from that sum by rounding. The bounds stay valid: any w
    gives a primal value, and the dual value is that of ``a``.
    """

    qp: StandardQP
    a: Array
    coef: Array
    scores: Array  #: w·φ(x_i) for every row and output, with no bias
    w: Array | None
    hint: Array | None  #: the solver's own multipliers, for equalities that overlap
    remainder: Array | float = 0.0  #: what the coefficients of w have beyond float64's digits
    #: The rows whose scores are known only to within ``error_bound``. See ``fast.float64_check``.
    approximate: Any = False
    error_bound: float = 0.0
    w_is_given: bool = True  #: False if ``w`` was summed from ``coef``

    def refined(self, a: Array, change: Array, hint: Array) -> DualPoint:
        """Evaluate ``a``, the float64 rounding of this point's variables plus ``change``."""
        qp = self.qp
        coef, moves = qp.coefficients(a), qp.coefficients(change)
        remainder = (self.coef - coef) + moves + self.remainder
        # It must stay at rounding level in w, even on a row that is far longer than the others.
        lengths = np.sqrt(np.abs(qp.gram.diagonal))[:, None] + 1e-150
        remainder[np.abs(remainder) * lengths > 64 * EPS * (np.abs(coef) * lengths).max()] = 0
        if self.w is not None:
            return replace(
                qp.point(a, w=self.w + qp.gram.X.T @ moves, hint=hint), remainder=remainder
            )
        point = self.moved_to(a, hint)
        if qp.gram.stored is None or point.rounding < 1e-13:
            return point
        return replace(point, scores=point.scores + qp.gram.times(remainder), remainder=remainder)

    def moved_to(self, a: Array, hint: Array | None = None) -> DualPoint:
        """Evaluate ``a``, paying only for the rows that have changed if they are few."""
        gram = self.qp.gram
        if gram.has_cheap_products:
            return self.qp.point(a, hint=hint)
        coef = self.qp.coefficients(a)
        change = self.change_to(coef)
        if change is None:
            return self.qp.point(a, hint=hint)
        scores = self.scores + gram.times(change)
        return replace(self, a=a, coef=coef, scores=scores, hint=hint, remainder=0.0)

    def change_to(self, coef: Array) -> Array | None:
        """Return the change to other coefficients, or None if they are better summed afresh."""
        change = coef - self.coef
        few = np.count_nonzero(change.any(axis=1)) < 0.6 * np.count_nonzero(coef.any(axis=1))
        # A fresh sum also sheds the rounding of coefficients that were once larger.
        return change if few and np.abs(self.coef).sum() <= 2 * np.abs(coef).sum() else None

    @cached_property
    def penalized_bias(self) -> Array:
        """c·Σ a_t v_t: the bias that the kernel's offset stands for."""
        if not self.qp.offset:
            return np.zeros(self.qp.outputs)
        parts = np.vstack([self.coef, self.remainder * np.ones_like(self.coef)])
        return np.array([self.qp.offset * math.fsum(part[part != 0]) for part in parts.T])

    @cached_property
    def gradient(self) -> Array:
        """Qa + p."""
        qp = self.qp
        scores = self.scores + self.penalized_bias if qp.offset else self.scores
        return np.asarray(qp.project(scores) + qp.ridge * self.a + qp.p)

    @cached_property
    def norm2(self) -> float:
        """‖w‖², summed over the outputs."""
        if self.w is not None:
            return float(np.vdot(self.w, self.w))
        return float(np.vdot(self.coef, self.scores))

    @cached_property
    def objective(self) -> float:
        """½aᵀQa + pᵀa, from ``a`` alone."""
        qp, norm2 = self.qp, self.norm2
        if self.w is not None and self.w_is_given:
            w = qp.gram.X.T @ self.coef
            norm2 = float(np.vdot(w, w))
        if qp.offset:
            norm2 += self.penalized_bias @ self.coef.sum(axis=0)
        return float(norm2 / 2 + (qp.ridge * self.a / 2 + qp.p) @ self.a)

    @cached_property
    def multipliers(self) -> Multipliers:
        """The multipliers of the equalities, with the KKT violation."""
        qp = self.qp
        return qp.equalities.multipliers(self.gradient, self.a, qp.lower, qp.upper, self.hint)

    @cached_property
    def free(self) -> Array:
        """The terms strictly between their bounds."""
        return np.flatnonzero((self.a > self.qp.lower) & (self.a < self.qp.upper))

    @cached_property
    def extent(self) -> float:
        """Σ |coef_i|·‖φ_i‖: the length that w would have if nothing cancelled."""
        return float(np.sqrt(np.abs(self.qp.gram.diagonal)) @ np.abs(self.coef).sum(axis=1))

    @cached_property
    def rounding(self) -> float:
        """An estimate of the float64 error in a support vector's score."""
        gram = self.qp.gram
        if self.w is not None:
            error = EPS * (gram.column_sizes @ np.abs(self.w)).max()
            if error > 1e-10:  # that bound is cheap, but a far row that is no support can set it
                support = gram.X[np.flatnonzero(self.coef.any(axis=1))]
                error = EPS * (abs(support) @ np.abs(self.w)).max(initial=0)
        else:  # independent errors add in squares, and K_ij² ≤ K_ii K_jj
            sizes = (
                np.abs(gram.diagonal) if gram.kernel.always_psd else np.full(gram.n, gram.largest)
            )
            squares = np.einsum("ic,ic->i", self.coef, self.coef)
            error = gram.precision * np.sqrt(sizes @ squares * (sizes * (squares > 0)).max())
        if self.qp.offset:
            error += EPS * np.abs(self.coef).max()
        return float(error + EPS * np.abs(self.qp.p).max())

    @cached_property
    def resolution(self) -> float:
        """The least gradient that refinement resolves. A stored matrix adds no fresh noise."""
        if self.qp.gram.stored is None:
            return self.rounding
        own = EPS * (np.abs(self.scores).max() + np.abs(self.qp.p).max())
        return float(max(own, min(self.rounding, 1e-13), 1e-6 * self.rounding))
