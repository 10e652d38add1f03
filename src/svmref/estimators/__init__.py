"""Thin scikit-learn estimators over a formulation and a solver."""

from svmref.estimators.all_in_one import CrammerSingerSVC, LeeLinWahbaSVC, WestonWatkinsSVC
from svmref.estimators.nu_svc import NuSVC
from svmref.estimators.one_class import SVDD, OneClassSVM
from svmref.estimators.privileged import PrivilegedSVC
from svmref.estimators.regression import SVR, LeastSquaresSVR
from svmref.estimators.search import SVCCV
from svmref.estimators.semi_supervised import (
    BoostedSVC,
    LaplacianSVC,
    ProgressiveSVC,
    RampTransductiveSVC,
    TransductiveSVC,
)
from svmref.estimators.svc import SVC, LeastSquaresSVC
from svmref.estimators.twin import LeastSquaresTwinSVC, NonparallelSVC, TwinSVC
from svmref.estimators.twin_k import LeastSquaresTwinKSVC, TwinKSVC
from svmref.estimators.weights import radius_weights
from svmref.solvers.leave_one_out import leave_one_out

__all__ = [
    "SVC",
    "SVCCV",
    "SVDD",
    "SVR",
    "BoostedSVC",
    "CrammerSingerSVC",
    "LaplacianSVC",
    "LeastSquaresSVC",
    "LeastSquaresSVR",
    "LeastSquaresTwinKSVC",
    "LeastSquaresTwinSVC",
    "LeeLinWahbaSVC",
    "NonparallelSVC",
    "NuSVC",
    "OneClassSVM",
    "PrivilegedSVC",
    "ProgressiveSVC",
    "RampTransductiveSVC",
    "TransductiveSVC",
    "TwinKSVC",
    "TwinSVC",
    "WestonWatkinsSVC",
    "leave_one_out",
    "radius_weights",
]
