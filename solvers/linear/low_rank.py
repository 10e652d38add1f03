"""Newton's method for any kernel whose matrix is nearly of low rank.

Such matrices come from polynomials, from few features and from a wide RBF, and SMO crawls on them.
With K ≈ ΦΦᵀ the problem is linear in Φ (Fine and Scheinberg, 2001). Its answer is a start for the
next method, on the true kernel.
"""

import numpy as np
from scipy import linalg

from svmref import limits
from svmref._runtime.arrays import EPS, Array, spread_rows
from svmref.kernels import Linear
from svmref.kernels.gram import Gram
from svmref.qp import DualPoint, StandardQP
from svmref.solvers.fast.proposal import Proposal, Request
from svmref.solvers.linear.newton import solve_by_newton
from svmref.solvers.linear.operator import unknowns

#: The most that Φ may leave out of a diagonal entry, as a share of the largest.
RESIDUAL = 1e-7


def factor(gram: Gram, most: int) -> Array | None:
    """Return Φ, with at ``most`` so many columns, or None if that is too few.

    Its columns come from a pivoted Cholesky factor of a sample, to which the rows that it fits
    worst are then added.
    """
    sample = spread_rows(gram.n, 2 * most)
    for _ in range(2):
        L, order, rank, _ = linalg.lapack.dpstrf(gram.block(sample), 8 * EPS * gram.largest, True)
        if not rank or (rank > most and L[most, most] ** 2 > RESIDUAL * gram.largest):
            return None
        pivots, L = sample[order[: min(rank, most)] - 1], L[: min(rank, most), : min(rank, most)]
        columns = gram.points.matrix(gram.points.take(pivots))
        phi = linalg.solve_triangular(L, columns.T, lower=True, check_finite=False).T
        residuals = np.abs(gram.diagonal - np.einsum("ij,ij->i", phi, phi))
        if residuals.max() <= 1e3 * EPS * gram.largest:
            break
        sample = np.union1d(pivots, np.argsort(-residuals)[:most])
    return phi if residuals.max() <= 100 * RESIDUAL * gram.largest else None


def applies(qp: StandardQP) -> bool:
    """Whether the kernel is a Mercer kernel, and the equalities leave room for its features."""
    gram = qp.gram
    room = unknowns(qp, 8) <= limits.LOW_RANK_UNKNOWNS
    return gram.kernel.always_psd and not gram.is_linear and room


def solve_at_low_rank(start: DualPoint, request: Request) -> Proposal:
    """Solve the linear problem in Φ. If there is no Φ, return the start."""
    qp = start.qp
    phi = factor(
        qp.gram, min(limits.LOW_RANK, limits.LOW_RANK_UNKNOWNS // qp.outputs, qp.gram.n // 3 + 1)
    )
    if phi is None:
        return Proposal(start.a, start.hint, 0, converged=False)
    linear = qp.on(type(qp.gram)(Linear(), np.ascontiguousarray(phi)))
    found = solve_by_newton(linear.point(start.a, hint=start.multipliers.value), request)
    return found._replace(converged=False)
