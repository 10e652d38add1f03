"""The SMO engine: block decomposition for the standard QP, in Numba and BLAS."""

from svmref.solvers.smo.engine import Descent, descend

__all__ = ["Descent", "descend"]
