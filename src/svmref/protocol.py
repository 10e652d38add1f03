"""What the estimators and the multiclass strategies share: scikit-learn's rules for ``fit``."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import wraps
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svmref import checks
from svmref._runtime.arrays import Array
from svmref.errors import InputError, NotSeparableError, SVMError, TooLargeError
from svmref.kernels import Kernel


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Bring scikit-learn's complaints about input into our family of errors."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn an allocation that no earlier check foresaw to be too large into a refusal."""
    try:
        yield
    except MemoryError as error:
        raise TooLargeError(
            f"There is not enough memory: {error or 'an allocation failed'}. Use fewer rows at a "
            "time, fewer classes, or a smaller cache_size."
        ) from None


@contextmanager
def among_rows(rows: Array, n: int, classes: str = "") -> Iterator[None]:
    """Let an error from a fit on ``rows`` count them among all ``n``, and name their classes."""
    try:
        yield
    except SVMError as error:
        if isinstance(error, NotSeparableError):
            witness = np.zeros(n)
            witness[rows] = error.weights
            error = NotSeparableError.of(witness)
        if classes:
            error.args = (f"{error} (This is the machine for {classes}.)",)
        raise error from None


def keeps_last_fit(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a ``fit`` so that if it fails, the last fit stays whole."""

    @wraps(fit)
    def guarded(self: Any, *data: Any, **options: Any) -> Any:
        before = dict(vars(self))
        try:
            with within_memory():
                return fit(self, *data, **options)
        except BaseException:
            self.__dict__ = before
            raise

    return guarded


def _is_finite(y: Array) -> bool:
    return y.dtype.kind in "iub" or (y.dtype.kind == "f" and bool(np.abs(y).max(initial=0) < 1e15))


def _is_table(X: Any) -> bool:
    """Whether ``X`` is rows of numbers."""
    if sparse.issparse(X):
        return True
    try:
        X = np.asarray(X)
        return X.dtype.kind not in "US" and X.astype(float, copy=False).ndim == 2
    except TypeError, ValueError:
        return False


def has_objects(model: Any) -> bool:
    """Whether the model's rows are objects, such as strings, that only its kernel can read.

    :func:`validated` then returns their kernel values, and the rest is a precomputed kernel.
    """
    return "_objects" in vars(model)


def validated(model: Any, X: Any, y: Any = "no_validation", *, reset: bool) -> Any:
    """Apply scikit-learn's rules for names, shapes and types. ``reset`` is for training data."""
    if reset:
        vars(model).pop("_objects", None)
        kernel = getattr(getattr(model, "estimator", model), "kernel", None)
        if callable(kernel) and not isinstance(kernel, Kernel | type) and not _is_table(X):
            model._objects = kernel, copy(X)
    if has_objects(model):
        kernel, known = model._objects
        shape, X = (len(X), len(known)), checks.matrix(kernel(X, known), "The kernel's result")
        if X.shape != shape:
            raise InputError(f"The kernel must return a matrix of shape {shape}, not {X.shape}.")
    plain = type(X) in (np.ndarray, sparse.csr_matrix, sparse.csr_array) and X.dtype == np.float64
    if plain and X.ndim == 2 and all(X.shape) and not hasattr(model, "feature_names_in_"):
        # Its general checks take longer than a small fit, and these arrays would pass them.
        has_labels = type(y) is np.ndarray and y.shape == X.shape[:1] and _is_finite(y)
        if reset and (has_labels or (isinstance(y, str) and y == "no_validation")):
            model.n_features_in_ = X.shape[1]
            return (X, y) if has_labels else X
        if not reset and X.shape[1] == model.n_features_in_:
            return X
    with as_input_errors():
        finite = not reset  # our own check of training data names the row
        return validate_data(
            model, X, y, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite=finite
        )


def class_labels(y: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's position among them."""
    try:
        if not (_is_finite(y) and (y.dtype.kind != "f" or (y == y.astype(int)).all())):
            check_classification_targets(y)
        classes = np.unique(y)
        positions = classes.searchsorted(y)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold class labels of one type. {error}") from None
    return classes, positions


def best_class(scores: Array) -> Array:
    """Return the position of each row's highest score. Two classes have one score."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else np.asarray(scores.argmax(axis=1))
