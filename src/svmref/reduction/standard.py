r"""From a program to the standard QP, and from the QP's answer back.

Once the slacks are gone, each term is an affine function of some scores and of the shared scalars
:math:`\theta`. Its part in the scores is the term's feature vector and direction, and each
:math:`\theta_j` is the multiplier of one equality. The QP is the dual divided by the weight
:math:`m` of :math:`\tfrac12\|w\|^2`, in outputs :math:`W' = W U^{-1}` for which
:math:`UMU = mI`.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmref._runtime.arrays import EPS, Array, Matrix
from svmref.equalities import Equalities, Groups, Linked
from svmref.kernels.gram import Gram
from svmref.qp import DualPoint, StandardQP
from svmref.reduction.program import NoOptimumError, NoStandardFormError, Program
from svmref.reduction.slacks import Slacks, Terms, unbounded
from svmref.reduction.tree import selection

#: The most shared scalars whose equalities may overlap.
MAX_LINKED = 64


class Reduction:
    """The standard form of a program whose weight vectors meet ``n`` rows."""

    def __init__(self, program: Program, n: int) -> None:
        self.program, self.n, self.outputs = program, n, len(program.M)
        self._whiten()
        self.slacks = Slacks(program)
        self.shared = np.flatnonzero(~self.slacks.is_slack)[program.first_scalar :]
        self._gather()
        self._factor()
        self._absorb_linear_term()
        if not self.B.nnz or not (self.lower < self.upper).any():
            raise NoStandardFormError.of("The objective", "has no loss or constraint on the rows")
        self._find_offset()
        self.equalities, self.basis = self._equalities()

    def _whiten(self) -> None:
        M = self.program.M
        values, vectors = np.linalg.eigh(M)
        if not len(M) or values[0] <= 1e-12 * values[-1]:
            raise NoStandardFormError.of("The objective", "lacks a term such as ½‖w‖² on all of w")
        self.m = float(M.diagonal().mean())
        self.U = np.eye(len(M))
        if not np.array_equal(M, self.m * self.U):
            self.U = (vectors * np.sqrt(self.m / values)) @ vectors.T

    def _own_terms(self) -> tuple[Matrix, Terms]:
        """The terms for the shared scalars' squares and bounds, with their rows."""
        program, shared = self.program, self.shared
        h, lower, upper = (part[shared] for part in (program.h, *program.bounds[:2]))
        curved, low, high = h > 0, np.isfinite(lower), np.isfinite(upper)
        counts = [curved.sum(), low.sum(), high.sum()]
        columns = np.concatenate([shared[curved], shared[low], shared[high]])
        rows = selection(columns, len(program.c), np.repeat([1.0, -1.0, 1.0], counts))
        return rows, Terms(
            sparse.csr_array((len(columns), program.G.shape[0])),
            np.repeat([-np.inf, 0, 0], counts),
            np.full(len(columns), np.inf),
            np.concatenate([np.zeros(counts[0]), lower[low], -upper[high]]),
            np.pad(1 / h[curved], (0, int(sum(counts[1:])))),
        )

    def _gather(self) -> None:
        """Find each term's part in the scores and in θ, and settle those that have neither."""
        program, terms = self.program, self.slacks.terms
        rows = terms.T @ program.G
        own_rows, own = self._own_terms()
        if len(own.gain):
            rows, terms = sparse.vstack([rows, own_rows], "csr"), Terms.joined([terms, own])
        scores, scalars = rows[:, 1 : program.first_scalar], rows[:, self.shared]
        idle = (np.diff(scores.indptr) + np.diff(scalars.indptr) == 0) | (
            terms.lower == terms.upper
        )
        self.base = self.slacks.base
        if idle.any():
            settled = terms.take(np.flatnonzero(idle))
            a = settled.best(np.zeros(len(settled.gain)))
            if np.isinf(a).any():
                part = program.parts[program.origin[settled.T[np.isinf(a)].indices[0]]]
                raise NoOptimumError(f"The model is infeasible. {part} cannot hold.")
            self.base = self.base + settled.T.T @ a
            kept = np.flatnonzero(~idle)
            terms, scores, scalars = terms.take(kept), scores[kept], scalars[kept]
        alone = np.flatnonzero(self.slacks.is_slack & (self.slacks.degree == 0))
        if np.isinf(program.least(program.c[alone], alone)).any():
            raise unbounded()
        self.terms, self._scores, self._scalars = terms, scores, scalars

    def _factor(self) -> None:
        """Write each term's part in the scores as (rows) ⊗ (direction), and scale the terms."""
        terms, k, S = self.terms, self.outputs, self._scores
        size, term = S.shape[0], np.repeat(np.arange(S.shape[0]), np.diff(S.indptr))
        row, output = np.divmod(S.indices, k)
        # Every row of a product of two factors is a multiple of the direction: take the first.
        first = np.full(size, S.shape[1])
        np.minimum.at(first, term, row)
        leading, V = row == first[term], np.zeros((size, k))
        V[term[leading], output[leading]] = S.data[leading]
        lengths = np.einsum("tc,tc->t", V, V)
        shares = S.data * V[term, output] / lengths[term]
        B = sparse.csr_array((shares, (term, row)), shape=(size, S.shape[1] // k))
        whole = np.bincount(term, S.data**2, size)
        mixed = whole - B.power(2).sum(axis=1) * lengths > 1e-13 * whole if k > 1 else whole < 0
        if mixed.any():
            raise self._refusal(mixed, "mixes different rows in different outputs")

        # A term is scaled like one margin: a pair counts as one row, and a sum as a mean.
        counts = np.diff(B.indptr)
        largest = np.zeros(size)
        np.maximum.at(largest, np.repeat(np.arange(size), counts), np.abs(B.data))
        reach = np.maximum(largest, abs(B).sum(axis=1) / 2)
        V = -V @ self.U
        longest = np.abs(V).max(axis=1)
        self.scale = scale = longest * reach
        if not counts.all():
            scale[counts == 0] = abs(self._scalars[counts == 0]).max(axis=1).toarray().ravel()
        B.data /= np.repeat(reach, counts)
        self.B, self.directions = B, V / np.where(longest > 0, longest, 1)[:, None]
        self.A = selection(np.arange(size), size, -1 / scale) @ self._scalars  # transposed
        self.p, self.ridge = -terms.gain / scale, terms.ridge * self.m / scale**2
        self.lower, self.upper = terms.lower * scale / self.m, terms.upper * scale / self.m

    def parts_of(self, terms: Array) -> list[str]:
        """Name the parts of the model that some terms came from, the most frequent first."""
        rows = self.terms.T[terms[terms < len(self.terms.gain)]].indices
        counts = np.bincount(self.program.origin[rows])
        return [self.program.parts[j] for j in np.argsort(-counts, stable=True) if counts[j]]

    def _refusal(self, marked: Array, cause: str) -> NoStandardFormError:
        names = self.parts_of(np.flatnonzero(marked))
        return NoStandardFormError.of(names[0] if names else "The objective", cause)

    def _absorb_linear_term(self) -> None:
        """Move a cost that is linear in a score into the box of a term on that row.

        So the pinball loss −τu + (1 + τ)·u₊ is one term in [−τ, 1].
        """
        program, size = self.program, len(self.p)
        slope, error = program.slope(self.base)
        slope[np.abs(slope) <= error / 100] = 0
        coef = -slope[1 : program.first_scalar].reshape(-1, self.outputs) @ self.U / self.m
        self.total, self.shift = slope[self.shared] / self.m, np.zeros(size)
        if not coef.any():
            return
        plain = np.flatnonzero(np.diff(self.B.indptr) == 1)
        rows, first = np.unique(self.B.indices[self.B.indptr[plain]], return_index=True)
        V, plain = self.directions[plain[first]], plain[first]
        along = np.einsum("tc,tc->t", coef[rows], V) / np.einsum("tc,tc->t", V, V)
        rest = np.abs(coef[rows] - along[:, None] * V).max(axis=1)
        parallel = rest <= 1e-13 * np.abs(along)
        self.shift[plain[parallel]], coef[rows[parallel]] = along[parallel], 0
        self.lower, self.upper = self.lower + self.shift, self.upper + self.shift
        self.p = self.p - self.ridge * self.shift
        self.total = self.total + self.A.T @ self.shift
        self.total[np.abs(self.total) <= error[self.shared] / self.m] = 0

        rows = np.flatnonzero(coef.any(axis=1))  # what is left is a term that cannot move
        if len(rows):
            fixed, more = np.abs(coef[rows]).max(axis=1), (0, len(rows))
            self.B = sparse.vstack([self.B, selection(rows, self.B.shape[1])], "csr")
            self.directions = np.vstack([self.directions, coef[rows] / fixed[:, None]])
            self.A = sparse.vstack([self.A, sparse.csr_array((len(rows), len(self.total)))], "csr")
            self.lower, self.upper = np.append(self.lower, fixed), np.append(self.upper, fixed)
            self.p, self.ridge = np.pad(self.p, more), np.pad(self.ridge, more)

    def _find_offset(self) -> None:
        """If the shared scalars are just a penalised bias, make them the kernel's offset."""
        self.offset, self.kept = 0.0, slice(None)
        h, count = self.program.h[self.shared], len(self.shared)
        rows = slice(0, len(self.p) - count)  # all but the terms for the squares of the scalars
        if count != self.outputs or not h.all() or self.total.any() or not self._is_plain(rows):
            return
        A, V = self.A[rows].toarray() * np.sqrt(self.m / h), self.directions[rows]
        ratio = np.abs(A).max(initial=0)
        if ratio and min(np.abs(A - sign * ratio * V).max() for sign in (1, -1)) <= 4 * EPS * ratio:
            self.offset, self.kept = float(ratio**2), rows

    def _is_plain(self, terms: slice) -> bool:
        """Whether each of some terms is on one row of the data."""
        B = self.B[terms]
        return bool((np.diff(B.indptr) == 1).all() and (B.indices < self.n).all())

    def _equalities(self) -> tuple[Equalities | None, Any]:
        """Return the equalities, and the matrix that turns their multipliers into θ."""
        A, total, count = self.A, self.total, len(self.total)
        if self.offset or not count:
            return None, sparse.csr_array((count, 0))
        if (np.diff(A.indptr) == 1).all():  # each term has one scalar
            unit = np.zeros(count)
            unit[A.indices] = np.abs(A.data)
            sign = A.data / unit[A.indices]
            if unit.all() and np.abs(np.abs(sign) - 1).max() <= 4 * EPS:
                groups = Groups(A.indices.astype(np.intp), np.sign(sign), total / unit)
                return groups, sparse.diags_array(1 / unit)
        if count > MAX_LINKED:
            rare = np.bincount(A.indices, minlength=count) <= np.median(np.bincount(A.indices))
            cause = f"ties {count:,} variables together, and the limit is {MAX_LINKED}"
            raise self._refusal(abs(A) @ rare > 0, cause)

        # Another basis can make them disjoint, as it does Σαy = 0 and Σα = ν.
        A = A.toarray()
        image = A @ np.random.default_rng(0).uniform(1, 2, count)
        marks = np.round(np.abs(image) / (np.abs(image).max() or 1), 13)
        _, first, index = np.unique(marks, return_index=True, return_inverse=True)
        kinds = A[first] * np.sign(image[first])[:, None]
        if len(first) == count and np.linalg.matrix_rank(kinds) == count:
            basis = np.linalg.inv(kinds)
            return Groups(index, np.sign(image), total @ basis), basis
        unit = np.where(A.any(axis=0), np.abs(A).max(axis=0), 1)
        return Linked(np.ascontiguousarray((A / unit).T), total / unit), np.diag(1 / unit)

    @cached_property
    def coordinates(self) -> Array:
        """The coordinates of w that some term uses alone. Each is one more row of the QP."""
        return np.asarray(np.unique(self.B.indices[self.B.indices >= self.n]) - self.n)

    def require_scores_only(self) -> None:
        """Refuse a term on coordinates of w, which only explicit features have."""
        if len(self.coordinates):
            on_weights = np.diff(self.B[:, self.n :].indptr) > 0
            raise self._refusal(on_weights, "uses w other than in its scores and ½‖w‖²")

    @cached_property
    def bias_directions(self) -> Array | None:
        """The change of θ that acts like adding 1 to each output of every row, if that is free."""
        if self.offset or not 0 < len(self.shared) <= MAX_LINKED:
            return None
        A, effect = self.A.toarray(), self.B[:, : self.n].sum(axis=1)[:, None] * self.directions
        found = np.linalg.lstsq(A.T @ A, A.T @ effect)[0].round(12)
        fits = np.abs(A @ found - effect).max() <= 1e-11
        is_free = np.abs(self.total @ found).max() <= 1e-11 * np.abs(self.total).max()
        return found @ np.linalg.inv(self.U) if fits and is_free else None

    @cached_property
    def rows(self) -> Matrix:
        """The weight of each row in each term. The ``coordinates`` follow the data's rows."""
        B, extra = self.B[self.kept] if self.offset else self.B, len(self.coordinates)
        index = np.where(
            B.indices < self.n,
            B.indices,
            self.n + np.searchsorted(self.coordinates, B.indices - self.n),
        )
        return sparse.csr_array((B.data, index, B.indptr), shape=(B.shape[0], self.n + extra))

    @cached_property
    def constant(self) -> float:
        """The dual's value less −m times the QP's objective."""
        terms, slacks, shift = self.terms, np.flatnonzero(self.slacks.is_slack), self.shift
        a = np.clip(0, terms.lower, terms.upper)
        value = self.program.dual_part(self.base + terms.T.T @ a, slacks)[0]
        value -= a @ (terms.gain - terms.ridge * a / 2)
        return float(
            value + self.m * shift @ (self.p[: len(shift)] + self.ridge[: len(shift)] * shift / 2)
        )

    def standard_form(self, gram: Gram) -> StandardQP:
        """Return the QP, for the Gram matrix of the ``rows``."""
        kept, B = self.kept, self.rows
        where: dict[str, Any] = (
            {"rows": B.indices} if (np.diff(B.indptr) == 1).all() else {"terms": B}
        )
        box = {name: getattr(self, name)[kept] for name in ("p", "lower", "upper", "ridge")}
        equalities, directions = self.equalities, self.directions[kept]
        return StandardQP(
            gram, directions, **box, **where, equalities=equalities, offset=self.offset
        )

    def scalars(self, point: DualPoint) -> tuple[Array, Array, Array]:
        """Return θ at a dual point, and the least and greatest values that would do as well."""
        if self.offset:
            theta = self.A[self.kept].T @ point.a * self.m / self.program.h[self.shared]
            return theta, theta, theta
        value, low, high, _ = point.multipliers
        bounds = self.program.bounds.lower[self.shared], self.program.bounds.upper[self.shared]
        theta = np.clip(self.basis @ value, *bounds)
        if np.array_equal(low, high):
            return theta, theta, theta
        basis = sparse.csr_array(self.basis)  # its zeros must not meet an infinite end
        rises, falls = basis.maximum(0), basis.minimum(0)
        ends = theta, rises @ low + falls @ high, rises @ high + falls @ low
        return tuple(np.clip(end, *bounds) for end in ends)

    def weights(self, point: DualPoint) -> Array | None:
        """Return W for explicit features, with each coordinate that is at a kink exactly there."""
        if point.w is None:
            return None
        w, B, a = point.w.copy(), self.B, point.a
        if len(self.coordinates) and self.outputs == 1:
            single = (np.diff(B.indptr) == 1) & (np.diff(self.A.indptr) == 0) & (self.ridge == 0)
            t = np.flatnonzero(single)
            t = t[B.indices[B.indptr[t]] >= self.n]
            j, v = B.indices[B.indptr[t]] - self.n, self.directions[t, 0]
            slope = v * w[j, 0] + self.p[t]
            at_kink = (a[t] > self.lower[t]) & (a[t] < self.upper[t])
            at_kink |= np.isinf(np.where(slope < 0, self.upper[t], self.lower[t]))  # out of bounds
            w[j[at_kink], 0] = (-self.p[t] / v)[at_kink] + 0
        return np.asarray(w @ self.U)

    def multipliers(self, a: Array) -> Array:
        """Return the program's λ for the QP's variables."""
        count = min(len(a), len(self.scale))
        own = np.zeros(len(self.scale))
        own[:count] = (a[:count] - self.shift[:count]) * self.m / self.scale[:count]
        return self.slacks.netted(self.base + self.terms.T.T @ own)

    def dual_value(self, point: DualPoint) -> float:
        """Return the program's dual function at a point's multipliers: a bound on the optimum.

        It takes only ‖w‖² from the QP, and is −∞ unless the program has the same w.
        """
        multipliers = self.multipliers(point.a)
        value, slope = self.program.dual_part(multipliers)
        coef = -slope.reshape(-1, self.outputs) @ self.U / self.m
        coef[np.append(np.arange(self.n), self.n + self.coordinates)] -= point.coef
        size = np.abs(point.a).max() + np.abs(self.shift).max(initial=0) + np.abs(point.coef).max()
        if np.abs(coef).max() > 1e-11 * size:
            return -np.inf
        w = None if point.w is None else point.qp.gram.X.T @ point.coef
        return value - self.m / 2 * float(point.norm2 if w is None else np.vdot(w, w))
