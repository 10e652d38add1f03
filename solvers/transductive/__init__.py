"""Searches over the labels of unlabelled rows. Importing this registers them with ``solve``."""

from svmref.solvers.transductive.optimum import BranchAndBound, MixedInteger
from svmref.solvers.transductive.search import SEARCHES
from svmref.solvers.transductive.solution import TransductiveSolution
from svmref.solvers.transductive.switching import Flipping, Switching

__all__ = [
    "SEARCHES",
    "BranchAndBound",
    "Flipping",
    "MixedInteger",
    "Switching",
    "TransductiveSolution",
]
