"""Thin scikit-learn estimators over a formulation and a solver."""

from svmref.estimators.all_in_one import WestonWatkinsSVC
from svmref.estimators.semi_supervised import *  # noqa: F403
from svmref.estimators.svc import SVC, LeastSquaresSVC
from svmref.estimators.twin import TwinSVC

__all__ = ["SVC", "LeastSquaresSVC", "TwinSVC", "WestonWatkinsSVC"]
