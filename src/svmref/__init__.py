"""svmref: the support vector machine family, stated explicitly, solved fast, and certified."""

from svmref import formulations, multiclass, textbook
from svmref.certificate import Certificate, certify
from svmref.errors import (
    InputError,
    NotCertifiedError,
    NotConvexError,
    NotSeparableError,
    SVMError,
    TooLargeError,
)
from svmref.estimators import *  # noqa: F403
from svmref.estimators.search import SVCCV
from svmref.estimators.semi_supervised import *  # noqa: F403
from svmref.io import read_data
from svmref.kernels import (
    RBF,
    ExponentialRBF,
    Kernel,
    Linear,
    Polynomial,
    Precomputed,
    Sigmoid,
    Wavelet,
    mercer_check,
    repair_gram,
)
from svmref.solvers import Solution, solve, solve_path
from svmref.solvers.crosscheck import crosscheck

__all__ = [
    "RBF",
    "SVCCV",
    "Certificate",
    "ExponentialRBF",
    "InputError",
    "Kernel",
    "Linear",
    "NotCertifiedError",
    "NotConvexError",
    "NotSeparableError",
    "Polynomial",
    "Precomputed",
    "SVMError",
    "Sigmoid",
    "Solution",
    "TooLargeError",
    "Wavelet",
    "certify",
    "crosscheck",
    "formulations",
    "mercer_check",
    "multiclass",
    "read_data",
    "repair_gram",
    "solve",
    "solve_path",
    "textbook",
]
