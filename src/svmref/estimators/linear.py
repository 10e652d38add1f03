"""Linear models as LIBLINEAR states them, which keep only w and b."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from svmref import checks
from svmref._runtime.arrays import Array, dense
from svmref._runtime.jobs import run_jobs
from svmref.estimators.base import Stated, SVMClassifier, SVMEstimator, Training
from svmref.estimators.expansion import narrowed, used_columns
from svmref.formulations import CrammerSinger, EpsilonRegression, L1Margin, SoftMargin
from svmref.formulations._shared.problem import as_checked
from svmref.kernels import Linear
from svmref.machine import Machine
from svmref.solvers import Solution, solve
from svmref.solvers.solution import EXACT_TOL
from svmref.solvers.solve import on_side_of


def _solved(options: dict[str, Any], problems: list[Any], index: int) -> Solution:
    return solve(problems[index], **options)


@dataclass(kw_only=True, eq=False, repr=False)
class LinearModel(SVMEstimator):
    """A linear model whose intercept is the weight of a constant feature, and so is penalised.

    Parameters
    ----------
    fit_intercept, intercept_scaling
        Whether there is such a feature, and its value. A large value all but lifts the penalty.
    tol
        The bound on the certified relative gap. Under 1e-9 it counts as 1e-9.
    max_iter
        A limit on the passes over the rows, or −1 for none.
    dual, random_state
        Accepted and unused: the solver picks its own method, and the optimum is the same.
    """

    C: float = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1.0
    tol: float = 1e-4
    dual: bool | str = "auto"
    random_state: Any = None

    # These are parameters of the kernel machines alone.
    kernel: ClassVar[Any] = Linear()  # type: ignore[misc]
    degree: ClassVar[int] = 1  # type: ignore[misc]
    gamma: ClassVar[float] = 1.0  # type: ignore[misc]
    coef0: ClassVar[float] = 0.0  # type: ignore[misc]
    shrinking: ClassVar[bool] = True  # type: ignore[misc]
    cache_size: ClassVar[float] = 500  # type: ignore[misc]
    warm_start: ClassVar[bool] = False  # type: ignore[misc]

    def _problems(self, data: Training) -> dict[str, Any]:
        """Return the problems by name, on rows that have the constant feature."""
        raise NotImplementedError

    def _constant(self) -> float:
        return (
            checks.positive(self.intercept_scaling, "intercept_scaling")
            if self.fit_intercept
            else 0
        )

    def _extended(self, data: Training) -> Training:
        if not self.fit_intercept:
            return data
        X, column = data.X, np.full((len(data.y), 1), self._constant())
        X = (
            sparse.hstack([X, sparse.csr_array(column)], "csr")
            if sparse.issparse(X)
            else np.hstack([X, column])
        )
        return data._replace(X=as_checked(X))

    def _planes(self, data: Training) -> tuple[Array, Any]:
        """Solve, and return w with a row for each output, and b."""
        n, options = len(data.y), self._options()
        options["tol"] = max(checks.positive(self.tol, "tol"), EXACT_TOL)
        options["kkt_tol"] = options["tol"] ** 0.5  # the gap decides, and falls like its square
        options["max_iter"] = max(checks.integer(self.max_iter, "max_iter", least=-1) * n, -1)
        used = used_columns(data.X)
        problems = list(self._problems(self._extended(narrowed(data, used))).values())
        solutions = run_jobs(_solved, (options, problems), range(len(problems)), self.n_jobs)
        self._keep_records(solutions)
        self.n_iter_ = math.ceil(self.n_iter_.max() / n)
        w = np.vstack([solution.w for solution in solutions])
        weights = np.zeros((len(w), data.X.shape[1]), order="F")
        weights[:, used] = w[:, : len(used)]
        return weights, self._constant() * w[:, -1] if self.fit_intercept else 0.0

    def _stored_w(self) -> Array:
        """``coef_`` and ``intercept_``, as weights of the extended rows."""
        w = np.atleast_2d(dense(self.coef_))
        return np.column_stack([w, self.intercept_ / self._constant()]) if self.fit_intercept else w

    def problems(self, X: Any, y: Any = None, sample_weight: Any = None) -> Iterator[Stated]:
        problems = self._problems(self._extended(self.training_set(X, y, sample_weight)))
        parts = np.split(self._stored_w(), len(problems))
        for (name, problem), w in zip(problems.items(), parts, strict=True):
            yield Stated(name, problem, None, np.zeros(len(w)), w)

    @property
    def coef_(self) -> Any:
        """The weights. They may be set, as may ``intercept_``."""
        return self._w

    @coef_.setter
    def coef_(self, w: Any) -> None:
        self._w = w

    @property
    def machine_(self) -> Machine:
        """The function that ``coef_`` and ``intercept_`` state."""
        w = np.atleast_2d(dense(self.coef_)).T
        b, rows = np.zeros(w.shape[1]) + self.intercept_, np.arange(0)
        return Machine(self.kernel, len(w), rows, None, np.zeros((0, len(b))), b, w)


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSVC(LinearModel, SVMClassifier):
    r"""A linear classifier with scikit-learn's arguments, one class against the rest.

    .. math:: \min_w\ \tfrac12\|w\|^2 + C\sum_i s_i \max(0, 1 - y_i w^\top x_i)^2

    where :math:`x` has the constant feature. ``loss="hinge"`` drops the square, and
    ``penalty="l1"`` puts :math:`\|w\|_1` for the first term. For this loss ``C`` is half that of
    ``SVC(loss="squared_hinge")``. ``multi_class="crammer_singer"`` fits all classes at once, and
    ignores ``loss`` and ``penalty``. As in LIBLINEAR, among several classes a ``class_weight``
    applies only to its own class's machine.

    >>> LinearSVC(C=0.25, fit_intercept=False).fit([[-1], [1]], [0, 1]).coef_.round(9)
    array([[0.5]])
    """

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    multi_class: str = "ovr"
    class_weight: Any = None

    def _is_joint(self) -> bool:
        return checks.choice(self.multi_class, "multi_class", ("ovr", "crammer_singer")) != "ovr"

    def _problems(self, data: Training) -> dict[str, Any]:
        C, labels = checks.positive(self.C, "C"), self.classes_.tolist()
        if self._is_joint():
            return {"the model": CrammerSinger(data.X, data.y, C, "none", data.weight)}
        kind = {"l2": SoftMargin, "l1": L1Margin}[
            checks.choice(self.penalty, "penalty", ("l2", "l1"))
        ]
        C *= 2 if checks.choice(self.loss, "loss", ("hinge", "squared_hinge")) != "hinge" else 1
        first = kind(data.X, 2.0 * (data.y == 1) - 1, C, self.loss, "none", data.weight)
        if len(labels) == 2:
            return {f"{labels[1]} vs {labels[0]}": first}
        first, problems = on_side_of(self.solver, first), {}
        for c, label in enumerate(labels):
            own, weight = data.y == c, data.weight
            if weight is not None:
                weight = np.where(own, weight, weight / self.class_weight_[data.y])
            problems[f"{label} vs rest"] = first.changed(y=2.0 * own - 1, sample_weight=weight)
        return problems

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit and certify each machine."""
        w, b = self._planes(self._training(X, y, sample_weight))
        if len(w) == 2:  # two opposite planes, of which scikit-learn keeps the difference
            w, b = np.diff(w, axis=0), np.diff(b) if self.fit_intercept else b
        self.coef_, self.intercept_ = w, b
        return self

    def _stored_w(self) -> Array:
        w = super()._stored_w()
        return np.vstack([-w, w]) / 2 if self._is_joint() and len(w) == 1 else w

    def sparsify(self) -> Self:
        """Make ``coef_`` a sparse matrix, which is smaller after an L1 fit."""
        check_is_fitted(self)
        self.coef_ = sparse.csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Make ``coef_`` an array again."""
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self


@dataclass(kw_only=True, eq=False, repr=False)
class LinearSVR(RegressorMixin, LinearModel):
    r"""A linear regressor with scikit-learn's arguments.

    .. math:: \min_w\ \tfrac12\|w\|^2 + C\sum_i s_i \max(0, |y_i - w^\top x_i| - \varepsilon)

    where :math:`x` has the constant feature. ``loss="squared_epsilon_insensitive"`` squares each
    row's loss.

    >>> LinearSVR(C=10).fit([[0], [1]], [1, 3]).predict([[2]]).round(9)
    array([5.])
    """

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    def _problems(self, data: Training) -> dict[str, Any]:
        C = checks.positive(self.C, "C") * (1 if self.loss == "epsilon_insensitive" else 2)
        arguments = data.X, data.y, C, self.epsilon, data.weight
        return {"the model": EpsilonRegression(*arguments, loss=self.loss, bias="none")}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit and certify the machine."""
        w, self.intercept_ = self._planes(self._training(X, y, sample_weight))
        self.coef_ = w[0]
        return self

    def predict(self, X: Any) -> Array:
        """Return f at each row."""
        return self._outputs(X)[:, 0]
