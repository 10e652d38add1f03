"""What the estimators share: scikit-learn's parameters, input handling and fitted attributes."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from svmref import checks
from svmref._runtime.arrays import Array, Matrix, dense, read_only, rows_in
from svmref._runtime.threads import cores
from svmref.errors import InputError
from svmref.estimators.expansion import w_is_larger, weights_of
from svmref.estimators.kernel_choice import choose_kernel
from svmref.estimators.training import Stated, Training
from svmref.estimators.weights import class_factors
from svmref.formulations._shared.problem import as_checked
from svmref.kernels import Linear
from svmref.multiclass.space import in_bands
from svmref.protocol import (
    best_class,
    class_labels,
    has_objects,
    keeps_last_fit,
    validated,
    within_memory,
)
from svmref.solvers import Solution, solve

__all__ = ["SVMClassifier", "SVMEstimator", "Stated", "Training"]


def _on_cores(fit: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(fit)
    def limited(self: Any, *data: Any, **options: Any) -> Any:
        with cores(self.n_jobs):
            return fit(self, *data, **options)

    return limited


@dataclass(kw_only=True, eq=False, repr=False)
class SVMEstimator(BaseEstimator):
    """An estimator over one formulation and :func:`svmref.solve`.

    Parameters
    ----------
    kernel
        ``"linear"``, ``"poly"``, ``"rbf"``, ``"exponential_rbf"``, ``"sigmoid"``, ``"wavelet"``,
        ``"precomputed"``, a kernel object, or a callable that maps two sets of rows to a matrix.
        With a callable, the rows may be a sequence of any objects, such as strings.
    degree, gamma, coef0
        As in scikit-learn, except that ``gamma="scale"`` counts sample weights.
    solver, tol, max_iter, shrinking, cache_size, verbose, n_jobs
        See :func:`svmref.solve`.
    warm_start
        Start from the last fit's multipliers, if it had as many rows.
    """

    kernel: Any = "rbf"
    degree: int = 3
    gamma: float | str = "scale"
    coef0: float = 0.0
    solver: str = "fast"
    tol: float = 1e-3
    max_iter: int = -1
    shrinking: bool = True
    cache_size: float = 500
    warm_start: bool = False
    verbose: bool = False
    n_jobs: int | None = None

    #: Whether scikit-learn has this estimator too, so that its attributes take the forms there.
    _has_namesake: ClassVar[bool] = False
    #: Whether w = Σ coef·x for the linear kernel, so that w need not be kept.
    _w_is_expansion: ClassVar[bool] = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "certificate_" in state and "fit_status_" not in state:  # a pickle of 0.1.0
            stopped = state["max_iter"] >= 0 and state["certificate_"].relative_gap > state["tol"]
            state = {**state, "fit_status_": int(stopped)}
        super().__setstate__(state)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "fit" in vars(cls):
            cls.fit = keeps_last_fit(_on_cores(cls.fit))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        named = isinstance(self.kernel, str) and self.kernel == "precomputed"
        given = named or getattr(self.kernel, "is_precomputed", False)
        tags.input_tags.pairwise, tags.input_tags.sparse = given, True
        return tags

    def training_set(self, X: Any, y: Any = None, sample_weight: Any = None) -> Training:
        """Return the checked rows, weights and kernel that ``fit`` would use. Nothing is set."""
        return copy(self)._training(X, y, sample_weight)

    def problems(self, X: Any, y: Any = None, sample_weight: Any = None) -> Iterator[Stated]:
        """Yield each convex problem of the fit on this data, with the answer that is stored.

        The answers are read from ``dual_coef_``, ``intercept_`` and ``coef_``, for a check.
        """
        data = self.training_set(X, y, sample_weight)
        return self._stated(data, self._coefficients(data))

    def _stated(self, data: Training, coef: Array) -> Iterator[Stated]:
        raise InputError(f"{type(self).__name__} solves no single convex problem.")

    def _whole(self, problem: Any, alpha: Any) -> Iterator[Stated]:
        """What ``_stated`` returns if there is one problem."""
        yield Stated("the model", problem, alpha, self.intercept_, self._stored_w())

    def _stored_w(self) -> Array | None:
        return None if self.machine_.w is None else self.machine_.w.T

    def _training(self, X: Any, y: Any, sample_weight: Any = None) -> Training:
        """Check the input of a regressor, or with ``y="no_validation"`` of a one-class model."""
        checked = validated(self, X, y, reset=True)
        given, y = checked if isinstance(checked, tuple) else (checked, np.zeros(checked.shape[0]))
        n = given.shape[0]
        weight = None if sample_weight is None else checks.weights(sample_weight, n)
        return self._weighted(given, checks.vector(y, n, "y"), weight, weight)

    def _weighted(
        self, given: Matrix, y: Array, weight: Array | None, repeats: Array | None
    ) -> Training:
        """Choose the kernel, counting each row ``repeats`` times, and drop weightless rows."""
        X, chosen = checks.matrix(given), "precomputed" if has_objects(self) else self.kernel
        kernel = choose_kernel(chosen, self.degree, self._gamma(), self.coef0, X, repeats)
        if kernel.is_precomputed and X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed kernel matrix must be square, not {X.shape}.")
        data = Training(as_checked(X), y, weight, kernel, np.arange(len(y)), given)
        return data if weight is None else data.on_rows(np.flatnonzero(weight))

    def _drops_w(self, data: Training, outputs: int) -> bool:
        return self._w_is_expansion and w_is_larger(data, outputs)

    def _gamma(self) -> Any:
        return self.gamma

    def _options(self) -> dict[str, Any]:
        """The arguments for :func:`svmref.solve`."""
        names = ("solver", "tol", "max_iter", "shrinking", "cache_size", "verbose")
        return {name: getattr(self, name) for name in names}

    def _solve(self, problem: Any, start: Any = None) -> Solution:
        return solve(problem, warm_start=start, n_jobs=self.n_jobs, **self._options())

    def _previous(self, data: Training, outputs: int) -> Array | None:
        """The last fit's ``dual_coef_`` for each row of ``data``, if a warm start can use it."""
        if not (self.warm_start and hasattr(self, "dual_coef_")):
            return None
        if self.shape_fit_ != data.given.shape or self.dual_coef_.shape[0] != outputs:
            return None
        return self._coefficients(data)

    def _coefficients(self, data: Training) -> Array:
        """``dual_coef_`` with a row for each row of ``data``."""
        coef = np.zeros((self.shape_fit_[0], self.dual_coef_.shape[0]))
        coef[self.support_] = dense(self.dual_coef_).T
        return np.asarray(coef[data.rows])

    def _keep(self, data: Training, machine: Any, solutions: list[Any]) -> None:
        """Set the fitted attributes from a machine that was trained on ``data``."""
        self._keep_machine(data, machine)
        self._keep_records(solutions)

    def _keep_machine(self, data: Training, machine: Any) -> None:
        self.kernel_, self.shape_fit_ = data.kernel, data.given.shape
        self.support_ = data.rows[machine.support]
        self.dual_coef_, self.intercept_ = dense(machine.coef).T, machine.intercept
        if data.kernel.is_precomputed:
            self.support_vectors_ = np.empty((0, 0))
            machine = machine.reading(self.support_, data.given.shape[1])
        elif machine.vectors is not None and not sparse.issparse(data.given):
            self.support_vectors_ = machine.vectors
        else:
            self.support_vectors_ = data.given[self.support_]
        self.machine_ = machine
        if self._has_namesake and sparse.issparse(self.support_vectors_):
            self.dual_coef_ = type(self.support_vectors_)(self.dual_coef_)

    def _keep_records(self, solutions: list[Any]) -> None:
        self.certificates_: Any = [solution.certificate for solution in solutions]
        self.certificate_ = max(self.certificates_, key=lambda found: found.relative_gap)
        self.fit_status_ = int(any(s.status == "iteration limit" for s in solutions))
        steps = [max(1, s.iterations + (s.pivots or 0)) for s in solutions]
        alone = self._has_namesake and not isinstance(self, ClassifierMixin)
        self.n_iter_: Any = int(steps[0]) if alone else np.array(steps)

    @property
    def coef_(self) -> Any:
        """The weights of each output, for the linear kernel; sparse if ``dual_coef_`` is."""
        if type(self.kernel_) is not Linear:
            raise AttributeError("coef_ is only available when using a linear kernel.")
        w = weights_of(self.machine_)
        return type(self.dual_coef_)(w) if sparse.issparse(self.dual_coef_) else read_only(dense(w))

    def _new_rows(self, X: Any) -> Matrix:
        if not hasattr(self, "intercept_"):
            check_is_fitted(self, "intercept_")
        return checks.matrix(validated(self, X, reset=False))

    @within_memory()
    def _outputs(
        self, X: Any, then: Callable[[Array], Array] = np.asarray, *, signs: bool = False
    ) -> Array:
        """Evaluate the machine, shape (rows, outputs), and apply ``then``, a band at a time.

        If only the ``signs`` count, the machine may save time on the other digits.
        """
        X = self._new_rows(X)
        machine, n = self.machine_, X.shape[0]
        values = machine.values_for_labels if signs else machine.values
        with cores(self.n_jobs):
            return in_bands(lambda band: then(values(rows_in(X, band))), n, len(machine.b))


class SVMClassifier(ClassifierMixin, SVMEstimator):
    """An estimator for any labels, whose ``predict`` is the argmax of ``decision_function``."""

    #: Whether the machine's own ``is_settled`` knows when a label is safe from rounding.
    _labels_go_by_signs: ClassVar[bool] = False

    def _training(self, X: Any, y: Any, sample_weight: Any = None) -> Training:
        given, y = validated(self, X, y, reset=True)
        classes, y = class_labels(y)
        weight = repeats = None if sample_weight is None else checks.weights(sample_weight, len(y))
        class_weight, factors = getattr(self, "class_weight", None), np.ones(len(classes))
        if class_weight is not None:
            factors = class_factors(class_weight, classes, y, repeats)
            weight = factors[y] if repeats is None else factors[y] * repeats
        present = np.bincount(y, weight) > 0
        if present.sum() < 2:
            raise InputError(
                f"y has {'only one class' if present.any() else 'no class'}"
                f"{'' if present.all() else ' of positive weight'}: {classes[present].tolist()}. "
                "At least two classes are needed."
            )
        self.classes_, self.class_weight_ = classes[present], factors[present]
        return self._weighted(given, (present.cumsum() - 1)[y], weight, repeats)

    def scores_of(self, f: Array) -> Array:
        """Turn the outputs of ``machine_`` into scores: one per class, or one for two classes."""
        return f[:, 1] - f[:, 0] if f.shape[1] == 2 else f[:, 0] if f.shape[1] == 1 else f

    def _deciding_scores(self, f: Array) -> Array:
        return self.scores_of(f)

    def decision_function(self, X: Any) -> Array:
        """Return a score for each class; with two classes, one that is positive for the second."""
        return self._outputs(X, self.scores_of)

    def predict(self, X: Any) -> Array:
        """Return the class with the highest score."""
        signs = self._labels_go_by_signs
        best = self._outputs(X, lambda f: best_class(self._deciding_scores(f)), signs=signs)
        return np.asarray(self.classes_[best])
