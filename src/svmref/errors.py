"""The one family of errors that svmref raises."""

from typing import Any


class SVMError(Exception):
    """Base of every error that svmref raises on purpose."""


class InputError(SVMError, ValueError):
    """The data or a parameter is not valid."""


class TooLargeError(InputError):
    """The request cannot fit in memory. The message names the limit and a way out."""


class NotConvexError(InputError):
    """The kernel matrix is indefinite, so there is no primal problem and no dual bound."""


class NotSeparableError(SVMError, ValueError):
    """No hyperplane separates the two classes.

    ``weights`` is the proof: one weight per row, summing to 1 within each class, such that the
    weighted means of the two classes are the same point of feature space. With no bias the
    weights sum to 2 in all, and Σ weight·y·φ = 0.
    """

    def __init__(self, message: str, weights: Any = None) -> None:
        super().__init__(message)
        self.weights = weights

    @classmethod
    def of(cls, weights: Any) -> NotSeparableError:
        """Return the error that names the rows of a witness."""
        import numpy as np  # here, so that `svmref --help` need not load it

        rows = np.array2string(np.flatnonzero(weights), separator=", ", threshold=10)
        return cls(
            f"The classes are not separable: to within rounding, rows {rows} have a weighted mean "
            "that any separator would have to put on both sides. Use a finite C.",
            weights,
        )


class NotCertifiedError(SVMError):
    """No answer met the tolerance. ``certificate`` is that of the best one found, if any."""

    def __init__(self, message: str, certificate: Any = None) -> None:
        super().__init__(message)
        self.certificate = certificate


class ContradictionError(SVMError):
    """Two statements of one method, such as ``dual()`` and ``standard_form()``, differ."""
