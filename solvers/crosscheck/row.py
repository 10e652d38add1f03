"""One line of a cross-check."""

from typing import NamedTuple

import numpy as np

from svmref.solvers.exact.statements import AGREE

MODELS = ("primal", "dual")
STANDARD = "standard form"
#: What every solver is asked for: a hundred times closer than it must agree.
TOL = AGREE / 100


class Row(NamedTuple):
    """The finding on one statement or solver. See :func:`svmref.crosscheck`."""

    status: str
    note: str = ""
    solver: str = ""
    objective: float = np.nan
    disagreement: float = np.nan
    gap: float = np.nan
    unpolished: float = np.nan
    pivots: int | None = None
    seconds: float = np.nan
