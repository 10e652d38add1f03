"""One method per file. A formulation builds models and never solves them."""

if __name__ != "svmref.formulations":  # a second name would poison Numba's disk cache
    raise ImportError("Import this package as svmref.formulations.")

from svmref.formulations.base import Bias, Candidate, Formulation
from svmref.formulations.hard_margin import HardMargin
from svmref.formulations.least_squares import LeastSquares
from svmref.formulations.model import Model
from svmref.formulations.semi_supervised import *  # noqa: F403
from svmref.formulations.soft_margin import SoftMargin
from svmref.formulations.twin import Twin
from svmref.formulations.weighted_margin import WeightedMargin
from svmref.formulations.weston_watkins import WestonWatkins

__all__ = [
    "Bias",
    "Candidate",
    "Formulation",
    "HardMargin",
    "LeastSquares",
    "Model",
    "SoftMargin",
    "Twin",
    "WeightedMargin",
    "WestonWatkins",
]
