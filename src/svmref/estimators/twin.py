"""Classifiers that give a row to the class whose plane is nearer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svmref._runtime.arrays import Array
from svmref._runtime.jobs import run_jobs
from svmref.estimators.base import Stated, Training
from svmref.estimators.expansion import narrowed
from svmref.estimators.pair_fits import PairFit
from svmref.estimators.voting import VotingClassifier
from svmref.formulations import LeastSquaresTwin, Nonparallel, Twin
from svmref.multiclass.bank import joined
from svmref.multiclass.pairs import class_pairs, members
from svmref.multiclass.planes import divisors
from svmref.protocol import among_rows
from svmref.solvers import solve
from svmref.solvers.solve import on_side_of


def _pair_data(data: Training, pair: tuple[int, int]) -> tuple[Array, Training]:
    """Return the rows of two classes, and their data as a binary fit would have it."""
    rows, y = members(data.y, pair)
    return rows, data.on_rows(rows)._replace(y=(y < 0).astype(np.intp))


def _fit_pair(
    model: NearerPlaneClassifier, data: Training, drop: bool, task: tuple[tuple[int, int], Any]
) -> tuple[PairFit, Any, Array]:
    (pair, start), n = task, data.given.shape[0]
    rows, own = _pair_data(data, pair)
    with among_rows(own.rows, n, model._naming(pair)):
        problem = on_side_of(model.solver, model._problem(narrowed(own) if drop else own))
        solution = solve(problem, warm_start=start, **model._options())
    return PairFit.of(solution, rows, drop), solution.alpha, problem.plane_norms(solution.machine)


@dataclass(kw_only=True, eq=False, repr=False)
class NearerPlaneClassifier(VotingClassifier):
    """A plane for each of two classes. More classes are fitted in pairs, which vote.

    ``dual_coef_``, ``intercept_``, ``coef_`` and ``plane_norms_`` have two rows for each pair, of
    which the first belongs to the later class. With more than two classes, ``alpha_`` is a list.

    ``normalize`` divides each |f_j(x)| by ‖w_j‖, which makes it a distance. Some implementations
    leave that out.
    """

    normalize: bool = True

    def _problem(self, data: Training) -> Any:
        raise NotImplementedError

    def _alphas(self) -> list[Any]:
        return [self.alpha_] if len(self.intercept_) == 2 else list(self.alpha_)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit and certify both planes of each pair of classes."""
        data = self._training(X, y)
        pairs = class_pairs(len(self.classes_))
        same = self.warm_start and np.array_equal(getattr(self, "_labels", ()), data.y)
        tasks = list(zip(pairs, self._alphas() if same else [None] * len(pairs), strict=True))
        common = self, data, self._drops_w(data, 2 * len(pairs))
        fits, alphas, norms = zip(*run_jobs(_fit_pair, common, tasks, self.n_jobs), strict=True)
        self._keep(data, joined([fit.machine for fit in fits], data.X), list(fits))
        self.alpha_: Any = alphas[0] if len(pairs) == 1 else list(alphas)
        self._labels, self.plane_norms_ = data.y, np.concatenate(norms)
        return self

    def _stated(self, data: Training, coef: Array) -> Iterator[Stated]:
        w, labels, alphas = self._stored_w(), self.classes_.tolist(), self._alphas()
        for j, pair in enumerate(class_pairs(len(labels))):
            name = f"{labels[pair[1]]} vs {labels[pair[0]]}" if len(labels) > 2 else "the model"
            problem, own = self._problem(_pair_data(data, pair)[1]), slice(2 * j, 2 * j + 2)
            yield Stated(
                name, problem, alphas[j], self.intercept_[own], None if w is None else w[own]
            )

    def _by_class(self, f: Array) -> Array:
        """Shape (rows, 2), or (rows, pairs, 2), with the earlier class first."""
        return (f if f.shape[1] == 2 else f.reshape(len(f), -1, 2))[..., ::-1]

    def _distances(self, f: Array) -> Array:
        norms = divisors(self.plane_norms_.reshape(-1, 2), self.normalize)
        return self._by_class(np.abs(f) / norms.ravel())

    def plane_values(self, X: Any) -> Array:
        """Return the signed f(x) of each plane, in the shape of :meth:`plane_distances`."""
        return self._outputs(X, self._by_class)

    def plane_distances(self, X: Any) -> Array:
        """Return how far each row is from the plane of each class, in the order of ``classes_``.

        With more than two classes the shape is (rows, pairs, 2).
        """
        return self._outputs(X, self._distances)

    def _pair_values(self, f: Array) -> Array:
        lead = np.diff(self._distances(f))  # positive if the earlier class is nearer
        return -lead if f.shape[1] == 2 else lead[..., 0]


@dataclass(kw_only=True, eq=False, repr=False)
class TwinSVC(NearerPlaneClassifier):
    """:class:`~svmref.formulations.Twin` as a classifier."""

    C1: float = 1.0
    C2: float = 1.0
    delta: float = 2**-7

    def _problem(self, data: Training) -> Twin:
        return Twin(data.X, data.signs(), self.C1, self.C2, self.delta, kernel=data.kernel)


@dataclass(kw_only=True, eq=False, repr=False)
class LeastSquaresTwinSVC(TwinSVC):
    """:class:`~svmref.formulations.LeastSquaresTwin` as a classifier."""

    def _problem(self, data: Training) -> Any:
        y = data.signs()
        return LeastSquaresTwin(data.X, y, self.C1, self.C2, self.delta, kernel=data.kernel)


@dataclass(kw_only=True, eq=False, repr=False)
class NonparallelSVC(NearerPlaneClassifier):
    """NPSVM, :class:`~svmref.formulations.Nonparallel`, as a classifier."""

    C1: float = 1.0
    C2: float = 1.0
    epsilon: float = 0.1
    normalize: bool = False

    _w_is_expansion = True

    def _problem(self, data: Training) -> Nonparallel:
        return Nonparallel(data.X, data.signs(), self.C1, self.C2, self.epsilon, kernel=data.kernel)
