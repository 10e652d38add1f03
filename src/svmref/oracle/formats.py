"""Our JSON files: a problem, an answer, and the manifest of the exported suite."""

import json
from collections.abc import Callable, Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array, Matrix
from svmref.errors import InputError
from svmref.formulations import Formulation
from svmref.formulations._shared.all_in_one import AllInOne
from svmref.formulations._shared.regression import Regression
from svmref.io import file_error, write_atomically
from svmref.io.text import FilePath
from svmref.kernels import Kernel
from svmref.oracle.answer import STATUSES, Answer
from svmref.oracle.corpus import Case, case_of
from svmref.oracle.libsvm_machines import training_rows
from svmref.oracle.model_text import entries, libsvm_line
from svmref.oracle.names import KERNELS, METHODS, name_of
from svmref.solvers import Solution

VERSION = 1
KEYS = {
    "problem": {"method", "parameters", "kernel", "rows", "features"},
    "answer": {*Answer._fields, "problem", "classes", "objective", "relative_gap"},
}


def to_json(kind: str, content: dict[str, Any]) -> str:
    """Return a versioned document. Python writes the shortest digits that keep every bit."""
    document = {"format": f"svmref-{kind}", "version": VERSION} | content
    return json.dumps(document, indent=1, allow_nan=False, default=lambda x: x.tolist()) + "\n"


def from_json(path: FilePath, text: str, kind: str) -> dict[str, Any]:
    """Return a document's content. A writer may leave out ``format`` and ``version``."""
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise file_error(path, f"this is not valid JSON: {error.msg}.", error.lineno) from None
    except ValueError, RecursionError:
        raise file_error(path, "a number is too long, or lists are nested too deeply.") from None
    if not isinstance(content, dict) or content.pop("format", f"svmref-{kind}") != f"svmref-{kind}":
        raise file_error(path, f"expected a JSON object in the format 'svmref-{kind}'.")
    if (version := content.pop("version", VERSION)) != VERSION:
        raise file_error(path, f"this is version {version!r}, and svmref reads version {VERSION}.")
    if unknown := content.keys() - KEYS[kind]:
        known = ", ".join(sorted(KEYS[kind]))
        raise file_error(path, f"the key {min(unknown)[:40]!r} is not one of {known}.")
    return content


def parameter_names(method: Any) -> list[str]:
    """Return a formulation's arguments, apart from the data and the kernel."""
    return [item.name for item in fields(method) if item.name not in ("X", "y", "kernel")]


def describe_kernel(kernel: Kernel) -> dict[str, Any]:
    """Return a kernel's name and parameters."""
    return {"name": name_of(kernel, KERNELS), **vars(kernel)}


def describe(problem: Formulation) -> dict[str, Any]:
    """Return everything about a problem but its data."""
    values = {name: getattr(problem, name) for name in parameter_names(problem)}
    return {
        "method": name_of(problem, METHODS),
        "parameters": {k: "inf" if np.array_equal(v, np.inf) else v for k, v in values.items()},
        "kernel": describe_kernel(problem.kernel),
        "rows": problem.n,
        "features": problem.X.shape[1],
    }


def targets(method: Any, y: Array) -> tuple[list[Array], Array | None]:
    """Return the method's argument ``y``, if it has one, and the classes behind it, sorted."""
    if "y" not in method.row_fields:
        return [], None
    if issubclass(method, Regression):
        return [y], None
    classes, y = np.unique(y, return_inverse=True)
    if issubclass(method, AllInOne):
        return [y], classes
    if len(classes) != 2:
        raise InputError(
            f"This method takes two classes, and the data have {len(classes)}. For more, use "
            "weston-watkins or crammer-singer, or write a one-vs-one model in LIBSVM's format."
        )
    return [2 * y - 1], classes


def _arguments(given: Any, names: Iterable[str], owner: str) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InputError(f"The parameters of {owner} must be a JSON object.")
    if unknown := given.keys() - set(names):
        takes = ", ".join(names) or "none"
        raise InputError(f"{owner} has no parameter {min(unknown)[:40]!r}. It takes: {takes}.")
    return {name: np.inf if value == "inf" else value for name, value in given.items()}


def kernel_in(described: dict[str, Any]) -> Kernel:
    """Return a described problem's kernel."""
    if not isinstance(described.get("kernel", {}), dict):
        raise InputError("The kernel must be a JSON object.")
    given = dict(described.get("kernel", {}))
    name = checks.choice(given.pop("name", "linear"), "kernel", KERNELS)
    kernel: Kernel = KERNELS[name](**_arguments(given, vars(KERNELS[name]()), f"The {name} kernel"))
    return kernel


def arguments_in(described: dict[str, Any]) -> dict[str, Any]:
    """Return a described problem's parameters."""
    name = checks.choice(described.get("method"), "method", METHODS)
    return _arguments(described.get("parameters", {}), parameter_names(METHODS[name]), name)


def rebuild(described: Any, X: Matrix, y: Array) -> Formulation:
    """The inverse of :func:`describe`, on data with any labels."""
    if not isinstance(described, dict):
        raise InputError("The problem must be a JSON object.")
    arguments, kernel = arguments_in(described), kernel_in(described)
    method, X = METHODS[described["method"]], training_rows(X, kernel)[0]
    shape = described.get("rows", X.shape[0]), described.get("features", X.shape[1])
    if shape != X.shape:
        raise InputError(f"The problem has the shape {shape}, and the data have {X.shape}.")
    problem: Formulation = method(X, *targets(method, y)[0], kernel=kernel, **arguments)
    return problem


def answer_in(content: dict[str, Any]) -> Answer:
    """Return the answer in a document."""

    def numeric(value: Any) -> bool:
        return all(map(numeric, value)) if type(value) is list else type(value) in (int, float)

    answer = Answer.of(content)
    checks.choice(answer.status, "status", STATUSES)
    for name in ("alpha", "b", "w"):
        if content.get(name) is not None and not numeric(content[name]):
            raise InputError(f"{name} must hold only numbers.")
    return answer


def answer_text(solution: Solution, classes: Array | None = None) -> str:
    """Return the answer file of a solution."""
    content = {
        "status": "solved",
        "problem": describe(solution.problem),
        "classes": classes,
        "objective": solution.objective,
        "relative_gap": solution.certificate.relative_gap,
    }
    return to_json("answer", content | Answer.of(solution)._asdict())


def data_text(problem: Formulation) -> str:
    """Return the rows as LIBSVM text. Each ends with the last feature, so the width is kept."""
    last, y = problem.X.shape[1], getattr(problem, "y", np.ones(problem.n))
    lines = []
    for i, row in enumerate(entries(problem.X)):
        number = {0: i + 1.0} if problem.kernel.is_precomputed else {}
        lines.append(libsvm_line(y[i], number | row | {last: row.get(last, 0)}) + "\n")
    return "".join(lines)


def write_problem(
    problem: Formulation,
    folder: Path,
    name: str,
    write: Callable[[Path, str], object] = write_atomically,
) -> tuple[Path, Path]:
    """Write a problem's data file and its problem file, and return their paths."""
    data, described = folder / f"{name}.libsvm", folder / f"{name}.json"
    write(data, data_text(problem))
    write(described, to_json("problem", describe(problem)))
    return data, described


def export(folder: FilePath, chosen: Iterable[Case | Formulation]) -> Path:
    """Write some cases or problems and then their manifest, and return its path."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    listed = []
    for number, item in enumerate(chosen, 1):
        case = item if isinstance(item, Case) else replace(case_of(item), name=f"problem-{number}")
        data, problem = write_problem(case.problem, folder, case.name)
        optimum = case.optimum
        listed.append(
            {
                "name": case.name,
                "tags": sorted(case.tags),
                "data": data.name,
                "problem": problem.name,
                "objective": None if optimum is None else case.objective,
            }
        )
    write_atomically(folder / "manifest.json", to_json("manifest", {"cases": listed}))
    return folder / "manifest.json"
