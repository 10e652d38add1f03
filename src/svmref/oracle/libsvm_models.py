"""Reading and writing LIBSVM's model files."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from svmref import checks
from svmref.arrays import Array, Matrix
from svmref.errors import InputError
from svmref.estimators import SVC, SVR, NuSVC, OneClassSVM
from svmref.estimators.weights import class_factors
from svmref.formulations import EpsilonRegression, HardMargin, NuMargin, OneClass, SoftMargin
from svmref.io import write_atomically
from svmref.io.text import FilePath
from svmref.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid
from svmref.multiclass.pairs import class_pairs
from svmref.oracle.machines import OneVsOne, Posed, class_positions, from_libsvm_scale
from svmref.oracle.model_text import ModelText, entries, libsvm_line
from svmref.oracle.names import name_of

#: In the order of svm-train's ``-t``.
KERNEL_TYPES: dict[str, Any] = {
    "linear": Linear,
    "polynomial": Polynomial,
    "rbf": RBF,
    "sigmoid": Sigmoid,
    "precomputed": Precomputed,
}
SVM_TYPES = {"c_svc": SVC, "nu_svc": NuSVC, "one_class": OneClassSVM, "epsilon_svr": SVR}


def required(given: dict[str, Any], name: str) -> Any:
    """Return a parameter of training that model files leave out."""
    if given.get(name) is None:
        raise InputError(
            f"The model file does not record {name}. Give the value it was trained with."
        )
    return given[name]


def training_rows(X: Matrix, kernel: Kernel) -> Matrix:
    """Drop the column of row numbers with which LIBSVM starts a precomputed kernel."""
    numbered = isinstance(kernel, Precomputed) and X.shape[1] == X.shape[0] + 1
    return X[:, 1:] if numbered else X


def _kernel(model: ModelText) -> Kernel:
    kind = KERNEL_TYPES[model.choice("kernel_type", KERNEL_TYPES)]
    names = {name: int if name == "degree" else float for name in vars(kind())}
    given = {name: model.numbers(name, kind=names[name])[0] for name in names}
    try:
        kernel: Kernel = kind(**given)
    except InputError as error:
        raise model.error(str(error), model.header["kernel_type"][0]) from None
    return kernel


def _coefficients(
    model: ModelText, X: Matrix, kernel: Kernel, y: Array, counts: list[int], width: int
) -> Array:
    """Find each support vector among the rows of its class, and return a row of coef for each.

    The file has no row numbers, and svm-train keeps only 8 digits of each feature.
    """

    def key(label: int, row: dict[int, float]) -> tuple[Any, ...]:
        return label, *((index, f"{value:.8g}") for index, value in row.items())

    numbered = isinstance(kernel, Precomputed)
    rows = [{0: i + 1.0} for i in range(len(y))] if numbered else list(entries(X))
    alike = defaultdict(list)
    for i, row in enumerate(rows):
        alike[key(y[i], row)].append(i)
    body, coef = model.rows(sum(counts)), np.zeros((len(y), width))
    for (line, words), label in zip(body, np.repeat(range(len(counts)), counts), strict=True):
        if len(words) < width:
            raise model.error(f"expected {width} coefficients, and found {len(words)}.", line)
        values = [model.number(word, line) for word in words[:width]]
        vector = model.features(words[width:], line)
        left = alike[key(label, vector)]
        if not left:
            raise model.error("this support vector is not a row of the data with its label.", line)
        # Equal rows can stand in for each other, except in a regression with unequal targets.
        rounded = all(float(f"{value:.8g}") == value for value in vector.values())
        same = left if rounded else [i for i in left if rows[i] == vector] or left
        if any(rows[i] != rows[same[0]] for i in same):
            raise model.error(
                f"rows {same[:5]} of the data are equal to the 8 digits that the file keeps, so it "
                "does not say which is this support vector. Centre the features and train again.",
                line,
            )
        coef[same[0]] = values
        left.remove(same[0])
    return coef


def _by_target(coef: Array, X: Matrix, y: Array) -> Array:
    """Among equal rows of a regression, give the larger coefficients to the larger targets."""
    equal = defaultdict(list)
    for i, row in enumerate(entries(X)):
        equal[tuple(row.items())].append(i)
    for rows in map(np.array, equal.values()):
        coef[rows[np.argsort(y[rows])]] = np.sort(coef[rows])
    return coef


def _c_svc(X: Matrix, y: Array, C: float, sample_weight: Any, kernel: Kernel) -> Any:
    if np.inf == C:
        return HardMargin(X, y, kernel=kernel)
    return SoftMargin(X, y, C, sample_weight=sample_weight, kernel=kernel)


def read_libsvm(
    path: FilePath, text: str, X: Matrix, y: Any, given: dict[str, Any]
) -> Iterator[Posed]:
    """Yield the machines of a LIBSVM model, with the parameters ``given`` for its training."""
    model = ModelText(path, text, "SV")
    kind, kernel = model.choice("svm_type", SVM_TYPES), _kernel(model)
    X, (k,) = training_rows(X, kernel), model.numbers("nr_class", kind=int, least=2)
    b, counts = (
        -np.array(model.numbers("rho", k * (k - 1) // 2)),
        model.numbers("total_sv", 1, int, 0),
    )
    if kind in ("c_svc", "nu_svc"):
        classes, counts = model.labels(k), model.numbers("nr_sv", k, int, 0)
        y, weight = class_positions(y, classes), None
        if given.get("class_weight"):
            weight = class_factors(given["class_weight"], np.array(classes), y, None)[y]
        build, name = (_c_svc, "C") if kind == "c_svc" else (NuMargin, "nu")
        stated = OneVsOne(
            partial(build, **{name: required(given, name)}), X, y, classes, kernel, weight
        )
        yield from stated.unpack(
            class_pairs(k), _coefficients(model, X, kernel, y, counts, k - 1), b
        )
        return
    coef = _coefficients(model, X, kernel, np.zeros(X.shape[0], int), counts, 1)[:, 0]
    if kind == "one_class":
        problem: Any = OneClass(X, required(given, "nu"), kernel=kernel)
    else:
        y = checks.vector(y, X.shape[0], "y")
        problem = EpsilonRegression(
            X, y, required(given, "C"), required(given, "epsilon"), kernel=kernel
        )
        coef = coef if isinstance(kernel, Precomputed) else _by_target(coef, X, y)
    yield Posed("the model", problem, from_libsvm_scale(problem, coef, b))


def write_libsvm_model(path: FilePath, fitted: Any) -> None:
    """Save our fitted ``SVC``, ``NuSVC``, ``SVR`` or ``OneClassSVM`` for ``svm-predict``."""
    kind, kernel = name_of(fitted, SVM_TYPES), fitted.kernel_
    coef, rho, classes = fitted.dual_coef_.T, -fitted.intercept_, getattr(fitted, "classes_", ())
    if len(classes) == 2:  # scikit-learn's f > 0 means the second class, and LIBSVM's the first
        coef, rho = -coef, -rho
    lines = [f"svm_type {kind}", f"kernel_type {name_of(kernel, KERNEL_TYPES)}"]
    lines += [f"{name} {value:.17g}" for name, value in vars(kernel).items()]
    lines += [
        f"nr_class {len(classes) or 2}",
        f"total_sv {len(coef)}",
        f"rho {libsvm_line(rho, {})}",
    ]
    if is_classifier(fitted):
        numbers = fitted.classes_.dtype.kind in "biuf"
        if (
            not numbers
            or (fitted.classes_ % 1).any()
            or np.abs(1.0 * fitted.classes_).max() >= 2**31
        ):
            raise InputError("A LIBSVM model holds only whole numbers below 2³¹ as labels.")
        lines += [f"label {libsvm_line(1.0 * fitted.classes_, {})}"]
        lines += [f"nr_sv {libsvm_line(fitted.n_support_, {})}"]
    numbered = isinstance(kernel, Precomputed)
    vectors = (
        ({0: i + 1} for i in fitted.support_) if numbered else entries(fitted.support_vectors_)
    )
    write_atomically(path, "\n".join([*lines, "SV", *map(libsvm_line, coef, vectors), ""]))
