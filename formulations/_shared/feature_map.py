"""The feature vectors of some rows, and the way from weights on them back to a machine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmref._runtime.arrays import Array, Matrix
from svmref.kernels import Kernel, Linear
from svmref.kernels.gram import Gram
from svmref.machine import Machine


@dataclass(eq=False)
class FeatureMap:
    """The rows ``X`` under a kernel. Kernel values are computed only when they are asked for."""

    kernel: Kernel
    X: Matrix
    make_gram: Callable[[], Gram]
    make_phi: Callable[[], Matrix]

    @cached_property
    def gram(self) -> Gram:
        return self.make_gram()

    @cached_property
    def phi(self) -> Matrix:
        """The rows that a model's weights multiply."""
        return self.make_phi()

    @property
    def is_explicit(self) -> bool:
        """Whether a row is its own feature vector."""
        return type(self.kernel) is Linear

    @property
    def has_coordinates(self) -> bool:
        """Whether a single coordinate of a weight vector has a meaning."""
        return self.is_explicit

    @property
    def is_factor(self) -> bool:
        """Whether ``phi`` is a factor of the kernel's matrix, so that a solver may use that."""
        return not self.is_explicit and self.gram.is_psd()

    def machine(self, W: Array, coef: Array | None, *, expands: bool) -> Machine:
        """Return the scores of W. ``expands`` says that W is Σ coef·φ under the kernel."""
        b = np.zeros(W.shape[1])
        if not (self.is_explicit or expands):
            coef = np.linalg.lstsq(self.phi.T, W)[0]
            # The factor may be that of the centred matrix, whose origin is elsewhere.
            b = (self.phi @ W - self.gram.times(coef)).mean(axis=0)
        coef = np.zeros((self.X.shape[0], len(b))) if coef is None else coef
        support, w = np.flatnonzero(coef.any(axis=1)), W if self.is_explicit else None
        vectors = None if self.is_explicit else self.kernel.vectors(self.X, support)
        parts = self.kernel, self.X.shape[1], support, vectors, coef[support], b, w
        return Machine(*parts, compiled=expands and self.gram.is_compiled)
