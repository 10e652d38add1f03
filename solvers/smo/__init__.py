"""The SMO engine: block decomposition for the standard QP, in Numba and BLAS."""

from svmref.solvers.smo.engine import solve_by_smo

__all__ = ["solve_by_smo"]
