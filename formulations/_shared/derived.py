"""A formulation that states only its primal. All else is derived by :mod:`svmref.reduction`."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from svmref import checks, limits
from svmref._runtime.arrays import EPS, Array
from svmref.errors import InputError, TooLargeError
from svmref.formulations._shared.feature_map import FeatureMap
from svmref.formulations._shared.solvable import per_length
from svmref.formulations.base import Bias, Formulation
from svmref.formulations.model import Model, constraint_label
from svmref.kernels import Linear
from svmref.machine import Machine
from svmref.qp import DualPoint, StandardQP
from svmref.reduction.decision import Decision, Weights
from svmref.reduction.duals import conic_dual, quadratic_dual
from svmref.reduction.feasibility import require_feasible
from svmref.reduction.machines import Unknown
from svmref.reduction.program import NoStandardFormError
from svmref.reduction.reduced import Primal, Reduced
from svmref.reduction.slacks import unbounded
from svmref.reduction.space import Space
from svmref.reduction.stand_in import UnitSpace
from svmref.reduction.tree import Values


class Reading(NamedTuple):
    """A model, with its reduction and its decision function."""

    model: Model
    reduced: Reduced
    decision: Decision | str  #: or why it has none


class NamedParts(NamedTuple):
    """An answer by the names of a model's parts."""

    variables: dict[str, Any]
    multipliers: dict[str, Any]
    coefficients: Array
    violation: float = 0.0  #: the worst of a constraint, in margins


@dataclass(frozen=True, eq=False, repr=False)
class Derived(Formulation):
    """``alpha`` holds the variables of the derived standard QP, and ``b`` is f at the origin."""

    has_sparse_dual = False

    @property
    @abstractmethod
    def feature_maps(self) -> list[FeatureMap]:
        """The feature spaces that the model uses. The decision function takes the first."""

    @abstractmethod
    def spaces_of(self, model: Model) -> list[Space]:
        """Return where ``primal()`` meets each of the feature maps."""

    @abstractmethod
    def decision_of(self, model: Model, spaces: list[Space]) -> Decision | str:
        """Return a model's decision function, or why it has none."""

    @abstractmethod
    def _statement(self) -> tuple[Model, Space]:
        """Return the convex model that is to be reduced, with its first space."""

    def machine_of(
        self, decision: Decision | str, values: Values, weights: list[Weights]
    ) -> Machine:
        """Return the decision function at some values of a model's variables."""
        if isinstance(decision, Decision):
            return decision.machine(values, weights[: len(decision.spaces)])
        empty = np.zeros(0, np.intp), None, np.zeros((0, 1)), np.zeros(1)
        return Unknown(self.kernel, self.X.shape[1], *empty, reason=decision)

    def require_room(self) -> None:
        """Refuse, before any kernel matrix is made, a model that no general solver would finish."""
        sizes = [m.X.size if m.is_explicit else m.X.shape[0] ** 2 for m in self.feature_maps]
        what, way_out = f"The exact path on {self.n:,} rows", "Use fewer rows."
        if sum(sizes) > limits.EXACT_ENTRIES:
            raise TooLargeError(
                f"{what} needs a model with {sum(sizes):.2g} coefficients, and its limit is "
                f"{limits.EXACT_ENTRIES:.2g}. {way_out}"
            )
        checks.require_memory(160.0 * sum(sizes), what, way_out)

    @cached_property
    def _attempted(self) -> Reading | NoStandardFormError:
        try:
            model, space = self._statement()
            decision = self.decision_of(model, [space])
            f = None if isinstance(decision, str) else decision
            return Reading(model, Reduced(model.parts(), space, f), decision)
        except NoStandardFormError as error:
            return error

    @property
    def _reading(self) -> Reading:
        if isinstance(self._attempted, NoStandardFormError):
            self.require_kernel_form()  # that would be the deeper cause
            raise self._attempted
        return self._attempted

    @property
    def _reduced(self) -> Reduced:
        return self._reading.reduced

    def require_kernel_form(self) -> None:
        """Refuse a model that has no meaning under its kernel."""

    @property
    def has_standard_form(self) -> bool:
        return isinstance(self._attempted, Reading)

    @property
    def has_free_bias(self) -> bool:
        return self.has_standard_form and self._reduced.reduction.bias_directions is not None

    @property
    def sense(self) -> float:
        """−1 if the model was stated as a maximum. All here is then about its negative."""
        return self._reading.model.sense

    @property
    def curvature(self) -> float:
        return float(np.linalg.eigvalsh(self._reduced.program.M)[0])

    @property
    def qp_rows(self) -> Array | None:
        return None if self._reduced.reduction.coordinates.size else super().qp_rows

    def centred(self) -> tuple[Self, None]:
        """The standard form centres its own rows, and its answers are mapped back."""
        return self, None

    def standard_form(self) -> StandardQP:
        reduced, rows = self._reduced, self.feature_maps[0]
        on_scores = isinstance(reduced.space, UnitSpace) or (
            rows.is_factor and not len(reduced.reduction.coordinates)
        )
        gram = self.gram if on_scores else self.make_gram(Linear(), reduced.explicit_rows())
        return reduced.reduction.standard_form(gram)

    def require_optimum(self) -> None:
        """Refuse a model with a standard form if it is unbounded, or shown to be infeasible."""
        qp = self.qp
        try:
            qp.feasible()
        except InputError:
            raise unbounded() from None
        require_feasible(self._reduced.reduction, qp.gram)

    def dual(self) -> Model:
        if not self.has_standard_form:
            return Model.of(*conic_dual(self.primal().problem))
        reduced, qp = self._reduced, self.qp
        phi = qp.gram.features(centred=self.has_free_bias)
        return Model.of(*quadratic_dual(qp, reduced.reduction, phi))

    def pack(self, alpha: Any) -> Array:
        return checks.vector(alpha, self.qp.size, "alpha")

    def read(self, model: Model) -> Any:
        if model.variables.keys() != {"alpha"}:
            raise InputError("alpha is read from the derived dual. A primal names its multipliers.")
        return model.variables["alpha"].value

    def dual_value(self, point: DualPoint) -> float:
        return self._reduced.reduction.dual_value(point)

    def bias_at(self, point: DualPoint) -> Bias:
        return Bias(*self._reduced.bias(point))

    def candidate_at(self, point: DualPoint, b: Array) -> Any:
        return self._reduced.candidate(point, b)

    def candidate_of(self, w: Array, b: Array, near: DualPoint | None = None) -> Any:
        """The scalars that are not in the bias, such as a tube's width, are those of ``near``."""
        found = self._reduced.candidate(near, b, w)
        own = self._machine(found._replace(b=found.anchor), None, expands=False).w
        if own is None or own.shape != w.shape or not np.allclose(own, w):
            raise InputError("This model's f is not X @ w + b, so w is no answer. Give only alpha.")
        return found

    def primal_value(self, candidate: Any) -> Any:
        if not isinstance(candidate, Primal):
            raise InputError("A derived formulation evaluates its objective in float64 only.")
        return self._reduced.primal_value(candidate, self.qp.unit)

    def rounding_at(self, point: DualPoint) -> float:
        if self._reduced.centre is None or point.w is None:
            return point.rounding
        return point.rounding + EPS * float((np.abs(self._reduced.centre) @ np.abs(point.w)).max())

    def margin_at(self, point: DualPoint) -> float | None:
        """1/‖w‖, if each term on a row of the data asks it for a margin of 1."""
        reduction = self._reduced.reduction
        B = reduction.rows
        on_data = np.flatnonzero(np.diff(B.indptr) == 1)
        on_data = on_data[B.indices[B.indptr[on_data]] < self.n]
        is_binary = reduction.outputs == 1 and len(on_data) and (reduction.p[on_data] == -1).all()
        return per_length(1, point) if is_binary else None

    def support_at(self, point: DualPoint) -> Array:
        return np.flatnonzero(point.coef[: self.n].any(axis=1))

    def _machine(self, found: Primal, coef: Array | None, *, expands: bool) -> Machine:
        (_, reduced, decision), rows = self._reading, self.feature_maps[0]
        _, values = reduced.completed(found) or reduced.completed(found._replace(b=found.anchor))  # type: ignore[misc]
        own = rows.machine(found.W, coef, expands=expands)
        return self.machine_of(
            decision, values, [Weights(reduced.space, own, found.scores, rows.is_explicit)]
        )

    def machine_at(self, point: DualPoint, b: Array) -> Machine:
        coef = self._reduced.coefficients(point)
        return self._machine(self._reduced.candidate(point, b), coef, expands=point.w is None)

    def named_parts(self, point: DualPoint) -> NamedParts:
        """Return the answer at a dual point. Under a kernel a method's w has no coordinates."""
        model, reduced, _ = self._reading
        found = reduced.candidate(point, np.zeros(0))
        x, values = reduced.completed(found._replace(b=found.anchor))  # type: ignore[misc]
        hidden = reduced.space.holds if isinstance(reduced.space, UnitSpace) else lambda _: False
        by_label = reduced.multipliers(point, x) if model.constraints else {}
        return NamedParts(
            {name: values[id(v)] for name, v in model.variables.items() if not hidden(v)},
            {name: by_label[constraint_label(name)] for name in model.constraints},
            reduced.coefficients(point) @ reduced.program.M,
            reduced.violations(values, None)[0] / self.qp.unit,
        )

    def variables_at(self, point: DualPoint, b: Array) -> dict[str, Any]:
        """Only the dual's: the primal is what the certificate itself evaluates."""
        return {} if "alpha" in self._reading.model.variables else {"alpha": point.a}
