"""The exact path: a CVXPY model, a general solver, the crossover, and the certificate."""

from svmref.solvers.exact.backends import CVXPY_SOLVERS, available, run_model
from svmref.solvers.exact.driver import solve_exactly

__all__ = ["CVXPY_SOLVERS", "available", "run_model", "solve_exactly"]
