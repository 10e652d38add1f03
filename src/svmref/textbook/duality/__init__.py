"""Testing a primal and a dual, as typed from a paper, against each other."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.lazy import cp
from svmref.errors import InputError
from svmref.textbook.duality.builders import WEIGHT_NAMES, Builder, ranges_for, takes_vector
from svmref.textbook.duality.faults import Diagnosis
from svmref.textbook.duality.instances import POSITIVE, TASKS, Instance, Sampler, own_data, shown
from svmref.textbook.duality.trials import Pair, Trial, not_convex

__all__ = ["DualityCheck", "check_duality"]


@dataclass(frozen=True, repr=False)
class DualityCheck:
    """The result of :func:`check_duality`. It is true if every instance agreed."""

    compared: int  #: the instances on which both had a finite optimum, and agreed
    counterexample: Instance | None = None  #: the arguments of the smallest one that did not
    primal: float = np.nan  #: its primal optimum
    dual: float = np.nan  #: its dual optimum, as a maximum
    primal_point: Instance | None = None  #: its optimal variables, by name
    dual_point: Instance | None = None
    hint: str = ""  #: what kind of slip gives such a counter-example
    fault: str = ""  #: the part that is wrong, if it was found
    drew: str = ""  #: what the instances were
    negated: bool = False  #: whether the dual minimises, so that its sign was changed
    recovered: tuple[str, ...] = ()  #: what was recovered from the dual's answer, and checked

    def __bool__(self) -> bool:
        return self.counterexample is None

    def __repr__(self) -> str:
        def listed(values: Instance | None) -> str:
            return ", ".join(f"{name} = {shown(value)}" for name, value in (values or {}).items())

        if self:
            lines = [f"The primal and the dual agree on {self.compared} random instances."]
            if self.recovered:
                lines.append(f"What the dual gives for {' and '.join(self.recovered)} is optimal.")
        else:
            lines = [
                f"The primal and the dual disagree at {listed(self.counterexample)}",
                f"  primal {self.primal:<10.6g} {listed(self.primal_point)}",
                f"  dual   {self.dual:<10.6g} {listed(self.dual_point)}",
                *filter(None, dict.fromkeys([self.hint, self.fault])),
            ]
        if self.negated:
            lines.append("The dual is typed as a minimum, so the sign of its value was changed.")
        lines.append(f"Drew {self.drew}.")
        return "\n".join(
            textwrap.fill(line.rstrip(), 100, subsequent_indent="  ") for line in lines
        )


def check_duality(
    build_primal: Callable[..., Any],
    build_dual: Callable[..., Any],
    *,
    task: str | None = None,
    classes: int | None = None,
    ranges: Mapping[str, Any] | None = None,
    per_row: Sequence[str] | None = None,
    rows: Sequence[str] = (),
    kernels: Sequence[Any] | None = None,
    data: Any = None,
    recover: Callable[..., Any] | None = None,
    trials: int = 40,
    tol: float = 1e-6,
    seed: int = 0,
) -> DualityCheck:
    """Compare the optima of a primal and a dual on random instances, and name what is wrong.

    Each builder takes ``X``, ``y`` and its parameters. It returns a ``cvxpy.Problem``, or the pair
    of that and its decision function, or a formulation. A dual that minimises is negated. A
    disagreement is shrunk before it is returned. Agreement is evidence, and no proof.

    Parameters
    ----------
    task
        ``"classification"`` (y is ±1), ``"multiclass"`` (y is 0..k-1, for k ``classes``, by default
        3), ``"regression"``, or ``"one-class"`` (there is no y).
    ranges
        For a parameter, an interval ``(low, high)``, a list of values, or a function of
        ``(rng, X, y)``. By default one with no default is positive, and below 1 if it is named
        ``nu``, ``tau`` or ``epsilon``. One with a default is drawn too, if both builders take it: a
        penalty ``C`` likewise, and another positive float from a tenth of its default up to that.
    per_row
        The parameters that have a value for each row. By default these are ``s``, ``weight``,
        ``weights`` and ``sample_weight``, where the builders accept a vector.
    rows
        The arguments that are further rows like those of X, such as a universum.
    kernels
        By default linear, polynomial and RBF, if the dual has an argument named ``kernel``, ``K``
        (the Gram matrix) or ``phi`` (the feature vectors). A builder with none of these gets the
        feature vectors as X.
    data
        A pair ``(X, y)``. The instances are then subsets of it, of up to 200 rows.
    recover
        A function that returns ``w``, ``(w, b)``, or a dict of the primal's variables by name. It
        may take any of the builders' arguments and of the dual's variables, by name. It returns NaN
        or ``None`` for what its formula cannot give, such as b with no free support vector.
    """
    checks.integer(trials, "trials")
    declared = getattr(build_primal, "declaration", None)  # that of a `svmref.method`
    if declared is not None:
        task = task or declared.task.replace("ordinal", "multiclass")
        rows = rows or declared.rows
        per_row = [*declared.per_row, *(per_row or ())] or None
    task = checks.choice(
        task or ("classification" if classes in (None, 2) else "multiclass"), "task", TASKS
    )
    data = None if data is None else own_data(data, task)
    if task != "multiclass":
        classes = 2
    elif data is not None:
        classes = len(set(data[1]))
    primal, dual = Builder(build_primal, "primal", task), Builder(build_dual, "dual", task)
    sampler = Sampler(
        task,
        checks.integer(3 if classes is None else classes, "classes", least=2),
        ranges_for(primal, dual, ranges or {}, kernels, rows, data),
        per_row=[],
        rows=rows,
        data=data,
    )
    sampler = _with_vectors(sampler, primal, dual, per_row)
    pair = Pair(primal, dual, recover, sampler, checks.positive(tol, "tol"))
    rng = np.random.default_rng(seed)
    # The last trial has the largest size, however few there are.
    sizes = [10 * trial // trials for trial in range(trials - 1)] + [9]
    return _verdict(pair, [pair.run(sampler.draw(rng, size)) for size in sizes])


def _with_vectors(
    sampler: Sampler, primal: Builder, dual: Builder, per_row: Sequence[str] | None
) -> Sampler:
    """Settle which parameters have a value for each row."""
    if per_row is None:
        instance = sampler.draw(np.random.default_rng(0), 5)
        drawn = {*sampler.ranges, *(primal.defaults.keys() & dual.defaults)}
        per_row = [
            name
            for name in WEIGHT_NAMES
            if name in drawn
            and all(takes_vector(side, instance, name, sampler.rows) for side in (primal, dual))
        ]
    per_row = [per_row] if isinstance(per_row, str) else per_row
    if unknown := {*per_row, *sampler.rows} - {*primal.defaults, *dual.defaults}:
        raise InputError(f"Neither builder takes {min(unknown)!r}.")
    # A weight that only the primal may take stays at its default: the dual could not follow it.
    per_row = [name for name in per_row if name in sampler.ranges or name in dual.defaults]
    undrawn = {name: POSITIVE for name in per_row if name not in sampler.ranges}
    return replace(sampler, per_row=per_row, ranges={**sampler.ranges, **undrawn})


def _verdict(pair: Pair, trials: list[Trial]) -> DualityCheck:
    solved = [trial for trial in trials if np.isfinite([trial.primal, trial.dual]).all()]
    built = [trial for trial in trials if not trial.refusal]
    if not built:
        raise InputError(f"The builders refused every instance. {trials[-1].refusal}")
    result = DualityCheck(
        sum(trial.passed for trial in solved),
        drew=pair.sampler.describe([trial.instance for trial in built]),
        negated=isinstance(built[0].dual_problem.objective, cp.Minimize),
        recovered=tuple(dict.fromkeys(name for trial in trials for name in trial.claims)),
    )
    # Values that differ come before a wrong recovery, which they would explain.
    worst = min(trials, key=lambda trial: (trial.agrees, trial.passed))
    if worst.passed:
        if not solved:
            raise InputError(
                "No instance had an optimum in both problems, so nothing was compared."
            )
        if pair.recover is not None and not result.recovered:
            raise InputError("recover never returned a finite value, so it was not checked.")
        return result
    worst = _shrunk(pair, worst)
    hint, fault = (worst.wrong_claim,) * 2 if worst.agrees else _explained(pair, trials, worst)
    return replace(
        result,
        counterexample=worst.instance,
        primal=worst.primal,
        dual=worst.dual,
        primal_point=worst.primal_point,
        dual_point=worst.dual_point,
        hint=hint,
        fault=fault,
    )


def _shrunk(pair: Pair, trial: Trial) -> Trial:
    """Simplify an instance for as long as it fails in the same way."""
    for instance in pair.sampler.simpler(trial.instance):
        try:
            smaller = pair.run(instance)
        except ValueError, IndexError:  # the builders need more rows or features than these
            continue
        if not smaller.passed and smaller.agrees == trial.agrees:
            return _shrunk(pair, smaller)
    return trial


def _explained(pair: Pair, trials: list[Trial], worst: Trial) -> tuple[str, str]:
    """Return the kind of slip, and the faulty part."""
    diagnosis = Diagnosis(pair, trials)
    fault = diagnosis.mended() or diagnosis.constant()
    if fault.startswith(("The dual differs by", "The whole objective")):
        return fault, fault  # its maximiser is right
    if not worst.dual_problem.is_dcp():
        raise not_convex("dual", fault)
    if not np.isfinite([worst.primal, worst.dual]).all():
        return "Only one has an optimum: look for a missing or reversed constraint.", fault
    if worst.dual > worst.primal:
        return (
            "The dual exceeds the primal, which weak duality forbids: the dual lacks a "
            "constraint, has too wide a bound, or subtracts too little."
        ), fault
    return (
        "The dual falls short: it has a constraint too many, too tight a bound, or subtracts "
        "too much. Or else the primal's factors differ from those it was derived from."
    ), fault
