"""LIBSVM's model files: reading one, predicting from it, and writing one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

import svmref
from svmref import checks
from svmref._runtime.arrays import Array, dense
from svmref.errors import InputError
from svmref.io import read_text, write_atomically
from svmref.io.text import FilePath
from svmref.kernels import RBF, Kernel, Linear, Polynomial, Precomputed, Sigmoid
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
#: In the order of its ``-s``, with the estimator that writes each.
SVM_TYPES = {
    "c_svc": "SVC",
    "nu_svc": "NuSVC",
    "one_class": "OneClassSVM",
    "epsilon_svr": "SVR",
    "nu_svr": "NuSVR",
}


def _kernel(text: ModelText) -> Kernel:
    kind = KERNEL_TYPES[text.choice("kernel_type", KERNEL_TYPES)]
    names = {name: int if name == "degree" else float for name in vars(kind())}
    given = {name: text.numbers(name, kind=names[name])[0] for name in names}
    try:
        kernel: Kernel = kind(**given)
    except InputError as error:
        raise text.error(str(error), text.header["kernel_type"][0]) from None
    return kernel


@dataclass(frozen=True, eq=False, repr=False)
class LibsvmModel:
    """What a LIBSVM model file holds."""

    text: ModelText
    svm_type: str
    kernel: Kernel
    classes: Array | None  #: in the file's order; None unless it is a classifier
    counts: list[int]  #: the support vectors of each class, or of the one machine
    vectors: list[dict[int, float]]  #: the non-zero entries of each, under the file's indices
    coef: Array  #: a row for each vector, and a column for each other class
    rho: Array  #: minus the bias of each machine

    @classmethod
    def of(cls, path: FilePath, content: str) -> LibsvmModel:
        """Parse a file's text."""
        text = ModelText(path, content, "SV")
        kind, kernel = text.choice("svm_type", SVM_TYPES), _kernel(text)
        classes, counts, k = None, text.numbers("total_sv", 1, int, 0), 2
        if kind.endswith("svc"):
            (k,) = text.numbers("nr_class", 1, int, 1)
            classes, counts = np.array(text.labels(k)), text.numbers("nr_sv", k, int, 0)
        rho = np.array(text.numbers("rho", k * (k - 1) // 2))
        coef, vectors = [], []
        for line, words in text.rows(sum(counts)):
            if len(words) < k - 1:
                raise text.error(f"expected {k - 1} coefficients, and found {len(words)}.", line)
            coef.append([text.number(word, line) for word in words[: k - 1]])
            vectors.append(text.features(words[k - 1 :], line))
        text.require_end()
        table = np.array(coef).reshape(len(vectors), k - 1)
        return cls(text, kind, kernel, classes, counts, vectors, table, rho)

    def _aligned(self, X: Any, first_index: int) -> tuple[Any, Array, Any]:
        """Return X, the support and the vectors, on the columns that either of them uses."""
        if self.kernel.is_precomputed:
            support = np.array([vector.get(0, 0) for vector in self.vectors]) - first_index
            if not np.isin(support, np.arange(1 - first_index, X.shape[1])).all():
                raise self.text.error("X has no column for one of this model's serial numbers.")
            return X, support.astype(np.intp), None
        X = sparse.csr_array(X)
        indices = np.array([index for vector in self.vectors for index in vector], np.int64)
        values = [value for vector in self.vectors for value in vector.values()]
        starts = np.cumsum([0, *map(len, self.vectors)])
        parts = (
            (X.data, X.indices.astype(np.int64) + first_index, X.indptr),
            (values, indices, starts),
        )
        used = np.union1d(np.append(parts[0][1], 0), indices)
        X, vectors = (
            sparse.csr_array((data, np.searchsorted(used, at), ends), (len(ends) - 1, len(used)))
            for data, at, ends in parts
        )
        if 4 * X.nnz > X.shape[0] * X.shape[1]:
            X, vectors = dense(X), dense(vectors)
        return X, np.arange(len(self.vectors)), checks.matrix(vectors, allow_empty=True)

    def decision_function(self, X: Any, *, zero_based: bool = False) -> Array:
        """Return LIBSVM's decision values, with a column for each machine.

        The first column of ``X`` is feature 1, or feature 0 if ``zero_based``. As in svm-predict, a
        feature that ``X`` or the model lacks counts as 0.
        """
        from svmref.multiclass.pairs import PairMachine

        X = checks.matrix(X, allow_empty=True)
        if not self.vectors or not X.shape[0]:
            return np.zeros((X.shape[0], 1)) - self.rho
        X, support, vectors = self._aligned(X, int(not zero_based))
        counts = (*self.counts, 0)[: self.coef.shape[1] + 1]  # one machine is a pair's first class
        machine = PairMachine(
            self.kernel, X.shape[1], support, vectors, self.coef, -self.rho, counts=counts
        )
        return machine(X)

    def predict(self, X: Any, *, zero_based: bool = False) -> Array:
        """Return what svm-predict does: labels, ±1 for one class, or a regression's values."""
        from svmref.multiclass.pairs import tally

        f = self.decision_function(X, zero_based=zero_based)
        if self.classes is not None:
            return np.asarray(self.classes[tally(f, len(self.classes))[0].argmax(axis=1)])
        return np.where(f[:, 0] > 0, 1, -1) if self.svm_type == "one_class" else f[:, 0]

    def __repr__(self) -> str:
        return f"LibsvmModel({self.svm_type}, {self.kernel!r}, {len(self.vectors)} vectors)"


def read_libsvm_model(path: FilePath) -> LibsvmModel:
    """Read a LIBSVM model of any type. It predicts without its training data."""
    return LibsvmModel.of(path, read_text(path))


def write_libsvm_model(
    path: FilePath, fitted: Any, *, zero_based: bool = False, serial_numbers: Any = None
) -> None:
    """Save our ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR`` or ``OneClassSVM`` for ``svm-predict``.

    Number the features as the data files do: from 1, or from 0 if ``zero_based``. For a precomputed
    kernel the training rows are numbered from 1, unless they have other ``serial_numbers``.
    """
    kinds: Any = {kind: getattr(svmref, name, None) for kind, name in SVM_TYPES.items()}
    kind, kernel = name_of(fitted, kinds), fitted.kernel_
    coef, classes = dense(fitted.dual_coef_).T, getattr(fitted, "classes_", np.zeros(0))
    # A one-class estimator predicts from ``offset_``, which counts the boundary as inside.
    rho = fitted.offset_ if kind == "one_class" else -fitted.intercept_
    if kernel.is_precomputed:
        serial = fitted.support_ + 1 if serial_numbers is None else serial_numbers[fitted.support_]
        vectors = [{0: number} for number in serial]
    else:
        vectors = list(entries(fitted.support_vectors_, int(not zero_based)))
    lines = [f"svm_type {kind}", f"kernel_type {name_of(kernel, KERNEL_TYPES)}"]
    lines += [f"{name} {value:.17g}" for name, value in vars(kernel).items()]
    lines += [f"nr_class {len(classes) or 2}", f"total_sv {len(coef)}", f"rho {libsvm_line(rho)}"]
    body = list(map(libsvm_line, coef, vectors, strict=True))
    if len(classes):
        numbers = classes.dtype.kind in "biuf"
        if not numbers or (classes % 1).any() or np.abs(1.0 * classes).max() >= 2**31:
            raise InputError("A LIBSVM model holds only whole numbers below 2³¹ as labels.")
        counts = fitted.n_support_
        if len(classes) == 2:  # f > 0 means scikit-learn's second class, and LIBSVM's first
            classes, counts, body = classes[::-1], counts[::-1], body[::-1]
        lines += [f"label {libsvm_line(1.0 * classes)}", f"nr_sv {libsvm_line(counts)}"]
    write_atomically(path, "\n".join([*lines, "SV", *body, ""]))
