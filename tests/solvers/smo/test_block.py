import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmref import RBF
from svmref.kernels.native import CompiledGram
from svmref.solvers.smo import inner
from svmref.solvers.smo.block import Block, add_missing_rows


@pytest.mark.parametrize("stored", [False, True])
def test_rows_on_demand_are_those_of_the_hessian(stored, rng):
    X, rows = rng.normal(size=(90, 3)), rng.integers(90, size=75)
    Q = RBF(0.4)(X[rows]) + 2 + np.diag(rng.random(75))
    points = CompiledGram(RBF(0.4), X, exact=stored).points
    block = Block.on_demand(points.take(rows), 2, Q.diagonal())
    for i in 70, 3:
        inner.compute_row(tuple(block), i)
        assert_allclose(block.Q[block.place[i], :75], Q[i], rtol=1e-13)

    beta, out = rng.normal(size=75) * (rng.random(75) < 0.7), np.ones(75)
    assert add_missing_rows(tuple(block), beta, out) != stored
    assert_allclose(out, 1 + Q @ (beta * (block.place < 0)) * (not stored), atol=1e-12)
