"""Solving every pair of classes: together in one compiled call, and what that leaves one by one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from svmref import limits
from svmref._runtime.arrays import Array, shifted
from svmref._runtime.jobs import run_jobs
from svmref.certificate import Certificate, Certificates
from svmref.errors import InputError
from svmref.estimators.expansion import narrowed, without_w
from svmref.estimators.training import Training
from svmref.formulations import Formulation
from svmref.kernels import Linear
from svmref.kernels.native import CompiledGram
from svmref.machine import Machine
from svmref.multiclass.pairs import (
    PairMachine,
    members,
    members_end_to_end,
    opponent_column,
    pair_classes,
    pair_entries,
)
from svmref.protocol import among_rows
from svmref.solvers import Solution, solve, solve_path
from svmref.solvers.fast import batch
from svmref.solvers.settings import Settings

#: Builds the binary problem from (X, y, kernel=..., sample_weight=...).
Builder = Callable[..., Formulation]
#: One compiled call takes about this many multipliers, so that memory stays bounded.
CALL_SIZE = 2**21


class PairFit(NamedTuple):
    """What is kept of one pair's solution. The machine's ``support`` counts all training rows."""

    machine: Machine
    certificate: Certificate
    iterations: int
    pivots: int | None
    status: str

    @classmethod
    def of(cls, found: Solution, rows: Array, drop_w: bool = False) -> Self:
        machine = without_w(found.machine) if drop_w else found.machine
        # The pairs will share one copy of the support vectors.
        machine = replace(machine, support=rows[machine.support], vectors=None)
        return cls(machine, found.certificate, found.iterations, found.pivots, found.status)


@dataclass(repr=False)
class PairCertificates(Sequence[Certificate]):
    """Each pair's certificate, made when it is asked for, since pairs can be very many."""

    size: int
    together: list[Certificates]  #: from the compiled calls, all but the last of one length
    alone: dict[int, Certificate]  #: those of the pairs that were solved one by one instead

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(j := range(self.size)[index], range):
            return [self[each] for each in j]
        if j in self.alone:
            return self.alone[j]
        call, place = divmod(j, len(self.together[0]))
        return self.together[call][place]

    def __repr__(self) -> str:
        return repr(list(self))

    @property
    def worst(self) -> Certificate:
        """The one with the largest relative gap."""
        gaps = np.zeros(self.size)
        if self.together:
            gaps = np.concatenate([call.relative_gaps for call in self.together])
        gaps[list(self.alone)] = [found.relative_gap for found in self.alone.values()]
        worst: Certificate = self[int(gaps.argmax())]
        return worst


class PairTable:
    """All the pairs' answers at one C, as they come in."""

    def __init__(self, data: Training, k: int) -> None:
        self.data, pairs = data, k * (k - 1) // 2
        self.coef = np.zeros((len(data.y), k - 1))  #: in LIBSVM's layout
        self.b, self.steps = np.zeros(pairs), np.ones(pairs, np.intp)
        self.solved, self.stopped = np.zeros(pairs, bool), False
        self.certificates = PairCertificates(pairs, [], {})
        self.machines: dict[int, Machine] = {}  #: of the pairs that were solved one by one

    def put(self, j: int, pair: tuple[int, int], fit: PairFit | None) -> None:
        """Take pair number ``j`` from its own solution, in place of any start. None is f = 0."""
        y, rows = self.data.y, members(self.data.y, pair)[0]
        self.coef[rows, opponent_column(y[rows], sum(pair) - y[rows])] = self.b[j] = 0
        if fit is None:
            return
        machine, rows = fit.machine, fit.machine.support
        self.coef[rows, opponent_column(y[rows], sum(pair) - y[rows])] = machine.coef[:, 0]
        self.machines[j], self.certificates.alone[j] = machine, fit.certificate
        self.steps[j] = max(1, fit.iterations + (fit.pivots or 0))
        self.stopped |= fit.status == "iteration limit"

    def machine(self, centre: Array | None, drop_w: bool) -> Machine:
        """Join the pairs. For the linear kernel, ``b`` is so far that of rows about ``centre``."""
        data, b, own, w = self.data, self.b, self.machines, None
        if type(data.kernel) is Linear:
            if centre is None and own:
                centre = next(iter(own.values())).centre
            X = data.X if centre is None else shifted(data.X, centre)
            if not drop_w:
                w = _per_pair(X, data.y, self.coef)
            elif centre is not None:  # c·w, without forming w
                b, centre = b - _per_pair((X @ centre)[:, None], data.y, self.coef)[0], None
        for j, machine in own.items():
            b[j] = machine.intercept[0] if centre is None else machine.values(centre[None])[0, 0]
            if w is not None and machine.w is not None:
                w[:, j] = machine.w[:, 0]
        compiled = all(machine.compiled for machine in own.values())
        return PairMachine.of_table(
            data.kernel, data.X, data.y, self.coef, b=b, w=w, centre=centre, compiled=compiled
        )


def _per_pair(X: Any, y: Array, coef: Array) -> Array:
    """Return Σ coef·x for each pair, shape (features, pairs), from LIBSVM's layout."""
    k = coef.shape[1] + 1
    if k == 2:
        return np.asarray(X.T @ coef)
    classes = (np.flatnonzero(y == c) for c in range(k))
    parts = np.array([X[rows].T @ coef[rows] for rows in classes])
    i, j = pair_classes(k)
    return np.ascontiguousarray((parts[i, :, j - 1] + parts[j, :, i]).T)


def pair_problem(
    build: Builder, data: Training, pair: tuple[int, int], narrow: bool = False
) -> Any:
    """Return the problem of two classes, with +1 for the first."""
    rows, y = members(data.y, pair)
    own = narrowed(data.on_rows(rows)) if narrow else data.on_rows(rows)
    problem = build(own.X, y, kernel=data.kernel, sample_weight=own.weight)
    if len(data.y) > limits.EXACT_ROWS >= len(rows) > limits.EXACT_PAIR_ROWS:
        return problem.using(partial(CompiledGram, exact=False))
    return problem


@dataclass
class PairSolver:
    """Solves one method on each pair of the classes of ``data``."""

    data: Training
    build: Builder
    options: dict[str, Any]  #: for :func:`svmref.solve`
    n_jobs: int | None
    drop_w: bool
    #: What to call a pair's classes in an error.
    naming: Callable[[tuple[int, int]], str]
    #: What states the method on all rows, if the compiled call may take it, and for ν-SVC what
    #: gives each pair's ν from the weights of its two classes.
    build_whole: Builder | None = None
    nus: Callable[[Array, Array], Array] | None = None
    #: On a fold, ν may be infeasible or leave no margin. If ``lenient``, such a pair has f = 0.
    lenient: bool = False

    def solve(
        self, Cs: Sequence[float] | None = None, start: Array | None = None
    ) -> list[tuple[Machine, PairTable]]:
        """Return the answer, or one for each of the rising ``Cs`` if the method's own C is 1.

        ``start`` holds coefficients to go on from, in LIBSVM's layout.
        """
        k = int(self.data.y.max()) + 1
        first, second = pair_classes(k) if k > 2 else (np.array([1]), np.array([0]))
        tables, centre = [PairTable(self.data, k) for _ in Cs or [1]], None
        if start is None and (found := self._whole(first, second)):
            centre = found[1]
            self._together(*found, first, second, Cs or [1.0], tables)
        solved = np.array([table.solved for table in tables])
        left = (~solved.all(axis=0)).nonzero()[0].tolist()
        tasks = [((int(first[j]), int(second[j])), np.flatnonzero(~solved[:, j])) for j in left]
        common = self, Cs, [table.coef if start is None else start for table in tables]
        found_alone = run_jobs(PairSolver._alone, common, tasks, self.n_jobs) if tasks else []
        for j, (pair, unsolved), fits in zip(left, tasks, found_alone, strict=True):
            for index, fit in zip(unsolved, fits, strict=True):
                tables[index].put(j, pair, fit)
        return [(table.machine(centre, self.drop_w), table) for table in tables]

    def _whole(self, first: Array, second: Array) -> tuple[Formulation, Array | None] | None:
        """Return the method on all the rows, and their centre, if the compiled call is of use."""
        data, sizes, options = self.data, np.bincount(self.data.y), dict(self.options)
        if self.build_whole is None or (sizes[first] + sizes[second]).min() > limits.SMALL_TERMS:
            return None
        y = np.where(data.y == 0, 1.0, -1.0)  # any labels will do
        whole = self.build_whole(data.X, y, kernel=data.kernel, sample_weight=data.weight)
        if not batch.applies(whole, options.pop("solver"), Settings(**options)):
            return None
        return whole.centred()

    def _together(
        self,
        whole: Any,
        centre: Array | None,
        first: Array,
        second: Array,
        Cs: Sequence[float],
        tables: list[PairTable],
    ) -> None:
        y = self.data.y
        count = max(1, CALL_SIZE * (int(y.max()) + 1) // (2 * len(y) * len(Cs)))
        calls = [slice(j, j + count) for j in range(0, len(first), count)]
        tasks = [(first[call], second[call]) for call in calls]
        found = run_jobs(PairSolver._call, (self, whole, centre, Cs), tasks, self.n_jobs)
        for call, (rows, columns, fits) in zip(calls, found, strict=True):
            for table, beta, b, _, steps, solved, certificates in zip(tables, *fits, strict=True):
                table.coef[rows, columns], table.b[call] = beta, b
                table.steps[call], table.solved[call] = np.maximum(steps, 1), solved
                table.certificates.together.append(certificates)

    def _call(
        self, whole: Any, centre: Array | None, Cs: Sequence[float], pairs: tuple[Array, Array]
    ) -> tuple[Array, Array, batch.Fits]:
        """Solve some pairs in one compiled call. Also return where their coefficients belong."""
        settings = Settings(
            **{key: value for key, value in self.options.items() if key != "solver"}
        )
        starts, rows, signs, columns = members_end_to_end(self.data.y, *pairs)
        totals = np.bincount(self.data.y, self.data.weight)
        nus = None if self.nus is None else self.nus(totals[pairs[0]], totals[pairs[1]])
        fits = batch.solve_subsets(
            whole, starts, rows, signs, settings, factors=Cs, nus=nus, centre=centre
        )
        if nus is not None:  # LIBSVM's scale
            solved = fits.solved & (fits.rho > 0)
            rho = np.where(solved, fits.rho, 1)
            beta = fits.beta / np.repeat(rho, np.diff(starts), axis=1)
            fits = fits._replace(beta=beta, b=fits.b / rho, solved=solved)
        return rows, columns, fits

    def _alone(
        self, Cs: Sequence[float] | None, starts: list[Array], task: tuple[tuple[int, int], Array]
    ) -> list[Any]:
        (pair, unsolved), data = task, self.data
        rows, y = members(data.y, pair)
        try:
            with among_rows(data.rows[rows], data.given.shape[0], self.naming(pair)):
                problem = pair_problem(self.build, data, pair, self.drop_w)
                alpha = y * pair_entries(starts[unsolved[0]], data.y, pair)
                usable = alpha.any() and np.isfinite(alpha).all()
                options: dict[str, Any] = {**self.options, "warm_start": alpha if usable else None}
                if Cs is None:
                    found = [solve(problem, **options)]
                else:
                    found = solve_path(problem, [Cs[index] for index in unsolved], **options)
        except InputError:
            if not self.lenient:
                raise
            return [None]
        return [PairFit.of(solution, rows, self.drop_w) for solution in found]
