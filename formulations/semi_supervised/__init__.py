"""Formulations that also use unlabelled rows."""

from svmref.formulations.semi_supervised.counts import KMeansCount, SpectralCount
from svmref.formulations.semi_supervised.laplacian import Laplacian
from svmref.formulations.semi_supervised.ramp import RampTransductive
from svmref.formulations.semi_supervised.transductive import Transductive

__all__ = ["KMeansCount", "Laplacian", "RampTransductive", "SpectralCount", "Transductive"]
