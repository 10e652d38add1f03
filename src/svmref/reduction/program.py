r"""A piecewise linear-quadratic model as matrices.

.. math:: \min\ \tfrac12 \operatorname{tr}(W M W^\top) + c^\top x + \tfrac12 \sum_j h_j x_j^2
    \quad\text{s.t.}\quad Gx \le 0 \text{ or } Gx = 0\ [\lambda], \qquad l \le x \le u

The vector :math:`x` holds the number 1, the scores :math:`\Phi W`, the coordinates of :math:`W`,
and then the *scalars*: every other variable, and one for each entry of an atom such as ``pos``.
Nothing has been eliminated here, so this program's dual function is what bounds the optimum.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from svmref._runtime.arrays import Array, Matrix
from svmref.errors import InputError, NotCertifiedError


class NoStandardFormError(InputError):
    """A model cannot be reduced to the standard QP. The message names the cause."""

    @classmethod
    def of(cls, part: str, cause: str) -> NoStandardFormError:
        return cls(f'{part} {cause}, so the model has no fast form. Use solver="exact".')


class NoOptimumError(InputError, NotCertifiedError):
    """A model is infeasible or unbounded."""


class Bounds(NamedTuple):
    """The constraints on single scalars."""

    lower: Array
    upper: Array
    rows: Array  #: the inequalities that state them
    columns: Array  #: the scalar of each
    slopes: Array  #: its coefficient there
    limits: Array  #: the bound that each sets


@dataclass(frozen=True, eq=False)
class Program:
    """The data of the program."""

    M: Array
    c: Array
    h: Array
    G: Matrix
    is_equality: Array
    first_scalar: int  #: where the scalars start in x
    columns: dict[int, Array]  #: where each variable but the weight vectors is in x, by its ``id``
    parts: list[str]  #: the terms and constraints, as a message names them
    origin: Array  #: the part that each row of G came from
    rows_of: dict[str, list[Array]]  #: for each constraint, the rows of G for each of its pieces

    @cached_property
    def bounds(self) -> Bounds:
        scalars = self.G[:, 1:]
        single = np.flatnonzero((np.diff(scalars.indptr) == 1) & ~self.is_equality)
        rows = single[scalars.indices[scalars.indptr[single]] + 1 >= self.first_scalar]
        columns, slopes = (
            scalars.indices[scalars.indptr[rows]] + 1,
            scalars.data[scalars.indptr[rows]],
        )
        limits = -self.constants[rows] / slopes
        lower, upper = np.full((2, len(self.c)), [[-np.inf], [np.inf]])
        np.maximum.at(lower, columns[slopes < 0], limits[slopes < 0])
        np.minimum.at(upper, columns[slopes > 0], limits[slopes > 0])
        return Bounds(lower, upper, rows, columns, slopes, limits)

    @cached_property
    def constants(self) -> Array:
        """The column of G that multiplies 1."""
        return np.asarray(self.G @ np.eye(1, len(self.c))[0])

    @cached_property
    def _magnitudes(self) -> Matrix:
        return abs(self.G).T

    def slope(self, multipliers: Array) -> tuple[Array, Array]:
        """Return the Lagrangian's linear term c + Gᵀλ, and the size of its rounding error."""
        size = np.abs(self.c) + self._magnitudes @ np.abs(multipliers)
        return self.c + self.G.T @ multipliers, 1e-12 * size

    def least(self, slope: Array, columns: Array | slice) -> Array:
        """Return the value at which each of some scalars has least cost, given its slope."""
        lower, upper, h = self.bounds.lower[columns], self.bounds.upper[columns], self.h[columns]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.clip(np.where(slope == 0, 0, -slope / h), lower, upper))

    def dual_part(
        self, multipliers: Array, scalars: Array | slice | None = None
    ) -> tuple[float, Array]:
        """Return the least of the Lagrangian over the scalars, and its slope in the scores and W.

        The multipliers of the bounds must be zero: the bounds are kept as they are.
        """
        slope, error = self.slope(multipliers)
        scalars = slice(self.first_scalar, None) if scalars is None else scalars
        rest = slope[1 : self.first_scalar]
        own, h = slope[scalars], self.h[scalars]
        x = self.least(own, scalars)
        # A free scalar's slope must vanish, which float64 can show only to rounding.
        x[np.isinf(x) & (np.abs(own) <= error[scalars] + 1e-2 * error[scalars].max(initial=0))] = 0
        wrong_sign = multipliers < -1e-12 * np.abs(multipliers).max(initial=0)
        if np.isinf(x).any() or (wrong_sign & ~self.is_equality).any():
            return -np.inf, rest
        return float(slope[0] + x @ (own + h * x / 2)), rest

    def with_bound_multipliers(self, multipliers: Array, x: Array) -> Array:
        """Give each scalar's tightest bound the multiplier that stationarity leaves to it."""
        bounds, result = self.bounds, multipliers.copy()
        needed = -(self.slope(multipliers)[0] + self.h * x)[bounds.columns] / bounds.slopes
        tight = np.where(
            bounds.slopes < 0, bounds.lower[bounds.columns], bounds.upper[bounds.columns]
        )
        active = np.flatnonzero((bounds.limits == tight) & (needed > 0))
        active = active[np.unique(bounds.columns[active], return_index=True)[1]]
        result[bounds.rows[active]] = needed[active]
        return result
