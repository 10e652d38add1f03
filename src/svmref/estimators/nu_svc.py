"""The ν-support vector classifier."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from svmref.arrays import Array
from svmref.errors import InputError
from svmref.estimators.pairwise import Builder, PairwiseClassifier
from svmref.formulations import NuMargin
from svmref.machine import Machine
from svmref.qp import Point


def rescaled(machine: Machine, factor: float) -> Machine:
    """Return the machine for ``factor`` times f."""
    w = None if machine.w is None else factor * machine.w
    return replace(machine, coef=factor * machine.coef, b=factor * machine.b, w=w)


class _UnitMargin(NuMargin):
    """The same problem, with its machine and its warm start on LIBSVM's scale: divided by ρ."""

    def machine_at(self, point: Point, b: Array) -> Machine:
        rho = self.rho_at(point)
        if rho <= self.zero_level(point):
            raise InputError(
                f"nu={self.nu:g} leaves no margin (ρ = {rho:.2g}), so there is no classifier: "
                "the classes overlap in more than that share of the rows. Raise nu, and max_iter "
                "if it is set."
            )
        return rescaled(super().machine_at(point, b), 1 / rho)

    def pack(self, alpha: Any) -> Array:
        a = super().pack(alpha)
        return a * (self.mass / a.sum()) if a.sum() > 0 else a


@dataclass(kw_only=True, eq=False, repr=False)
class NuSVC(PairwiseClassifier):
    """:class:`~svmref.formulations.NuMargin`, one-vs-one, scaled so that the margin is at ±1.

    ``nu`` is at least the share of margin errors and at most the share of support vectors.
    ``class_weight`` multiplies the sample weights.

    >>> NuSVC(nu=0.25, kernel="linear").fit([[0], [1], [3], [4]], [0, 0, 1, 1]).coef_.round(9)
    array([[1.]])
    """

    nu: float = 0.5

    def _builder(self) -> Builder:
        return partial(_UnitMargin, nu=self.nu)
