"""Tools for reading a paper or a textbook with the mathematics checked.

:func:`derive` and :func:`rational` need SymPy, and :mod:`svmref.textbook.plots` needs Matplotlib:
``pip install "svmref[textbook]"``.
"""

from svmref.textbook.changed import ModelSolution
from svmref.textbook.conventions import convert_C, convert_gamma
from svmref.textbook.derivation import Derivation, derive
from svmref.textbook.duality import DualityCheck, check_duality
from svmref.textbook.exact_solution import RationalSolution, rational
from svmref.textbook.smo_by_hand import SMOState, maximal_violating, platt, second_order, smo_steps
from svmref.textbook.tables import kkt_table, point_table

__all__ = [
    "Derivation",
    "DualityCheck",
    "ModelSolution",
    "RationalSolution",
    "SMOState",
    "check_duality",
    "convert_C",
    "convert_gamma",
    "derive",
    "kkt_table",
    "maximal_violating",
    "platt",
    "point_table",
    "rational",
    "second_order",
    "smo_steps",
]
