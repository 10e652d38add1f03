"""Estimators that also learn from unlabelled rows."""

from svmref.estimators.semi_supervised.boosted import BoostedSVC
from svmref.estimators.semi_supervised.laplacian import LaplacianSVC
from svmref.estimators.semi_supervised.progressive import ProgressiveSVC
from svmref.estimators.semi_supervised.ramp import RampTransductiveSVC
from svmref.estimators.semi_supervised.transductive import TransductiveSVC

__all__ = ["BoostedSVC", "LaplacianSVC", "ProgressiveSVC", "RampTransductiveSVC", "TransductiveSVC"]
