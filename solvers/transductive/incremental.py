r"""Adding and removing one row at a time, optimal all the way (Cauwenberghs and Poggio, 2000).

With :math:`\beta = y\alpha`, the rows on the margin, :math:`M`, have :math:`f_i = y_i`. To keep
that, and :math:`\sum\beta = 0`, while one coefficient :math:`\beta_k` moves:

.. math:: \begin{pmatrix} \Delta b \\ \Delta\beta_M \end{pmatrix} =
    -\begin{pmatrix} 0 & 1^\top \\ 1 & K_{MM} \end{pmatrix}^{-1}
    \begin{pmatrix} 1 \\ K_{Mk} \end{pmatrix} \Delta\beta_k

This holds until a row enters or leaves :math:`M`, which changes the inverse by rank one.
"""

from typing import Any

import numpy as np

from svmref import checks
from svmref._runtime.arrays import Array
from svmref._runtime.jit import vectorised
from svmref._runtime.threads import checkpoint
from svmref.solvers.transductive.refits import Fit, Refits, box

#: A rate or a pivot under this share of its scale is zero: the row depends on those of M.
NEGLIGIBLE = 1e-10
#: Tied events can go round in circles, so one row's update takes at most this many.
MAX_EVENTS = 2000


@vectorised
def _add_outer(R: Array, v: Array, scale: float) -> None:
    """Add scale·vvᵀ to the leading block of R."""
    for i in range(len(v)):
        for j in range(len(v)):
            R[i, j] += scale * v[i] * v[j]


def _steps(room: Array, rate: Array, open_: Array) -> Array:
    """How far each quantity can go at its rate; for ever, where it is not ``open_``."""
    return np.asarray(
        np.maximum(np.divide(room, rate, out=np.full(len(room), np.inf), where=open_), 0)
    )


class Path:
    """An optimal fit, and the inverse that keeps it so."""

    def __init__(self, refits: Refits, fit: Fit) -> None:
        self.gram, self.times = refits.gram, refits.times
        self.y, self.costs, self.beta = fit.y.copy(), fit.costs.copy(), fit.beta.copy()
        self.f = fit.scores + fit.b
        self.M, self.R = np.arange(0), np.empty((16, 16))
        for k in np.flatnonzero((fit.alpha > 0) & (fit.alpha < fit.costs)):
            self._enter(int(k))

    def _response(self, k: int) -> tuple[Array, float]:
        """Return (Δb, Δβ_M) for Δβ_k = 1, and the change in f_k that goes with it."""
        points, size = self.gram.points, len(self.M) + 1
        column = np.append(1.0, points.take(np.array([k])).matrix(points.take(self.M)))
        response = -self.R[:size, :size] @ column
        return response, float(self.gram.diagonal[k] + column @ response)

    def _enter(self, k: int) -> None:
        size = len(self.M) + 1
        if size == len(self.R):
            checks.require_memory(32.0 * size**2, "The incremental update", "Use solver='smo'.")
            self.R = np.pad(self.R, (0, size))
        if size == 1:
            self.R[:2, :2] = [[-self.gram.diagonal[k], 1], [1, 0]]
        else:
            response, pivot = self._response(k)
            if not pivot > NEGLIGIBLE * self.gram.largest:
                return
            self.R[size, : size + 1] = self.R[: size + 1, size] = 0
            _add_outer(self.R, np.append(response, 1), 1 / pivot)
        self.M = np.append(self.M, k)

    def _leave(self, position: int) -> None:
        R, last, place = self.R, len(self.M), position + 1
        R[[place, last], : last + 1] = R[[last, place], : last + 1]
        R[: last + 1, [place, last]] = R[: last + 1, [last, place]]
        if last > 1:
            _add_outer(R, R[last, :last].copy(), -1 / R[last, last])
        self.M[position] = self.M[-1]
        self.M = self.M[:-1]

    def remove(self, k: int) -> bool:
        """Lower α_k to zero and forget the row. Return whether that was done."""
        if k in self.M:
            self._leave(int(np.flatnonzero(k == self.M)[0]))
        self.costs[k] = 0
        return self.beta[k] == 0 or self._drive(k, 0.0)

    def add(self, k: int, label: float, cost: float) -> bool:
        """Raise α_k until the row is on the margin or α_k is ``cost``."""
        self.y[k], self.costs[k] = label, cost
        return label * self.f[k] >= 1 or self._drive(k, label * cost)

    def _drive(self, k: int, target: float) -> bool:
        """Move β_k towards ``target``, from one event to the next."""
        beta, way = self.beta, np.sign(target - self.beta[k])
        lower, upper = box(self.y, self.costs)
        tied: list[int] = []  # rows that the margin's own determine, so that only rounding moves f
        for _ in range(MAX_EVENTS):
            checkpoint()
            M, d = self.M, np.zeros(len(beta))
            d_b, flat = way, 0.0  # with nobody on the margin to make up for β_k, only b can move
            if len(M):
                response = way * self._response(k)[0]
                d_b, d[M], d[k] = response[0], response[1:], way
                flat = NEGLIGIBLE * self.gram.largest
            d_f = self.times(d) + d_b

            # A row reaches the margin if its β is free to take up the change in its f.
            entering = np.where(d_f > 0, beta > lower, beta < upper) & (np.abs(d_f) > flat)
            entering[M], entering[k] = False, target != 0 and way * d_f[k] > flat
            entering[tied] = False
            to_margin = _steps(self.y - self.f, d_f, entering)
            bound = np.where(d > 0, upper, lower)
            bound[k] = target
            to_bound = _steps(bound - beta, d, np.abs(d) > NEGLIGIBLE)
            i, j = int(to_margin.argmin()), int(to_bound.argmin())
            step = min(to_margin[i], to_bound[j])
            if step == np.inf:
                return False
            beta += step * d
            self.f += step * d_f

            if to_bound[k] <= step * (1 + NEGLIGIBLE):
                beta[k] = target
                return True
            if to_bound[j] == step:
                beta[j] = bound[j]
                self._leave(int(np.flatnonzero(j == M)[0]))
                tied = []
            else:
                self._enter(i)
                if i == k:
                    return True
                tied += [i] * (len(self.M) == len(M))
        return False


class IncrementalRefits(Refits):
    """Under ``solver="fast"``, reaches each fit from the last by adding and removing rows.

    The inverse drifts, so the KKT conditions are checked on fresh scores, and SMO mends a failure.
    """

    path: Path | None = None
    reached: Fit | None = None  #: the fit that ``path`` stands at
    repairs = 0

    def __call__(self, labels: Array, costs: Any, start: Fit | None = None) -> Fit:
        if start is None or self.solver != "fast":
            return super().__call__(labels, costs, start)
        path = self.path if self.path and start is self.reached else Path(self, start)
        y, c = self.spread(labels, costs)
        differs = y * c != path.y * path.costs
        if all(path.remove(int(k)) for k in np.flatnonzero(differs & (path.costs > 0))) and all(
            path.add(int(k), y[k], c[k]) for k in np.flatnonzero(differs & (c > 0))
        ):
            bounds = box(y, c)
            # If two rows reach their bounds at once, rounding leaves one free, which would fix b.
            beta = np.clip(path.beta, *bounds)
            for bound in bounds:
                beta = np.where(np.abs(beta - bound) <= 1e-12 * np.abs(beta).max(), bound, beta)
            path.beta = self.balance.restore(beta, *bounds)
            scores = self.times(path.beta)
            if self.balance.multipliers(scores - y, path.beta, *bounds).violation <= 4 * self.tol:
                self.path, self.reached = path, self.judged(y, c, path.beta.copy(), scores)
                return self.reached
        self.path, self.repairs = None, self.repairs + 1
        return super().__call__(labels, costs, start)
