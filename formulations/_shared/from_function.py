"""The formulation behind ``@method``: it calls a user's function on the right feature vectors."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array, Matrix, stack_rows
from svmref._runtime.lazy import cp
from svmref.errors import InputError, SVMError
from svmref.formulations._shared.derived import Derived
from svmref.formulations._shared.feature_map import FeatureMap
from svmref.formulations.model import Model
from svmref.kernels import Kernel, as_kernel
from svmref.kernels.gram import Gram
from svmref.reduction.decision import Decision
from svmref.reduction.machines import decision_node
from svmref.reduction.probes import Layout, Stated, kernel_layout, unit_space
from svmref.reduction.program import NoStandardFormError
from svmref.reduction.space import Space
from svmref.reduction.stand_in import unit_rows


class Declaration(NamedTuple):
    """What :func:`method` was told."""

    function: Callable[..., Any]
    task: str
    defaults: dict[str, Any]  #: of the arguments after X and y that have one
    required: tuple[str, ...]  #: the other arguments after X and y
    per_row: tuple[str, ...]
    rows: tuple[str, ...]
    spaces: dict[str, str]
    several_kernels: bool


@dataclass(frozen=True)
class Kernels(Kernel):
    """The kernels of a method that takes several. As one kernel, it is their sum."""

    members: tuple[Kernel, ...]

    def evaluate(self, X: Matrix, Z: Matrix) -> Array:
        return np.asarray(sum(part.evaluate(X, Z) for part in self.members))


def _lengths(rows: FeatureMap) -> Array:
    """Return the length of each feature vector."""
    return np.asarray(np.sqrt(np.abs(rows.gram.diagonal)))


@dataclass(frozen=True, eq=False, repr=False)
class Method(Derived):
    """The base of the classes that :func:`method` makes."""

    declaration: ClassVar[Declaration]
    recipe: ClassVar[tuple[Any, ...]]  #: the decorator's options and the function, for pickling

    def __post_init__(self) -> None:
        given: Any = self.kernel
        if self.declaration.several_kernels and not isinstance(given, Kernels):
            parts = tuple(map(as_kernel, given if isinstance(given, list | tuple) else [given]))
            if not parts or any(part.is_precomputed for part in parts):
                raise InputError("kernel must be a list of kernels, none of them precomputed.")
            self._set(kernel=Kernels(parts))
        super().__post_init__()

    def _check(self) -> None:
        stated = self.declaration
        if stated.task != "one-class":
            y = vars(self)["y"]
            has_columns = stated.task == "regression" and np.ndim(y) == 2 and len(y) == self.n
            y = checks.matrix(y, "y") if has_columns else checks.vector(y, self.n, "y")
            if stated.task == "classification":
                checks.signs(y)
            self._set(y=checks.class_indices(y) if stated.task in ("multiclass", "ordinal") else y)
        for name, value in self._arguments().items():
            if isinstance(value, float) and np.isnan(value):
                raise InputError(f"{name} must be a number, not NaN.")
            if value is not None and name in (*stated.per_row, *stated.spaces):
                self._set(**{name: self.checked_rows(name, value, self.n)})
        for name in (name for name in stated.rows if getattr(self, name) is not None):
            self._set(**{name: checks.matrix(getattr(self, name), name)})
            if self.kernel.is_precomputed or getattr(self, name).shape[1] != self.X.shape[1]:
                raise InputError(
                    f"{name} must hold rows with the {self.X.shape[1]} features of X, and the "
                    "kernel cannot be precomputed."
                )
        for name in stated.spaces.values():
            self._set(**{name: as_kernel(getattr(self, name))})

    @classmethod
    def checked_rows(cls, name: str, value: Any, n: int) -> Matrix:
        """Return an argument that must have an entry for each of ``n`` rows."""
        value = checks.matrix(value, name) if name in cls.declaration.spaces else np.asarray(value)
        if value.shape[:1] != (n,):
            raise InputError(
                f"{name} needs an entry for each of {n} rows, not shape {value.shape}."
            )
        if (
            name in cls.declaration.per_row
            and value.dtype.kind == "f"
            and not np.isfinite(value).all()
        ):
            raise InputError(f"{name} contains NaN or infinity.")
        return value

    def _arguments(self) -> dict[str, Any]:
        names = (*self.declaration.required, *self.declaration.defaults)
        return {name: getattr(self, name) for name in names}

    def changed(self, **changes: Any) -> Self:
        if changes.keys() & set(self.declaration.rows) or not self.has_standard_form:
            return self._replace(**changes)
        return super().changed(**changes)

    @cached_property
    def _row_sets(self) -> dict[str, Matrix]:
        """The further rows that share the feature space of X."""
        sets = {name: getattr(self, name) for name in self.declaration.rows}
        return {name: rows for name, rows in sets.items() if rows is not None}

    @cached_property
    def _all_rows(self) -> Matrix:
        return stack_rows(self.X, *self._row_sets.values()) if self._row_sets else self.X

    @cached_property
    def gram(self) -> Gram:
        return self.make_gram(self.kernel, self._all_rows)

    @cached_property
    def phi(self) -> Matrix:
        return self.feature_maps[0].phi[: self.n]

    @cached_property
    def feature_maps(self) -> list[FeatureMap]:
        own = self.kernel.members if isinstance(self.kernel, Kernels) else [self.kernel]
        pairs = [(kernel, self._all_rows) for kernel in own]
        pairs += [(getattr(self, k), getattr(self, X)) for X, k in self.declaration.spaces.items()]
        return [self._feature_map(kernel, X) for kernel, X in pairs]

    def _feature_map(self, kernel: Kernel, X: Matrix) -> FeatureMap:
        def factor() -> Matrix:
            if rows.is_explicit:
                return X
            centred = not rows.gram.is_psd() and self.has_free_bias
            # The spare coordinate is for the part of a new row that no training row has.
            return np.pad(rows.gram.features(centred=centred), [(0, 0), (0, 1)])

        is_own = kernel is self.kernel and X is self._all_rows
        rows = FeatureMap(
            kernel, X, lambda: self.gram if is_own else self.make_gram(kernel, X), factor
        )
        return rows

    def _given(self, features: list[Matrix], rows: slice) -> Any:
        """Return some rows as the function takes them: a matrix, or one for each kernel."""
        own = features[: len(features) - len(self.declaration.spaces)]
        parts = [phi if rows == slice(0, phi.shape[0]) else phi[rows] for phi in own]
        return parts if self.declaration.several_kernels else parts[0]

    def _model(self, features: list[Matrix]) -> Model:
        """Call the function on the feature vectors of each space."""
        stated, arguments, start = self.declaration, self._arguments(), self.n
        for name, rows in self._row_sets.items():
            arguments[name] = self._given(features, slice(start, start := start + rows.shape[0]))
        arguments |= zip(stated.spaces, features[len(features) - len(stated.spaces) :], strict=True)
        if "sample_weight" in arguments and arguments["sample_weight"] is None:
            arguments["sample_weight"] = np.ones(self.n)
        labels = [] if stated.task == "one-class" else [vars(self)["y"]]
        result = stated.function(self._given(features, slice(0, self.n)), *labels, **arguments)
        is_pair = type(result) is tuple and len(result) == 2
        problem, f = result if is_pair else (result, getattr(result, "f", None))
        if not isinstance(problem, cp.Problem | Model) or not callable(f):
            raise InputError(
                f"{type(self).__name__} must return its cvxpy.Problem and its decision function, "
                f"as in `return problem, f`, not {type(result).__name__}."
            )
        if isinstance(problem, cp.Problem):
            named = {f"constraint_{j}": c for j, c in enumerate(problem.constraints, start=1)}
            problem = Model.of(problem.objective, named)
        model: Model = problem._replace(f=f, source=self, added=None, changes=frozenset())
        return model.minimised()

    def _stated(self, features: list[Matrix], model: Model | None = None) -> Stated:
        model = model or self._model(features)
        assert model.f is not None
        shown = decision_node(model.f, self._given(features, slice(0, min(self.n, 3))))
        own = {id(variable) for variable in model.variables.values()}
        if strangers := [v.name() for v in shown.variables() if id(v) not in own]:
            raise InputError(f"f uses the variable {strangers[0]}, which is not in the problem.")
        variables = sorted(model.variables.values(), key=lambda variable: variable.id)
        return Stated(model.parts() | {"The decision function f": shown}, variables)

    def _failure(self, error: Exception) -> str:
        """Name the line of the function that raised an error."""
        file = getattr(getattr(self.declaration.function, "__code__", None), "co_filename", None)
        lines = [
            f"`{at.line}`" if at.line else f"{at.lineno}"
            for at in traceback.extract_tb(error.__traceback__)
            if at.filename == file
        ]
        return f"The line {lines[-1]} of {type(self).__name__}" if lines else type(self).__name__

    @cached_property
    def _layout(self) -> Layout:
        """Which variables lie in a kernel's feature space. It refuses what has no meaning there."""
        maps = self.feature_maps
        lengths = [None if rows.is_explicit else _lengths(rows) for rows in maps]
        try:
            return kernel_layout(self._stated, [rows.X for rows in maps], lengths)
        except SVMError:
            raise
        except Exception as error:
            self._stated([rows.X for rows in maps])  # a fault that no kernel is to blame for
            raise InputError(
                f"{self._failure(error)} cannot work in feature space ({error}). With a kernel, X "
                "holds feature vectors, whose columns are not fixed, nor even their number."
            ) from error

    def require_kernel_form(self) -> None:
        if not all(rows.is_explicit for rows in self.feature_maps):
            _ = self._layout

    def primal(self) -> Model:
        self.require_kernel_form()
        model = self._model([rows.phi for rows in self.feature_maps])
        model.require_convex()
        return model

    def spaces_of(self, model: Model) -> list[Space]:
        parts, spaces = list(model.parts().values()), []
        variables = sorted(model.variables.values(), key=lambda variable: variable.id)
        for j, rows in enumerate(self.feature_maps):
            layout = [] if rows.is_explicit else self._layout
            vectors = [
                (v, at[1]) for v, at in zip(variables, layout, strict=False) if at and at[0] == j
            ]
            spaces.append(Space(parts, rows.phi, vectors))
        return spaces

    def decision_of(self, model: Model, spaces: list[Space]) -> Decision:
        assert model.f is not None
        own = spaces[: len(self.feature_maps) - len(self.declaration.spaces)]
        return Decision(model.f, model.variables, own, takes_list=self.declaration.several_kernels)

    def _statement(self) -> tuple[Model, Space]:
        rows, *others = self.feature_maps
        if others:
            raise NoStandardFormError.of(type(self).__name__, "has several feature spaces")
        if rows.is_explicit:
            model = self.primal()
            return model, self.spaces_of(model)[0]
        units, lengths = unit_rows(rows.X.shape[0]), _lengths(rows)
        try:
            model = self._model([units])
            space = unit_space(self._stated, self._stated([units], model), units, lengths)
        except SVMError:
            raise
        except Exception as error:
            cause = f"needs the feature vectors themselves ({error})"
            raise NoStandardFormError.of(self._failure(error), cause) from error
        model.require_convex()
        return model, space
