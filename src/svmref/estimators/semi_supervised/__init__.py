"""Estimators that also learn from unlabelled rows."""

from svmref.estimators.semi_supervised.transductive import TransductiveSVC

__all__ = ["TransductiveSVC"]
