"""A problem's objectives in exact arithmetic.

Nothing is rounded after the problem's own numbers are stored. For the linear kernel those are the
rows of X. For any other they are the float64 kernel values, so the dual bound is proved for that
matrix, given that it is positive semidefinite. Derived constants (C times a weight, 1/C, νn) count
as float64 holds them.
"""

from functools import cached_property
from typing import Any

import numpy as np

from svmref._runtime.arrays import Array
from svmref.certificate.rational import Exact, IntegerMatrix, exact, require_entries, solve_system
from svmref.equalities import Groups
from svmref.errors import InputError, NotCertifiedError
from svmref.formulations import Candidate, Formulation
from svmref.qp import DualPoint


class _ExactPoint(DualPoint):
    """A dual point in fractions, with what a dual value needs."""

    @cached_property
    def norm2(self) -> Any:
        return (self.coef * self.scores).sum()

    @cached_property
    def objective(self) -> Any:
        qp, total = self.qp, self.coef.sum(axis=0)
        return (self.norm2 + total @ total * qp.offset) / 2 + (
            self.a * qp.ridge / 2 + qp.p
        ) @ self.a


class ExactProblem:
    """The counterparts of ``qp.point``, ``qp.feasible`` and ``candidate_of``, on fractions."""

    def __init__(self, problem: Formulation) -> None:
        self.problem, self.qp, rows = problem, problem.qp, problem.qp_rows
        if rows is None or self.qp.terms is not None:
            raise InputError(f"Exact arithmetic is not available for {type(problem).__name__}.")
        self.rows, self.data = rows, self._data()

    def _data(self) -> IntegerMatrix:
        gram = self.qp.gram
        if gram.is_linear:
            return IntegerMatrix(gram.X)
        require_entries(gram.n**2)
        K = gram.kernel.evaluate(gram.X, gram.X)
        return IntegerMatrix((K + K.T) / 2)

    def _weights(self, coef: Array) -> Array | None:
        return self.data.times(coef, transposed=True) if self.qp.gram.is_linear else None

    def point(self, a: Array) -> DualPoint:
        """Evaluate the dual variables."""
        qp = self.qp
        coef = exact(np.zeros((qp.gram.n, qp.outputs)))
        used = np.flatnonzero(a != 0)
        np.add.at(coef, qp.rows[used], a[used, None] * qp.directions[used])
        w = self._weights(coef)
        return _ExactPoint(
            qp, a, coef, self.data.times(coef if w is None else w)[self.rows], w, None
        )

    def candidate_at(self, point: DualPoint, b: Array) -> Candidate:
        """Return the primal point that has a dual point's w."""
        return Candidate(point.norm2, point.scores, exact(b))

    def candidate_of(self, w: Array, b: Array) -> Candidate:
        """Return the primal point for explicit weights, shape (features, outputs)."""
        w = exact(w)
        return Candidate((w * w).sum(), self.data.times(w), exact(b))

    def feasible(self, a: Array) -> Array:
        """Remove the last rounding error from variables that are feasible in float64."""
        qp, equalities = self.qp, self.qp.equalities
        roomiest = np.argsort(-np.minimum(a - qp.lower, qp.upper - a), kind="stable")
        if isinstance(equalities, Groups):
            mended = self._absorbed(equalities, exact(a), roomiest)
        else:
            mended = self._eliminated(equalities.matrix, equalities.total, a)
        if mended is None:
            raise NotCertifiedError(
                "No multipliers near these meet the equalities exactly. Use exact=False."
            )
        return mended

    def _absorbed(self, groups: Groups, a: Array, order: Array) -> Array | None:
        excess = -exact(groups.total)
        np.add.at(excess, groups.index, a * groups.sign)
        for t in order:
            if left := excess[groups.index[t]]:
                lower, upper = float(self.qp.lower[t]), float(self.qp.upper[t])
                moved = Exact(min(max(a[t] - left * groups.sign[t], lower), upper))
                excess[groups.index[t]] += (moved - a[t]) * groups.sign[t]
                a[t] = moved
        return None if (excess != 0).any() else a

    def _eliminated(self, A: Array, total: Array, a: Array) -> Array | None:
        qp = self.qp
        # The second start has room to move the variables that sit on their upper bounds.
        for start in (a, np.where(np.abs(a) > 1e-13 * np.abs(a).max(), a * (1 - 1e-13), 0)):
            room = np.minimum(start - qp.lower, qp.upper - start)
            free, mended = np.argsort(-room)[: np.count_nonzero(room > 0)], exact(start)
            move = solve_system(A[:, free], total - IntegerMatrix(A).times(mended[:, None])[:, 0])
            if move is not None:
                mended[free] += move
                if ((mended >= qp.lower) & (mended <= qp.upper)).all():
                    return mended
        return None


class ExactPlanes(ExactProblem):
    """Twin planes, found by elimination. A point's ``w`` has the biases as its last row."""

    problem: Any

    def _data(self) -> IntegerMatrix:
        require_entries(self.problem.design.shape[1] ** 2, 64**2)
        return IntegerMatrix(self.problem.design)

    def _weights(self, coef: Array) -> Array:
        design, y = self.problem.design, self.problem.y
        ridge = exact(self.problem.delta * np.eye(design.shape[1]))
        pushes = self.data.times(coef[np.argsort(self.rows)], transposed=True)
        matrices = (IntegerMatrix(H.T).times(H) + ridge for H in (design[y > 0], design[y < 0]))
        planes: Any = map(solve_system, matrices, pushes.T, strict=True)
        return np.column_stack(list(planes))

    def candidate_at(self, point: DualPoint, b: Array) -> Candidate:
        return self.candidate_of(np.asarray(point.w)[:-1], b)


def exact_problem(problem: Formulation) -> ExactProblem:
    """Return the problem in fractions."""
    return ExactProblem(problem) if problem.uses_kernel_trick else ExactPlanes(problem)
