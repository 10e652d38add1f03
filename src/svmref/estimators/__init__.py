"""Thin scikit-learn estimators over a formulation and a solver."""

from svmref.estimators.all_in_one import CrammerSingerSVC, LeeLinWahbaSVC, WestonWatkinsSVC
from svmref.estimators.nu_svc import NuSVC
from svmref.estimators.one_class import SVDD, OneClassSVM
from svmref.estimators.regression import SVR, LeastSquaresSVR
from svmref.estimators.semi_supervised import *  # noqa: F403
from svmref.estimators.svc import SVC, LeastSquaresSVC
from svmref.estimators.twin import TwinSVC

__all__ = [
    "SVC",
    "SVDD",
    "SVR",
    "CrammerSingerSVC",
    "LeastSquaresSVC",
    "LeastSquaresSVR",
    "LeeLinWahbaSVC",
    "NuSVC",
    "OneClassSVM",
    "TwinSVC",
    "WestonWatkinsSVC",
]
