"""Optima proved in rational arithmetic.

A *face* says where each dual variable sits: ``0`` at its lower bound, ``C`` at its upper bound, or
``f`` free. On a face the KKT conditions are linear. If their exact solution lies in the box and no
variable is pulled off its bound, it is optimal, however the face was found.
"""

from fractions import Fraction

import numpy as np

from svmref.arrays import Array
from svmref.certificate.exact import ExactProblem
from svmref.certificate.rational import exact, solve_exactly
from svmref.errors import SVMError
from svmref.formulations import Formulation
from svmref.formulations.two_planes import TwoPlanes
from svmref.oracle.corpus.case import Optimum
from svmref.qp import StandardQP


def equality_matrix(qp: StandardQP) -> Array:
    """Return the whole of A."""
    return qp.equalities.columns(np.arange(qp.size))[1]


def on_bounds(qp: StandardQP, states: Array) -> Array:
    """Return the variables that a face fixes, with 0 for the free ones."""
    return np.where(states == "C", qp.upper, np.where(states == "0", qp.lower, 0))


def kkt_matrix(Q: Array, A: Array) -> Array:
    """Return [[Q, Aᵀ], [A, 0]]."""
    return np.block([[Q, A.T], [A, np.zeros((len(A), len(A)))]])


def prove(problem: Formulation, face: str | None = None) -> Optimum:
    """Solve the KKT conditions on a face, or raise if the optimum is not there."""
    face = face or guess_face(problem)
    qp, rational, states = problem.qp, ExactProblem(problem), np.array(list(face))
    free, a, A = np.flatnonzero(states == "f"), exact(on_bounds(qp, states)), equality_matrix(qp)

    units = (exact(np.arange(qp.size) == t) for t in free)
    Q = np.array([rational.point(unit).gradient[free] - qp.p[free] for unit in units], object)
    target = np.append(-rational.point(a).gradient[free], qp.equalities.total - A @ a)
    solution = solve_exactly(kkt_matrix(Q.reshape(len(free), len(free)), A[:, free]), target)
    if solution is not None:
        a[free] = solution[: len(free)]
        point = rational.point(a)
        g = point.gradient + solution[len(free) :] @ A
        pulled = ((g > 0) & (a > qp.lower)) | ((g < 0) & (a < qp.upper))
        if not (pulled | (a < qp.lower) | (a > qp.upper)).any():
            w = None
            if problem.gram.is_linear and point.w is not None:
                w = (point.w[:-1] if isinstance(problem, TwoPlanes) else point.w).T.astype(float)
            value = Fraction(problem.dual_value(point))
            return Optimum(value, problem.unpack(a.astype(float)), w)
    raise SVMError(f"The face {face} does not hold the optimum of {problem!r}.")


def guess_face(problem: Formulation) -> str:
    """Propose a face for :func:`prove`, by the textbook active-set method on a tiny problem.

    It shares no code with our solvers, and a wrong guess can only make the proof fail.
    """
    qp, A = problem.qp, equality_matrix(problem.qp)
    ridge = np.append(np.full(qp.size, 1e-10), np.full(len(A), -1e-10))
    system = kkt_matrix(qp.hessian(np.arange(qp.size)), A) + np.diag(ridge)
    target = np.append(-qp.p, qp.equalities.total)
    a, states = qp.feasible(), np.full(qp.size, "f")
    for _ in range(50 * qp.size):
        x = np.append(on_bounds(qp, states), np.zeros(len(A)))
        unknown = np.append(states == "f", np.ones(len(A), bool))
        x[unknown] = np.linalg.solve(system[unknown][:, unknown], (target - system @ x)[unknown])
        goal, inside = x[: qp.size], np.clip(x[: qp.size], qp.lower, qp.upper)
        blocked = np.flatnonzero(np.abs(goal - inside) > 1e-7)
        if len(blocked):  # walk towards the face's minimum, and pin the first variable to stop
            shares = (inside - a)[blocked] / (goal - a)[blocked]
            t = blocked[shares.argmin()]
            a, states[t] = a + shares.min() * (goal - a), "C" if goal[t] > inside[t] else "0"
            continue
        g = (system @ x - target)[: qp.size]
        a, pull = inside, np.where(states == "C", g, np.where(states == "0", -g, 0))
        if pull.max() < 1e-7:
            break
        states[pull.argmax()] = "f"
    return "".join(states)
