"""A model with its standard form, and its own objective at that form's answers.

The reduction only proposes. The primal value is the model's objective as CVXPY evaluates it, and
the dual value is that of the program before any elimination. So a fault in between can only widen
the gap.
"""

from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from svmref._runtime.arrays import Array, Matrix, centre_of, dense, shifted, stack_rows
from svmref.qp import DualPoint
from svmref.reduction import tree
from svmref.reduction.decision import Decision
from svmref.reduction.reader import read
from svmref.reduction.space import Space
from svmref.reduction.stand_in import UnitSpace
from svmref.reduction.standard import Reduction
from svmref.reduction.tree import Node, Values


class Primal(NamedTuple):
    """A point of the model, but for its slacks. It serves as a formulation's candidate."""

    norm2: float  #: the penalty's tr(W M Wᵀ), from the kernel itself
    scores: Array
    b: Array  #: the decision function's intercept. Changing it moves the scalars behind it
    W: Array  #: on unit rows, any vectors with the same inner products
    scalars: Array  #: θ, at which the intercept is ``anchor``
    anchor: Array
    prices: Array | None  #: the multipliers of a dual point, if one is known

    @property
    def f(self) -> Array:
        f = self.scores + self.b
        return np.asarray(f[:, 0] if f.shape[1] == 1 else f)

    def scaled(self, t: float) -> Primal:
        """Return t times the point."""
        norm2, scores, b, W, scalars, anchor, prices = self
        return Primal(t * t * norm2, t * scores, t * b, t * W, t * scalars, t * anchor, prices)


class Reduced:
    """The ``parts`` of a convex model that minimises, reduced."""

    def __init__(self, parts: dict[str, Node], space: Space, decision: Decision | None) -> None:
        self.parts, self.space, self.decision = parts, space, decision
        self.program = read(parts, space)
        self.reduction = Reduction(self.program, space.n)
        if isinstance(space, UnitSpace):
            self.reduction.require_scores_only()
        self.centre: Array | None = None
        self._last: tuple[Array, Array] | None = None  # a point, and the same with its slacks

    def explicit_rows(self) -> Matrix:
        """Return the rows of a linear QP: the model's, and a unit vector for each coordinate used.

        Under a free bias they are centred, since inner products far from the origin lose digits.
        """
        rows, used = self.space.phi, self.reduction.coordinates
        if self.reduction.bias_directions is not None and (centre := centre_of(rows)).any():
            self._centred, self.centre = (rows := shifted(rows, centre)), centre
        if not len(used):
            return rows
        units = tree.selection(used, rows.shape[1])
        is_small = not sparse.issparse(rows) and len(used) <= max(1000, 4 * len(rows))
        return stack_rows(rows, units.toarray() if is_small else units)

    def coefficients(self, point: DualPoint) -> Array:
        """Return the weight of each row in each weight vector."""
        return np.asarray(point.coef[: self.space.n] @ self.reduction.U)

    def _at(self, point: DualPoint) -> tuple[Array, Array, tuple[Array, ...]]:
        """Return W, the scores, and θ with the ends of its optimal range."""
        space, reduction = self.space, self.reduction
        W, scores = reduction.weights(point), point.scores[: space.n] @ reduction.U
        scalars: tuple[Array, ...] = reduction.scalars(point)
        if W is None and isinstance(space, UnitSpace):
            sizes, axes = np.linalg.eigh(self.coefficients(point).T @ scores)
            factor = (axes * np.sqrt(np.abs(sizes))).T[::-1][: space.width - 1]
            return np.pad(factor, [(0, space.width - len(factor)), (0, 0)]), scores, scalars
        if W is None:
            return space.phi.T @ self.coefficients(point), scores, scalars
        if self.centre is not None:
            scores, moves = scores + self.centre @ W, reduction.bias_directions @ (self.centre @ W)
            scalars = tuple(part - moves for part in scalars)
        # Some coordinates may have been moved to their kinks.
        return W, np.asarray(space.phi @ W) if len(reduction.coordinates) else scores, scalars

    def _vector(self, W: Array, scores: Array, scalars: Array) -> Array:
        """Return the program's x, with no slacks yet."""
        x = np.zeros(len(self.program.c))
        x[: self.program.first_scalar] = np.concatenate([[1], scores.ravel(), W.ravel()])
        x[self.reduction.shared] = scalars
        return x

    def _values(self, x: Array, W: Array) -> Values:
        return self.space.unstacked(W) | {key: x[at] for key, at in self.program.columns.items()}

    def _intercept(self, W: Array, scores: Array, scalars: Array) -> Array:
        if self.decision is None:
            return np.zeros(1)
        return self.decision.intercept(self._values(self._vector(W, scores, scalars), W), scores)

    def _intercept_slopes(self, W: Array, scores: Array, scalars: Array) -> Array:
        """Return the derivative of f's intercept in each shared scalar."""
        b, columns = self._intercept(W, scores, scalars), self.program.columns
        own = [id(ours) for _, ours in self.decision.variables] if self.decision else []
        used = [at for key in own if key in columns for at in columns[key].flat]
        slopes = np.zeros((len(b), len(scalars)))
        for j in np.flatnonzero(np.isin(self.reduction.shared, used)):
            step = (1 + np.abs(scalars)) * (np.arange(len(scalars)) == j)
            slopes[:, j] = (self._intercept(W, scores, scalars + step) - b) / step[j]
        return slopes.round(12)

    def bias(self, point: DualPoint) -> tuple[Array, Array, Array]:
        """Return f's intercept at a dual point, and the least and greatest that do as well."""
        W, scores, (theta, low, high) = self._at(point)
        b = self._intercept(W, scores, theta)
        if (low == high).all():
            return b, b, b
        slopes = self._intercept_slopes(W, scores, theta)
        moves, ranges = np.zeros((2, *slopes.shape)), np.array([[low - theta], [high - theta]])
        np.multiply(slopes, ranges, moves, where=slopes != 0)  # a range may be infinite
        return b, b + moves.min(axis=0).sum(axis=1), b + moves.max(axis=0).sum(axis=1)

    def candidate(self, point: DualPoint | None, b: Array, W: Array | None = None) -> Primal:
        """Return the point that has a dual point's scalars, and its weights unless W is given."""
        scalars, prices = np.zeros(len(self.reduction.shared)), None
        if point is not None:
            own, scores, (scalars, _, _) = self._at(point)
            prices = self.reduction.multipliers(point.a)
        W, scores = (own, scores) if W is None else (W, np.asarray(self.space.phi @ W))
        is_explicit = point is None or point.w is not None
        norm2 = np.vdot(W @ self.program.M, W) if is_explicit else self.reduction.m * point.norm2  # type: ignore[union-attr]
        return Primal(
            float(norm2), scores, b, W, scalars, self._intercept(W, scores, scalars), prices
        )

    def _without_cancellation(self, W: Array, scalars: Array) -> tuple[Array, Array]:
        """Return the same point on the centred rows, where a large b cancels no digit."""
        assert self.centre is not None
        used, exact = np.flatnonzero(self.centre), np.vectorize(Fraction, otypes=[object])
        moves = exact(self.reduction.bias_directions) @ (exact(self.centre[used]) @ exact(W[used]))
        return np.asarray(self._centred @ W), (exact(scalars) + moves).astype(float)

    def completed(self, primal: Primal, *, precisely: bool = False) -> tuple[Array, Values] | None:
        """Return x and the model's values, with the best slacks; None if f can have no such b."""
        _, scores, b, W, scalars, anchor, _ = primal
        if not np.array_equal(b, anchor):
            slopes, change = (
                self._intercept_slopes(W, scores, scalars),
                np.asarray(b - anchor, float),
            )
            step = np.linalg.lstsq(slopes, change)[0] if len(scalars) else scalars
            if not np.allclose(anchor + slopes @ step, b, 1e-9, 1e-12):
                return None
            scalars = scalars + step
        if (
            precisely
            and self.centre is not None
            and 1e3 < (abs(self.centre) @ abs(W)).max() < np.inf
        ):
            scores, scalars = self._without_cancellation(W, scalars)
        x, last = self._vector(W, scores, scalars), self._last
        if last is None or not np.array_equal(x, last[0]):
            with np.errstate(invalid="ignore", over="ignore"):
                self._last = last = x, self.reduction.slacks.completed(x)
        return last[1], self._values(last[1], W) | self.space.scored(scores)

    @cached_property
    def _row_scales(self) -> Array:
        """The size of each constraint's coefficients, as the standard QP scales a term."""
        G = abs(self.program.G[:, 1:])
        on_scores = G[:, : self.program.first_scalar - 1].sum(axis=1)
        return np.asarray(np.maximum(dense(G.max(axis=1)).ravel(), on_scores / 2))

    def violations(self, values: Values, prices: Array | None) -> tuple[float, float]:
        """Return the worst violation of a constraint, and what all of them gain at some prices."""
        worst = gained = 0.0
        for name, pieces in self.program.rows_of.items():
            if (violation := tree.violation(self.parts[name], values).ravel()).any():
                scales = self._row_scales[np.array(pieces)].max(axis=0)
                worst = max(worst, (violation / np.where(scales > 0, scales, 1)).max())
                if prices is not None:
                    gained += np.abs(prices[np.array(pieces)]).sum(axis=0) @ violation
        return worst, gained

    def primal_value(self, primal: Primal, unit: float) -> float:
        """Return the model's objective at a point, with its best slacks.

        A constraint that has no slack is met only to the solver's tolerance. What that gains is
        charged twice over, and the violation, in margins of size ``unit``, is added to the gap.
        """
        if (found := self.completed(primal, precisely=True)) is None:
            return np.inf
        terms = (part for name, part in self.parts.items() if name not in self.program.rows_of)
        value = sum(float(np.sum(tree.evaluate(term, found[1]))) for term in terms)
        # Under an indefinite kernel no real vector has the norm that the kernel gives.
        value += min(primal.norm2 - np.vdot(primal.W @ self.program.M, primal.W), 0) / 2
        worst, gained = self.violations(found[1], primal.prices)
        if worst > 1e-9 * unit and (primal.prices is None or value == 0):
            return np.inf
        total = value + 2 * gained + worst / unit * abs(value)
        return np.inf if np.isnan(total) else float(total)

    def multipliers(self, point: DualPoint, x: Array) -> dict[str, Array]:
        """Return the multipliers of each constraint, with CVXPY's signs."""
        found = self.program.with_bound_multipliers(self.reduction.multipliers(point.a), x)
        return {
            name: found[np.array(pieces)].sum(axis=0).reshape(self.parts[name].shape)
            for name, pieces in self.program.rows_of.items()
        }
