"""Planting an optimum for any method and kernel: pick a face, and delete the rows that object."""

from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from svmref.arrays import Array
from svmref.formulations import Formulation
from svmref.oracle.corpus.case import Case
from svmref.oracle.corpus.faces import equality_matrix, kkt_matrix, on_bounds, prove

#: The most free variables in a case. The cost of the exact proof grows with its cube.
MAX_FREE = 24


def _pick_face(problem: Formulation) -> tuple[Array, Array]:
    """Start with every variable free, and pin the one furthest outside its box until none is.

    Returns the face, and the variables that it pins against their will. Float64 is enough here,
    because the exact proof comes later.
    """
    qp, A = problem.qp, equality_matrix(problem.qp)
    Q, states = qp.hessian(np.arange(qp.size)), np.full(qp.size, "f")
    system = kkt_matrix(Q + 1e-9 * np.eye(qp.size), A)
    system[qp.size :, qp.size :] -= 1e-9 * np.eye(len(A))
    target = np.append(-qp.p, qp.equalities.total)
    while True:
        x = np.append(on_bounds(qp, states), np.zeros(len(A)))
        unknown = np.append(states == "f", np.ones(len(A), bool))
        x[unknown] = np.linalg.solve(system[unknown][:, unknown], (target - system @ x)[unknown])
        a = x[: qp.size]
        outside = np.maximum(qp.lower - a, a - qp.upper)
        if outside.max() < 1e-7:
            g = (system @ x - target)[: qp.size]
            return states, ((states == "0") & (g < 1e-4)) | ((states == "C") & (g > -1e-4))
        t = np.argmax(outside > 0.99 * outside.max())  # near ties must not hang on rounding
        states[t] = "C" if a[t] > qp.upper[t] else "0"


def carved(name: str, draw: Callable[[np.random.Generator], Formulation], seed: int) -> Case:
    """Draw a problem and cut it down to the rows that agree with one face."""
    for attempt in count():
        problem = draw(np.random.default_rng([seed, attempt]))
        least = problem.n // 2
        while problem.n > least:
            states, objecting = _pick_face(problem)
            if not objecting.any():
                if 1 < np.sum(states == "f") <= MAX_FREE:
                    return Case(name, problem, partial(prove, problem, "".join(states)), ("carved",))
                break
            problem = problem.on_rows(np.setdiff1d(range(problem.n), problem.qp.rows[objecting]))
    raise AssertionError("count() has no end")
