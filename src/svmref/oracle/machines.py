"""A trained model as its separate machines: one problem and one answer for each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import isclose
from typing import Any, NamedTuple

import numpy as np

from svmref._runtime.arrays import Array, Matrix
from svmref.certificate import Report
from svmref.certificate.gap import Verdict
from svmref.errors import InputError
from svmref.formulations import (
    Formulation,
    HardMargin,
    NuMargin,
    OneClass,
    SoftMargin,
    WeightedMargin,
)
from svmref.kernels import Kernel
from svmref.multiclass.pairs import members, opponent_column
from svmref.oracle.answer import Answer, NoAnswerError
from svmref.oracle.causes import Diagnosis, diagnosis_of
from svmref.oracle.corpus import case_of
from svmref.oracle.profiles import Profile


class Posed(NamedTuple):
    """One machine of a model."""

    name: str
    problem: Formulation
    answer: Answer
    undecided: str = ""  #: why the model does not settle what the answer is, if it does not


@dataclass(frozen=True, repr=False)
class ModelReport:
    """The reports on a model's machines, such as the pairs of one-vs-one."""

    machines: dict[str, Report]
    answers: dict[str, Answer]
    undecided: str = ""  #: why no verdict can be given, where the model itself is unclear

    @classmethod
    def of(cls, posed: Iterable[Posed], *, exact: bool = False) -> ModelReport:
        """Certify each machine."""
        reports, answers, undecided = {}, {}, ""
        for name, problem, answer, why in posed:
            reports[name], answers[name] = answer.report(problem, exact=exact), answer
            undecided = undecided or why
        return cls(reports, answers, undecided)

    @property
    def relative_gap(self) -> float:
        """The worst machine's."""
        return max(report.relative_gap for report in self.machines.values())

    @property
    def kkt_violation(self) -> float:
        """The largest of any machine, or NaN for a model that holds no multipliers."""
        return max(report.kkt_violation for report in self.machines.values())

    def verdicts(
        self, tol: float | None = None, *, profile: str | Profile = "strict"
    ) -> dict[str, Verdict]:
        """Judge each machine. A failure that the profile's precision cannot decide is undecided."""
        profile, verdicts = Profile.of(profile, tol), {}
        for name, report in self.machines.items():
            verdict = profile.verdict(report, self.answers[name])
            excused = verdict == "suboptimal" and not profile.decides(case_of(report.problem))
            verdicts[name] = "undecided" if excused or self.undecided else verdict
        return verdicts

    def worst(self, tol: float | None = None, *, profile: str | Profile = "strict") -> str:
        """Return the name of the machine with the worst verdict, and then the largest gap."""
        verdicts, rank = self.verdicts(tol, profile=profile), ("optimal", "undecided", "suboptimal")
        return max(verdicts, key=lambda k: (rank.index(verdicts[k]), self.machines[k].relative_gap))

    def verdict(self, tol: float | None = None, *, profile: str | Profile = "strict") -> Verdict:
        """Return "optimal" only if every machine is."""
        return self.verdicts(tol, profile=profile)[self.worst(tol, profile=profile)]

    def diagnose(self, tol: float | None = None, *, profile: str | Profile = "strict") -> Diagnosis:
        """Diagnose the worst machine."""
        name = self.worst(tol, profile=profile)
        if self.undecided:
            return Diagnosis("undecided", self.undecided, self.machines[name])
        return diagnosis_of(self.machines[name], self.answers[name], Profile.of(profile, tol))

    def __repr__(self) -> str:
        name = self.worst()
        details = repr(self.machines[name]).partition("\n")[2]
        return f"ModelReport: the worst of {len(self.machines)} is {name!r}\n{details}"


def _statement(problem: Any) -> dict[str, Any]:
    """Return what a model records of its problem. It does not record the costs."""
    given, c_svc = vars(problem), isinstance(problem, SoftMargin | WeightedMargin | HardMargin)
    return {
        "the method": "C-SVC" if c_svc else type(problem).__name__,
        "the kernel": type(problem.kernel).__name__,
        **vars(problem.kernel),
        "the loss": given.get("loss", "hinge" if c_svc else None),
        "the bias": given.get("bias", "free"),
        "the number of features": problem.X.shape[1],
        "the number of outputs": problem.qp.outputs,
    }


def answer_to(problem: Any, machines: Iterable[Posed]) -> Answer:
    """Return a model's answer to ``problem``, which must be the problem that the model states.

    Its multipliers could be right while it predicts with, say, another γ.
    """
    (_, posed, answer, undecided), *others = machines
    if others:
        raise InputError("the model does not have this problem's number of machines.")
    stated = _statement(posed)
    for name, value in _statement(problem).items():
        given = stated[name]  # older programs print six digits
        if given != value and not (
            isinstance(value, float) and isclose(given, value, rel_tol=1e-5)
        ):
            detail = f"another problem: the model says that {name} is {given}, not {value}"
            raise NoAnswerError("wrong", detail, "another problem")
    if undecided:
        raise NoAnswerError("undecided", undecided)
    alpha, b, w, _ = answer
    ours = getattr(problem, "y", np.ones(problem.n))
    theirs = getattr(posed, "y", ours)
    if posed.qp.outputs > 1:  # its classes may be in order of first appearance
        order = theirs[np.unique(ours, return_index=True)[1]]
        return Answer(
            None if alpha is None else alpha[:, order], b[order], None if w is None else w[order]
        )
    sign = 1 if np.array_equal(theirs, ours) else -1
    return Answer(alpha, sign * b, None if w is None else sign * w)


def c_svc(X: Matrix, y: Array, C: float, sample_weight: Any, kernel: Kernel) -> Formulation:
    """Return the soft margin, or the hard one if C is infinite."""
    if np.inf == C:
        return HardMargin(X, y, kernel=kernel)
    return SoftMargin(X, y, C, sample_weight=sample_weight, kernel=kernel)


def nu_svc(X: Matrix, y: Array, nu: float, sample_weight: Any, kernel: Kernel) -> Formulation:
    """Return ν-SVC. If only the weights make ν infeasible, a model that exists ignored them."""
    try:
        return NuMargin(X, y, nu, sample_weight, kernel=kernel)
    except InputError as error:
        NuMargin(X, y, nu, kernel=kernel)  # raises, if the weights are not to blame
        raise InputError(
            f"This model shows ignored weights, as LIBSVM's ν-SVC does: with them, {error}"
        ) from None


def class_positions(y: Any, classes: Sequence[Any] | Array) -> Array:
    """Return where each label stands in ``classes``."""
    position = {label: index for index, label in enumerate(np.asarray(classes).tolist())}
    try:
        return np.array([position[label] for label in np.ravel(y).tolist()])
    except KeyError as error:
        raise InputError(
            f"The data have the label {error}, but the model's classes are {list(position)}."
        ) from None


def from_libsvm_scale(problem: Formulation, coef: Array, b: Any, w: Any = None) -> Answer:
    """Return the answer for f = Σ coef·K + b, which LIBSVM scales for the two ν methods."""
    scale = 1.0
    if isinstance(problem, NuMargin):  # it divides by ρ, and does not keep ρ
        scale = problem.mass / (np.abs(coef).sum() or 1.0)
    elif isinstance(problem, OneClass):
        scale = 1 / problem.mass
    return Answer(scale * coef, scale * b, None if w is None else scale * w)


class Pairs(NamedTuple):
    """A classifier's training data, and what states each pair's problem."""

    build: Callable[..., Formulation]  #: takes X, y, kernel and sample_weight
    X: Matrix
    y: Array  #: positions in ``classes``
    classes: Any
    kernel: Kernel
    weight: Array | None

    def unpack(
        self, pairs: list[tuple[int, int]], coef: Array, b: Array, w: Array | None = None
    ) -> Iterator[Posed]:
        """Yield each (plus, minus) pair. ``coef`` is LIBSVM's, with a row for every row of X."""
        for index, (plus, minus) in enumerate(pairs):
            rows, y = members(self.y, (plus, minus))
            X = self.X if len(rows) == len(self.y) else self.kernel.restrict(self.X, rows)
            weight = None if self.weight is None else self.weight[rows]
            problem = self.build(X, y, kernel=self.kernel, sample_weight=weight)
            alpha = y * coef[rows, opponent_column(self.y[rows], np.where(y > 0, minus, plus))]
            answer = from_libsvm_scale(problem, alpha, b[index], None if w is None else w[index])
            yield Posed(f"{self.classes[plus]} vs {self.classes[minus]}", problem, answer)
