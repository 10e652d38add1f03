"""svmref: the support vector machine family, stated explicitly, solved fast, and certified."""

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
from svmref.estimators.semi_supervised import *  # noqa: F403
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
from svmref.solvers import Solution, solve

__all__ = [
    "RBF",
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
    "mercer_check",
    "repair_gram",
    "solve",
]
