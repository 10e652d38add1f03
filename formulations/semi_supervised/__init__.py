"""Formulations that also use unlabelled rows."""

from svmref.formulations.semi_supervised.counts import KMeansCount, SpectralCount
from svmref.formulations.semi_supervised.transductive import Transductive

__all__ = ["KMeansCount", "SpectralCount", "Transductive"]
