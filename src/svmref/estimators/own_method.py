"""A scikit-learn estimator for any method that was made with :func:`svmref.method`."""

import inspect
from collections.abc import Iterator
from copy import copy
from dataclasses import fields, make_dataclass, replace
from functools import cache
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import OutlierMixin, RegressorMixin

from svmref._runtime.arrays import Array, Matrix
from svmref._runtime.jobs import run_jobs
from svmref.certificate import Certificate
from svmref.errors import InputError
from svmref.estimators.base import Stated, SVMClassifier, SVMEstimator, Training
from svmref.estimators.kernel_choice import choose_kernel
from svmref.estimators.voting import VotingClassifier
from svmref.formulations._shared.from_function import Kernels
from svmref.formulations._shared.method import Method, argument, portable, restored
from svmref.machine import Machine
from svmref.multiclass.pairs import PairMachine, class_pairs, members
from svmref.protocol import among_rows
from svmref.reduction.machines import SideBySide
from svmref.solvers.solve import on_side_of, solve

#: The rows of one problem, its labels, and its name.
Part = tuple[Array, Any, str]


class _Fit(NamedTuple):
    """What is kept of a solution. The machine's ``support`` counts all training rows."""

    machine: Machine
    certificate: Certificate
    iterations: int
    pivots: int | None
    status: str
    alpha: Array
    variables: dict[str, Any]


def _fit(
    model: MethodEstimator, data: Training, extras: dict[str, Any], job: tuple[Part, Any]
) -> _Fit:
    ((rows, y, name), start), options = job, model._options()
    with among_rows(data.rows[rows], data.given.shape[0], name):
        problem = on_side_of(model.solver, model._problem(data, rows, y, extras))
        if not problem.has_standard_form:
            options["solver"] = "exact" if model.solver == "fast" else model.solver
        fits = start is not None and problem.has_standard_form and len(start) == problem.qp.size
        found: Any = solve(problem, warm_start=start if fits else None, **options)
    machine, width = found.machine, model._width()
    if len(machine.b) != width:
        raise InputError(
            f"For the task {problem.declaration.task!r}, f must have {width} value(s) a row, "
            f"and it has {len(machine.b)}. Use solve(...).decision_function, or another task."
        )
    if data.kernel.is_precomputed:
        machine = machine.reading(rows[machine.support], len(data.y))
    else:
        own = machine.support < len(rows)  # the others are of a further set, such as a universum
        is_plain = type(machine) is Machine and (own.all() or machine.w is not None)
        trimmed = replace(machine, support=rows[machine.support[own]], coef=machine.coef[own])
        machine = trimmed if is_plain else SideBySide.of([machine], [trimmed])
    record = found.certificate, found.iterations, found.pivots, found.status
    return _Fit(machine, *record, found.alpha, found.variables)


def _times(sign: float, machine: Any) -> Any:
    w = None if machine.w is None else sign * machine.w
    return replace(machine, coef=sign * machine.coef, b=sign * machine.b, w=w)


def _blank(held: Any) -> Any:
    return object.__new__(_estimator_class(restored(held)))


class MethodEstimator(SVMEstimator):
    """What the estimators of :func:`as_estimator` share."""

    _method: ClassVar[type[Method]]

    def __reduce__(self) -> Any:
        return _blank, (portable(self._method),), self.__getstate__()

    @property
    def coef_(self) -> Any:
        """The weights of each output, for the linear kernel and an affine f."""
        if isinstance(self.machine_, SideBySide):
            raise AttributeError("coef_ is only available if f is affine and the kernel is linear.")
        return super().coef_

    def _gamma(self) -> Any:
        return getattr(self, "kernel_gamma", self.gamma)

    def _kernel(self, kernel: Any, X: Matrix, weight: Array | None) -> Any:
        return choose_kernel(kernel, self.degree, self._gamma(), self.coef0, X, weight)

    def _weighted(
        self, given: Matrix, y: Array, weight: Array | None, repeats: Array | None
    ) -> Training:
        chooser = copy(self)
        if self._method.declaration.several_kernels and isinstance(self.kernel, list | tuple):
            chooser.kernel = Kernels(tuple(self._kernel(k, given, repeats) for k in self.kernel))
        return SVMEstimator._weighted(chooser, given, y, weight, repeats)

    def _parts(self, data: Training) -> list[Part]:
        """Return each problem's rows and labels."""
        return [(np.arange(len(data.y)), data.y, "")]

    def _width(self) -> int:
        """Return the number of values that f must have."""
        return 1

    def _sign(self) -> float:
        """Return the factor from each problem's f to the estimator's output."""
        return 1.0

    def _problem(self, data: Training, rows: Array, y: Array, extras: dict[str, Any]) -> Method:
        stated, own = self._method.declaration, data.on_rows(rows)
        arguments = {name: getattr(self, name) for name in _parameters(self._method)}
        arguments |= {name: value[own.rows] for name, value in extras.items()}
        if "sample_weight" in stated.per_row:
            arguments["sample_weight"] = own.weight
        if missing := [
            name
            for name in stated.required
            if arguments.get(name) is None and name != "sample_weight"
        ]:
            place = "fit" if missing[0] in (*stated.per_row, *stated.spaces) else "as_estimator"
            raise InputError(f"{self._method.__name__} needs {missing[0]}. Pass it to {place}.")
        for name, key in stated.spaces.items():
            arguments[key] = self._kernel(arguments[key], extras[name], None)
        labels = [] if stated.task == "one-class" else [y]
        return self._method(own.X, *labels, kernel=data.kernel, **arguments)

    def _joined(self, data: Training, machines: list[Machine]) -> Machine:
        return machines[0] if type(machines[0]) is Machine else SideBySide.of(machines)

    def _fitted(self, X: Any, y: Any, sample_weight: Any = None, **given: Any) -> Self:
        data = self._training(X, y, sample_weight)
        extras = {
            name: self._method.checked_rows(name, value, data.given.shape[0])
            for name, value in given.items()
            if value is not None
        }
        parts, last = self._parts(data), getattr(self, "alphas_", []) if self.warm_start else []
        jobs = list(
            zip(parts, last if len(last) == len(parts) else [None] * len(parts), strict=True)
        )
        fits = run_jobs(_fit, (self, data, extras), jobs, self.n_jobs)
        self._keep(data, self._joined(data, [fit.machine for fit in fits]), fits)
        self.alphas_, self.variables_ = [fit.alpha for fit in fits], [fit.variables for fit in fits]
        return self

    def _stated(self, data: Training, coef: Array) -> Iterator[Stated]:
        biases = np.split(self._sign() * self.intercept_, len(self.alphas_))
        for (rows, y, name), alpha, b in zip(self._parts(data), self.alphas_, biases, strict=True):
            yield Stated(name or "the model", self._problem(data, rows, y, {}), alpha, b, None)


class _Classifier(MethodEstimator, VotingClassifier):
    def _parts(self, data: Training) -> list[Part]:
        """The later class is always +1, since a method need not treat its two labels alike."""
        pairs = [(later, earlier) for earlier, later in class_pairs(len(self.classes_))]
        return [(*members(data.y, pair), self._naming(pair)) for pair in pairs]

    def _sign(self) -> float:
        """With more than two classes, scikit-learn's outputs are positive for the earlier one."""
        return -1.0 if len(self.classes_) > 2 else 1.0

    def _joined(self, data: Training, machines: list[Machine]) -> Machine:
        sign = self._sign()
        if all(type(machine) is Machine for machine in machines):
            return PairMachine.of([_times(sign, machine) for machine in machines], data.X, data.y)
        joined: SideBySide = _times(sign, SideBySide.of(machines))
        return replace(joined, sign=sign)


class _Multiclass(MethodEstimator, SVMClassifier):
    def _width(self) -> int:
        return len(self.classes_)


class _Ordinal(MethodEstimator, SVMClassifier):
    def _width(self) -> int:
        return len(self.classes_) - 1

    def scores_of(self, f: Array) -> Array:
        """The sums of the largest values, which are highest at the number of positive ones."""
        sums = np.pad(np.cumsum(-np.sort(-f), axis=1), [(0, 0), (1, 0)])
        return super().scores_of(sums)


class _Regressor(RegressorMixin, MethodEstimator):
    def predict(self, X: Any) -> Array:
        """Return f at each row."""
        return self._outputs(X)[:, 0]


class _Detector(OutlierMixin, MethodEstimator):
    def _fitted(self, X: Any, y: Any = None, sample_weight: Any = None, **given: Any) -> Self:
        super()._fitted(X, "no_validation", sample_weight, **given)
        # Rows on the boundary count as inside, whatever rounding and tol have made of them.
        found = self.certificate_
        self.offset_ = -min(found.kkt_violation, self.tol) - 64 * found.rounding
        return self

    def score_samples(self, X: Any) -> Array:
        """Return f at each row. Lower is more unusual."""
        return self._outputs(X)[:, 0]

    def decision_function(self, X: Any) -> Array:
        """Return the score minus ``offset_``: negative for an outlier."""
        return np.asarray(self.score_samples(X) - self.offset_)

    def predict(self, X: Any) -> Array:
        """Return +1 for an inlier and −1 for an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)


_KINDS: dict[str, tuple[Any, str]] = {
    "classification": (_Classifier, "Classifier"),
    "multiclass": (_Multiclass, "Classifier"),
    "ordinal": (_Ordinal, "Classifier"),
    "regression": (_Regressor, "Regressor"),
    "one-class": (_Detector, "Detector"),
}


def _parameters(method: type[Method]) -> dict[str, Any]:
    """Return the method's arguments that are the estimator's parameters, with their defaults."""
    stated = method.declaration
    found = dict.fromkeys(stated.required) | stated.defaults
    found |= dict.fromkeys(stated.spaces.values(), "linear")
    return {k: v for k, v in found.items() if k not in (*stated.per_row, *stated.spaces)}


@cache
def _estimator_class(method: type[Method]) -> Any:
    stated, parameters = method.declaration, _parameters(method)
    base, suffix = _KINDS[stated.task]
    inherited = {
        item.name
        for cls in base.__mro__
        if hasattr(cls, "__dataclass_fields__")
        for item in fields(cls)
    }
    if taken := sorted((parameters.keys() - {"gamma"}) & (inherited | set(dir(base)))):
        raise InputError(f"An estimator has its own {taken[0]!r}. Give that argument another name.")
    if "gamma" in parameters:
        parameters["kernel_gamma"] = "scale"
    if "sample_weight" in stated.per_row and issubclass(base, SVMClassifier):
        parameters["class_weight"] = None

    # scikit-learn reads from the signature of fit what it may pass, such as weights.
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    optional = ["y"] * (stated.task == "one-class") + sorted(
        [*stated.per_row, *stated.spaces], key="sample_weight".__ne__
    )
    needed = [name for name in ("self", "X", "y") if name not in optional]
    signature = inspect.Signature(
        [inspect.Parameter(name, kind) for name in needed]
        + [inspect.Parameter(name, kind, default=None) for name in optional]
    )

    def fit(self: Any, *data: Any, **named: Any) -> Any:
        """Fit and certify the method."""
        return base._fitted(**signature.bind(self, *data, **named).arguments)

    fit.__signature__ = signature  # type: ignore[attr-defined]
    own = [(name, Any, argument(default, kw_only=True)) for name, default in parameters.items()]
    namespace = {"_method": method, "fit": fit, "__doc__": method.__doc__, "__module__": __name__}
    return make_dataclass(
        method.__name__ + suffix,
        own,
        bases=(base,),
        namespace=namespace,
        kw_only=True,
        eq=False,
        repr=False,
    )


def as_estimator(method: Any, **parameters: Any) -> Any:
    """Return a scikit-learn estimator for a method that was made with :func:`svmref.method`.

    Its parameters are the method's arguments, and those of :class:`svmref.SVC` for the kernel and
    the solver. If the method has a ``gamma``, the kernel's is ``kernel_gamma``. Arguments with an
    entry for each row go to ``fit``. A binary classifier takes more classes one against one,
    with +1 for the later class of each pair.
    Where the method has no fast form, the estimator takes the exact path.

    After a fit, ``variables_``, ``alphas_`` and ``certificates_`` hold each problem's variables by
    name, its dual variables and its certificate.
    """
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(
            f"as_estimator takes a function that is decorated with @svmref.method, not {method!r}."
        )
    made = _estimator_class(method)
    if unknown := sorted(parameters.keys() - {item.name for item in fields(made)}):
        per_row = unknown[0] in (*method.declaration.per_row, *method.declaration.spaces)
        advice = "Pass it to fit." if per_row else f"Its own are {list(_parameters(method))}."
        raise InputError(f"{made.__name__} has no parameter {unknown[0]!r}. {advice}")
    return made(**parameters)
