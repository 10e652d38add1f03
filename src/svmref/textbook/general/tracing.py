"""Running a primal on numbers, while noting where each of its constants came from.

CVXPY keeps only the value of a constant such as ``C / n * weights``. So the data go in as arrays
that log what NumPy makes of them, and the names under which the primal holds its arrays are noted.
On random data no two different formulas have the same value, so a value finds its entry in the log.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmref._runtime.lazy import cp


class Operation(NamedTuple):
    name: str
    args: tuple[Any, ...]
    options: dict[str, Any]


def is_numeric(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    return isinstance(value, int | float) or sparse.issparse(value)


def as_array(value: Any) -> Any:
    return np.asarray(value.toarray() if sparse.issparse(value) else value, float)


def fingerprint(value: Any) -> tuple[Any, ...]:
    """The same for equal arrays, whatever their type and their axes of length 1."""
    array = as_array(value).squeeze() + 0.0
    return array.shape, hash(array.tobytes())


@dataclass
class Run:
    """One run of a primal."""

    problem: Any = None  #: the formulation, if there is one
    model: Any = None
    arguments: dict[str, Any] = field(default_factory=dict)  #: unless they are the problem's
    locals: dict[str, list[Any]] = field(default_factory=dict)  #: each value that a name has had
    attributes: dict[str, Any] = field(default_factory=dict)  #: those of the problem that it read
    log: list[tuple[Any, Operation]] = field(default_factory=list)

    def __getitem__(self, name: str) -> Any:
        """Return an argument of the primal."""
        return self.arguments[name] if name in self.arguments else getattr(self.problem, name)

    def names(self) -> Iterator[tuple[str, Any, Callable[[Run], Any], bool]]:
        """Yield each name, its value, how to find it in another run, and whether it is local."""
        for name, values in self.locals.items():
            for at, value in enumerate(values):
                numbered = f"{name}{at + 1}" if len(values) > 1 else name
                yield numbered, value, lambda run, n=name, at=at: run.locals[n][at], True  # type: ignore[misc]
        for name, value in self.attributes.items():
            yield name, value, lambda run, n=name: getattr(run.problem, n), False  # type: ignore[misc]

    def traced(self, value: Any) -> Any:
        """Return numbers as an array that writes to this log. Anything else stays as it is."""
        if isinstance(value, tuple | list) and type(value) in (tuple, list):
            return type(value)(map(self.traced, value))
        if not isinstance(value, np.ndarray | np.floating | float) or not is_numeric(value):
            return value
        array = np.asarray(value).view(Traced)
        array.run = self
        return array

    @contextmanager
    def watching(self, function: Any) -> Iterator[None]:
        """Note the local variables of a function, as a debugger would."""

        def on_line(frame: Any, *_: Any) -> Any:
            for name, value in frame.f_locals.items():
                if is_numeric(value) or isinstance(value, list | cp.Variable):
                    values = self.locals.setdefault(name, [])
                    if not values or values[-1] is not value:
                        values.append(value)
            return on_line

        def on_call(frame: Any, *_: Any) -> Any:
            if frame.f_code is not function.__code__:
                return None
            self.locals.clear()  # only the last call builds the model
            return on_line(frame)

        before = sys.gettrace()
        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(before)


def _plain(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_plain, value))
    return value.view(np.ndarray) if isinstance(value, Traced) else value


def _copied(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_copied, value))
    return value.copy() if isinstance(value, np.ndarray) else value


class Traced(np.ndarray[Any, Any]):
    """An array that logs the operations on it. A scalar is one with no axes."""

    run: Run

    def __array_finalize__(self, source: Any) -> None:
        self.run = getattr(source, "run", None) or Run()

    def _logged(self, name: str, function: Any, args: Any, options: dict[str, Any]) -> Any:
        args, options = _plain(args), {key: _plain(value) for key, value in options.items()}
        operation = Operation(name, _copied(args), options)  # the call may overwrite them
        result = function(*args, **options)
        if is_numeric(result):
            self.run.log.append((_copied(result), operation))
        return self.run.traced(result)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        if any(isinstance(arg, cp.Expression) for arg in args):
            return ufunc(*_plain(args), **options)
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        return self._logged(name, getattr(ufunc, method), args, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return self._logged(function.__name__, function, args, options)

    def __getitem__(self, key: Any) -> Any:
        return self._logged("getitem", np.ndarray.__getitem__, (self, key), {})

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return self @ other
