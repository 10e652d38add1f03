"""Solving a changed model. No formulation's certificate fits it, so its KKT conditions decide."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from svmref import checks
from svmref.arrays import Array, read_only
from svmref.errors import InputError, NotCertifiedError
from svmref.formulations import EnclosingBall, Laplacian, Model
from svmref.formulations.two_planes import TwoPlanes
from svmref.lazy import cached_property
from svmref.machine import Machine
from svmref.qp import Point
from svmref.solvers import solve
from svmref.textbook.conic import ConicForm, Residuals
from svmref.textbook.program import require_convex


def planes(variables: dict[str, Any], gram: Array | None = None) -> tuple[Any, Any]:
    """Return w and b as a formulation's solution does, with a row for each of several outputs.

    If vectors are given by their weights on the rows, their inner products need the ``gram``.
    """
    match variables:
        case {"w": w, "b": b}:
            return w, b
        case {"w": w, "rho": rho}:
            return w, -rho
        case {"w": w}:
            return w, 0 * w.sum(axis=-1)
        case {"c": c, "t": t}:
            return c, t + c @ (c if gram is None else gram @ c)
        case {"u1": u1, "u2": u2}:
            return np.array([u1[:-1], u2[:-1]]), np.array([u1[-1], u2[-1]])
    raise AttributeError(f"The model has no w: its variables are {', '.join(variables)}.")


@dataclass(frozen=True, eq=False, repr=False)
class ModelSolution:
    """The optimum of a model, by the names of its parts."""

    model: Model
    objective: float
    variables: dict[str, Any]
    multipliers: dict[str, Any]  #: with CVXPY's signs: non-negative for an inequality
    kkt: Residuals

    @property
    def w(self) -> Array:
        """The weights, for the linear kernel."""
        if self.model.source is not None and not self.model.source.gram.is_linear:
            raise AttributeError("w exists only for the linear kernel; use decision_function.")
        return np.asarray(planes(self.variables)[0])

    @property
    def b(self) -> Any:
        """One optimal bias."""
        return planes(self.variables)[1]

    @cached_property
    def machine(self) -> Machine:
        """The function w·φ(x) + b."""
        source, (w, b) = self.model.source, planes(self.variables)
        if source is None:
            raise InputError("Only a model that came from a formulation can predict.")
        w, b = np.atleast_2d(w).T, np.atleast_1d(b)
        gram = source.joint_centred if isinstance(source, Laplacian) else source.gram
        coef = np.zeros((source.n, len(b))) if source.gram.is_linear else w
        if not source.gram.is_linear and not isinstance(source, TwoPlanes):
            coef = np.linalg.lstsq(source.phi.T, w)[0]
            # The factor may be that of the centred matrix, whose origin is elsewhere.
            b = b + (source.phi @ w - gram.times(coef)).mean(axis=0)
        if isinstance(source, Laplacian):
            return source.machine_of(coef, b)
        explicit = w if gram.is_linear else None
        if isinstance(source, EnclosingBall):
            centre = Point(source.qp, coef[:, 0], coef, gram.times(coef), explicit, None)
            return source.machine_at(centre, b)
        rows = np.arange(source.n)
        return Machine(source.kernel, source.X.shape[1], rows, source.X, coef, b, explicit)

    def decision_function(self, X: Any) -> Array:
        """Return w·φ(x) + b at each row: shape (rows,), or (rows, outputs)."""
        values = self.machine(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def __repr__(self) -> str:
        return (
            f"ModelSolution\n  objective    {self.objective:.12g}\n"
            f"  KKT residual {max(self.kkt):.1e}\n  variables    {', '.join(self.variables)}\n"
            f"  multipliers  {', '.join(self.multipliers)}"
        )


def propose(model: Model) -> tuple[Model, Residuals | str]:
    """Solve a copy. Return it with its KKT residuals, or with Clarabel's reason for having none."""
    model = model.with_constraints()
    data, chain, inverse = model.problem.get_problem_data("CLARABEL", solver_opts={})
    form = ConicForm(data)
    options = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-13)
    raw = chain.solve_via_data(model.problem, data, solver_opts=options)
    x, z = np.array(raw.x), np.array(raw.z)
    if "Infeasible" in str(raw.status) or not np.isfinite([*x, *z]).all():
        return model, str(raw.status)
    points = [(x, z)]
    while len(points) < 6 and max(form.residuals(*points[-1])) > 1e-14:
        points.append(form.polished(*points[-1]))
    x, z = min(points, key=lambda point: max(form.residuals(*point)))
    answer = {"status": "Solved", "x": x, "z": z, "obj_val": raw.obj_val, "s": raw.s}
    effort = {"solve_time": raw.solve_time, "iterations": raw.iterations}
    model.problem.unpack_results(SimpleNamespace(**answer, **effort), chain, inverse)
    return model, form.residuals(x, z)


@solve.register  # type: ignore[arg-type]
def _solve_model(model: Model, solver: str = "exact", *, tol: float = 1e-7) -> ModelSolution:
    if solver in ("fast", "smo"):
        raise InputError(
            "SMO solves a formulation's stock dual, which a changed model does not have. "
            "Use solve(model), or pass the formulation itself."
        )
    checks.choice(solver, "solver", ("exact", "clarabel"))
    checks.positive(tol, "tol")
    require_convex(model)
    solved, kkt = propose(model)
    if isinstance(kkt, str):
        cause = "unbounded" if "DualInfeasible" in kkt else "infeasible"
        raise NotCertifiedError(f"Found no optimum: the model looks {cause} (Clarabel: {kkt}).")
    if not max(kkt) <= tol:
        raise NotCertifiedError(
            f"Could not meet the KKT conditions to {tol:g}: {kkt}. Centre and scale the features, "
            "or raise tol."
        )

    def frozen(value: Any) -> Any:
        return value if isinstance(value, list) else read_only(np.asarray(value)[()])

    variables = {name: frozen(v.value) for name, v in solved.variables.items()}
    multipliers = {name: frozen(c.dual_value) for name, c in solved.constraints.items()}
    return ModelSolution(model, float(solved.problem.objective.value), variables, multipliers, kkt)
