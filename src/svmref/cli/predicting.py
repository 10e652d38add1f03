"""What ``svmref predict`` does: open a model of either format, line the data up, and score."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmref._runtime.arrays import Array, dense
from svmref.cli.output import note
from svmref.io import Dataset, file_error, open_text
from svmref.io.cells import is_missing, is_number, value_of
from svmref.io.columns import Columns


class Predictor(NamedTuple):
    """A model, with how to read data for it."""

    predict: Callable[[Path, Dataset], Array]
    reading: dict[str, Any]  #: arguments of ``read_dataset``
    task: str | None  #: "classifier" or "regressor"; a one-class model has no score


def open_model(path: Path) -> Predictor:
    """Open a model that svmref or LIBSVM wrote."""
    with open_text(path) as file:
        is_libsvm = file.read(8) == "svm_type"
    return _libsvm_model(path) if is_libsvm else _own_model(path)


def _libsvm_model(path: Path) -> Predictor:
    from svmref.oracle import read_libsvm_model

    model = read_libsvm_model(path)
    task = "classifier" if model.classes is not None else "regressor"
    indices = {index for vector in model.vectors for index in vector}
    first = int(0 not in indices)
    width = max(indices, default=1) - first + 1
    reading = {} if model.kernel.is_precomputed else {"like": _label_last(width, [])}

    def predict(source: Path, data: Dataset) -> Array:
        is_lined_up = data.columns is not None and "like" in reading
        if is_lined_up and data.X.shape[1] < width:
            raise file_error(source, f"it has {data.X.shape[1]} features, and the model {width}.")
        zero_based = not (first if is_lined_up else data.first_index)
        labels = np.asarray(model.predict(data.X, zero_based=zero_based))
        return labels if model.svm_type.endswith("svr") else labels.astype(int)

    return Predictor(predict, reading, None if model.svm_type == "one_class" else task)


def _label_last(width: int, names: list[str]) -> Columns:
    """The columns of a model that knows at most its features' names."""
    return Columns(width + 1, [*names, ""] if names else None, list(range(width)), width)


def _own_model(path: Path) -> Predictor:
    from svmref.estimators.storage import load_with_notes

    model, notes = load_with_notes(path)
    notes, width = notes or {}, model.n_features_in_
    names = [*getattr(model, "feature_names_in_", ())]
    try:
        like = Columns.restored(notes["columns"], width) if notes.get("columns") else None
    except TypeError, ValueError:
        raise file_error(path, "the model's record of its columns is damaged.") from None
    like = like or _label_last(width, names)
    first_index = notes.get("first_index")
    reading = {"like": like, "zero_based": None if first_index is None else not first_index}
    kind = model.__sklearn_tags__().estimator_type
    task = kind if kind in ("classifier", "regressor") else None
    return Predictor(partial(_predict, model, bool(notes.get("columns"))), reading, task)


def _predict(model: Any, from_table: bool, path: Path, data: Dataset) -> Array:
    X, width = data.X, model.n_features_in_
    if sparse.issparse(X):  # LIBSVM text omits zeros, so its width says little
        if X.shape[1] > width and X[:, width:].count_nonzero():
            note(f"Features after the first {width:,} are left out: the training data had none.")
        X.resize(X.shape[0], width)
        first = model[0] if hasattr(model, "steps") else None
        X = dense(X) if from_table or getattr(first, "with_mean", hasattr(first, "min_")) else X
    if X.shape[1] != width:
        raise file_error(path, f"it has {X.shape[1]} features, and the model has {width}.")
    with warnings.catch_warnings():  # the columns have been matched by name already
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return np.asarray(model.predict(X))


def score(task: str, predicted: Array, true: Array) -> str:
    """Describe how near the predictions are to the file's own labels, on the rows that have one."""
    is_text = predicted.dtype.kind not in "iuf"
    if true.dtype.kind == "U":
        classes = set(predicted.astype(str)) if is_text else ()  # one may be called NA
        known = np.array([word in classes or not is_missing(word) for word in true.tolist()])
        predicted, true = predicted[known], true[known]
        if not is_text and all(map(is_number, true.tolist())):
            true = np.array([value_of(word) for word in true.tolist()])
    if not len(true) or (task == "regressor" and true.dtype.kind == "U"):
        return "No score: the file has no labels of the model's kind."
    if task == "regressor":
        error, spread = np.mean((predicted - true) ** 2), true.var()
        explained = f", R2 {1 - error / spread:.4f}" if spread else ""
        return f"Root mean squared error {error**0.5:.6g}{explained} ({len(true):,} rows)."
    if is_text or true.dtype.kind == "U":
        predicted, true = predicted.astype(str), true.astype(str)
    right = np.count_nonzero(predicted == true)
    return f"Accuracy {right / len(true):.4f} ({right:,} of {len(true):,})."
