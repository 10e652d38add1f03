"""A model as a formulation: a changed one, or that of a subclass that gives only ``primal()``."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from svmref._runtime.arrays import Array
from svmref.errors import InputError
from svmref.formulations._shared.derived import Derived
from svmref.formulations._shared.feature_map import FeatureMap
from svmref.formulations.base import Formulation
from svmref.formulations.enclosing_ball import EnclosingBall
from svmref.formulations.model import Model
from svmref.formulations.privileged import Privileged
from svmref.formulations.semi_supervised.laplacian import Laplacian
from svmref.machine import Machine
from svmref.qp import DualPoint
from svmref.reduction.bias import implied_function, in_doubt
from svmref.reduction.decision import Decision, Weights
from svmref.reduction.invariance import require_invariant
from svmref.reduction.program import NoStandardFormError
from svmref.reduction.space import Space
from svmref.reduction.tree import Values


def completed(problem: Any) -> Any:
    """Return a model, or a formulation with only a primal, as one that derives the rest."""
    if isinstance(problem, Model):
        return ModelProblem.of(problem)
    if isinstance(problem, Formulation) and not _has_own_standard_form(problem):
        return ModelProblem.of(problem.primal())
    return problem


def _has_own_standard_form(problem: Formulation) -> bool:
    """A subclass that overrides only ``primal`` inherits the standard form of another problem."""
    order = type(problem).__mro__
    primal, dual, form = (
        next(depth for depth, cls in enumerate(order) if name in vars(cls))
        for name in ("primal", "dual", "standard_form")
    )
    is_derived = Derived in order[primal].__bases__
    return is_derived or (order[form] is not Formulation and primal >= min(dual, form))


@dataclass(eq=False)
class _Columns(FeatureMap):
    """A twin SVM's features: the rows [x 1], or [K(x, X) 1]."""

    is_explicit = is_factor = False
    has_coordinates = True

    def machine(self, W: Array, coef: Array | None, *, expands: bool) -> Machine:
        d, (w, b) = self.X.shape[1], (W[:-1], W[-1])
        if self.gram.is_linear:
            return Machine(self.kernel, d, np.arange(0), None, w[:0], b, w, compiled=False)
        rows = np.arange(len(w))
        return Machine(
            self.kernel, d, rows, self.kernel.vectors(self.X, rows), w, b, compiled=False
        )


@dataclass(eq=False)
class _Joint(FeatureMap):
    """A Laplacian SVM's features: a factor for the labelled and the unlabelled rows together."""

    source: Laplacian

    is_explicit = is_factor = False

    def machine(self, W: Array, coef: Array | None, *, expands: bool) -> Machine:
        coef = np.linalg.lstsq(self.phi.T, W)[0]
        b = (self.phi @ W - self.gram.times(coef)).mean(axis=0)
        return replace(self.source.machine_of(coef, b), compiled=False)


@dataclass(frozen=True, eq=False, repr=False)
class ModelProblem(Derived):
    """A ``model`` on the rows of the formulation that it came from."""

    model: Model

    row_fields = ()

    @classmethod
    def of(cls, model: Model) -> ModelProblem:
        model, source = model.minimised(), model.source
        if source is None:
            return cls(np.zeros((1, 1)), model)
        return cls(source.X, model, kernel=source.kernel)

    def primal(self) -> Model:
        return self.model

    @property
    def C(self) -> Any:
        """The source's, for as long as the model is its own."""
        if self.model.added is not None:
            raise AttributeError("A changed model has no C.")
        return self.model.source.C

    def changed(self, **changes: Any) -> Self:
        if self.model.added is not None or self.model.source is None:
            raise InputError("Change the formulation's arguments first, and then its model.")
        other = self._replace(model=self.model.source.changed(**changes).primal().minimised())
        return other.with_gram(self.gram)

    @cached_property
    def feature_maps(self) -> list[FeatureMap]:
        source = self.model.source
        if source is None:
            return []
        if isinstance(source, Derived):
            return source.feature_maps
        rows = self.kernel, self.X
        if isinstance(source, Laplacian):
            return [_Joint(*rows, lambda: source.joint_centred, lambda: source.phi, source)]
        kind = FeatureMap if source.uses_kernel_trick else _Columns
        maps = [kind(*rows, lambda: self.gram, lambda: source.features)]
        if isinstance(source, Privileged):
            star = source.kernel_star, source.X_star
            maps.append(FeatureMap(*star, lambda: self.make_gram(*star), lambda: source.phi_star))
        return maps

    @cached_property
    def gram(self) -> Any:
        source = self.model.source
        return self.make_gram(
            self.kernel, source.feature_maps[0].X if isinstance(source, Derived) else self.X
        )

    @cached_property
    def _spaces(self) -> list[Space]:
        """The model's spaces, once it is known to be convex and to have a meaning in them."""
        model, source = self.model, self.model.source
        model.require_convex()
        if source is None:
            return []
        parts, vectors = model.parts(), [[] for _ in self.feature_maps]  # type: ignore[var-annotated]
        if isinstance(source, Derived):  # its own function has shown which they are
            own = source.spaces_of(source.primal())
            vectors = [
                [
                    (model.variables[v.name()], axis)
                    for v, axis in s.vectors
                    if v.name() in model.variables
                ]
                for s in own
            ]
        spaces = [
            Space(parts.values(), rows.phi, v)
            for rows, v in zip(self.feature_maps, vectors, strict=True)
        ]
        untried = model.parts(changed=_has_own_standard_form(source))
        for rows, space in zip(self.feature_maps, spaces, strict=True):
            if not rows.has_coordinates:
                require_invariant(untried, space)
        return spaces

    def spaces_of(self, model: Model) -> list[Space]:
        return self._spaces

    def _statement(self) -> tuple[Model, Space]:
        if not self._spaces:
            raise NoStandardFormError.of("The model", "did not come from a formulation")
        return self.model, self._spaces[0]

    def decision_of(self, model: Model, spaces: list[Space]) -> Decision | str:
        if not spaces:
            return "Only a model that came from a formulation can predict."
        source = model.source
        if model.f is not None and isinstance(source, Derived):
            return source.decision_of(model, spaces)
        f = model.f
        if f is None:
            if len(spaces[0].vectors) > (1 if source.uses_kernel_trick else 2):
                return str(in_doubt("it has several weight vectors"))
            try:
                f = implied_function(model.parts().values(), spaces[0])
            except InputError as error:
                return str(error)
        return Decision(f, model.variables, spaces[:1], takes_list=False)

    def machine_of(
        self, decision: Decision | str, values: Values, weights: list[Weights]
    ) -> Machine:
        machine, source = super().machine_of(decision, values, weights), self.model.source
        if not isinstance(source, EnclosingBall) or self.model.f or type(machine) is not Machine:
            return machine
        # ‖φ − c‖² ≤ R² reads c·φ + (R² − ‖c‖²)/2 ≥ ‖φ‖²/2.
        coef, c = np.zeros((self.n, 1)), weights[0].space.stacked(values)
        coef[machine.support] = machine.coef
        centre = DualPoint(source.qp, coef[:, 0], coef, weights[0].scores, machine.w, None)
        return source.machine_at(centre, 2 * machine.b + np.vdot(c, c))

    def __repr__(self) -> str:
        source, changed = self.model.source, self.model.added is not None
        return "A model" if source is None else repr(source) + ", changed" * changed
