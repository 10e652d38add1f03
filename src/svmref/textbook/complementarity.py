r"""An exact solver for the KKT conditions of a convex quadratic program.

They form a linear complementarity problem: :math:`w = Mz + q` with :math:`M` positive
semidefinite, where each pair has :math:`z_i, w_i \ge 0` and :math:`z_i w_i = 0`, or else a free
:math:`z_i` and :math:`w_i = 0`. The least-index criss-cross method (Klafszky and Terlaki) solves it
in finitely many pivots from any start, so a wrong guess costs only time.
"""

from collections.abc import Collection
from fractions import Fraction

#: An affine function, as its non-zero coefficients. The key ``None`` holds the constant.
Row = dict[int | None, Fraction]


class _Tableau:
    """Each basic variable as a function of the others. z_i is labelled i, and w_i is ~i."""

    def __init__(self, rows: list[Row], free: Collection[int]) -> None:
        self.rows = {~i: dict(row) for i, row in enumerate(rows)}
        self.held = {~i for i in free}  # these may never enter the basis

    def pivot(self, leaving: int, entering: int) -> None:
        old = self.rows.pop(leaving)
        scale = -1 / old.pop(entering)
        new: Row = {label: value * scale for label, value in old.items()}
        if leaving not in self.held:
            new[leaving] = -scale
        for row in self.rows.values():
            if factor := row.pop(entering, None):
                for label, value in new.items():
                    row[label] = row.get(label, 0) + factor * value
                    if not row[label]:
                        del row[label]
        self.rows[entering] = new

    def flip(self, label: int, partners: list[int]) -> bool:
        """Swap a basic variable for its complement: alone, or else along with a partner."""
        if ~label in self.rows[label]:
            self.pivot(label, ~label)
        elif partners:
            self.pivot(label, partners[0])
            self.pivot(~partners[0], ~label)
        return ~label in self.rows

    def columns(self, label: int) -> list[int]:
        return sorted((j for j in self.rows[label] if j is not None), key=_index)


def _index(label: int) -> int:
    return max(label, ~label)


def solve_complementarity(
    rows: list[Row], free: Collection[int], guess: Collection[int] = ()
) -> list[Fraction] | None:
    """Return z, or ``None`` if there is none. ``guess`` lists the z_i thought to be positive."""
    tableau, wanted = _Tableau(rows, free), {*free, *guess}

    def is_wanted(label: int) -> bool:
        return (label >= 0) == (_index(label) in wanted)

    for i in free:
        if ~i in tableau.rows:
            partners = sorted(tableau.columns(~i), key=lambda j: (j not in free, not is_wanted(j)))
            if not tableau.flip(~i, partners) and tableau.rows[~i]:
                return None
    if guess:
        for label in list(tableau.rows):
            if label in tableau.rows and not is_wanted(label):
                tableau.flip(label, list(filter(is_wanted, tableau.columns(label))))

    while negative := [
        r for r, row in tableau.rows.items() if row.get(None, 0) < 0 and r not in free
    ]:
        label = min(negative, key=_index)
        helpers = [j for j in tableau.columns(label) if tableau.rows[label][j] > 0]
        if not helpers:
            return None
        first = helpers[0]
        if (
            ~label not in helpers
            and _index(first) > _index(label)
            and first in tableau.rows[~first]
        ):
            tableau.pivot(~first, first)
        else:
            tableau.flip(label, helpers)
    return [tableau.rows.get(i, {}).get(None, Fraction(0)) for i in range(len(rows))]
