"""The conformance suite: problems whose optimum is known without any of our solvers."""

from svmref.oracle.corpus.case import Case, Optimum
from svmref.oracle.corpus.catalogue import cases
from svmref.oracle.corpus.planted import planted

__all__ = ["Case", "Optimum", "cases", "planted"]
