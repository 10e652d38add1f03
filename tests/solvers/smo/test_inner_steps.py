"""The compiled loops on one block, held to its dense Hessian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmref import RBF
from svmref.kernels.native import CompiledGram, lanes
from svmref.solvers.fast.free_set import newton_steps
from svmref.solvers.smo import inner, shrinking
from svmref.solvers.smo.block import Block


def soft_margin(rng, n, d, gamma, C, dtype=np.float64):
    """Return K, a block that computes its rows on demand, and the variables at β = 0."""
    X = rng.normal(size=(n, d))
    y = np.sign(X[:, 0] + rng.normal(size=n) / 2)
    gram = CompiledGram(RBF(gamma), X, exact=False, blas=False)
    block = Block.on_demand(gram.points if dtype == np.float64 else gram.single, 0, np.ones(n))
    box = np.minimum(0, C * y), np.maximum(0, C * y)
    return RBF(gamma)(X), tuple(block), (y.astype(dtype), np.zeros(n), *box)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("starts", [[], [0, 900], [0, 333, 900]], ids=len)
def test_steps_among_the_moving_variables_reach_the_optimum(starts, dtype, rng, monkeypatch):
    K, block, variables = soft_margin(rng, 900, 5, 0.2, 20, dtype)
    (v, beta, lower, upper), y = variables, variables[0].astype(float)
    parts, copied_out = [], shrinking._copied_out

    def watched(some, *rest):
        parts.append(len(some))
        return copied_out(some, *rest)

    monkeypatch.setattr(shrinking, "_copied_out", watched)
    shrinking.descend.plain(block, variables, np.array(starts, np.intp), 2e-3, 10**6)
    assert 0 < max(parts) < 450

    true = y - K @ beta
    assert_allclose(v, true, atol=1e-3 if dtype == np.float32 else 1e-10)
    assert ((lower <= beta) & (beta <= upper)).all()
    rising, falling = np.where(beta < upper, true, -np.inf), np.where(beta > lower, -true, -np.inf)
    for group in map(slice, starts[:-1], starts[1:], strict=True):
        assert abs(beta[group].sum()) < 1e-10
        assert rising[group].max() + falling[group].max() < 4e-3
    assert starts or max(rising.max(), falling.max()) < 3e-3


@pytest.mark.parametrize("limit", [1, 256, 257, 3000])
def test_the_limit_on_steps_holds(limit, rng):
    _, block, variables = soft_margin(rng, 900, 5, 0.2, 200)
    assert shrinking.descend(block, variables, np.array([0, 900]), 0.0, limit) == limit


@pytest.mark.parametrize("starts", [[], [0, 250]], ids=len)
def test_over_relaxation_stays_off_where_one_step_settles_a_variable(starts, rng):
    starts = np.array(starts, np.intp)
    _, block, variables = soft_margin(rng, 250, 20, 0.4, 100)  # K is nearly the identity
    assert inner.take_steps(block, variables, starts, 1e-9, 10**6) < 6 * 250
    _, block, variables = soft_margin(rng, 250, 8, 0.03, 1000)
    inner.take_steps(block, variables, starts, 1e-9, 3000)
    assert block[3][inner.EXCESS, 0] > 0.3


@pytest.mark.parametrize("d", [30, 140])
def test_rows_computed_ahead_are_those_of_the_hessian(d, rng):
    K, block, variables = soft_margin(rng, 300, d, 1 / d, 1)
    inner.take_steps(block, variables, np.array([0, 300]), 1e-3, 20)
    Q, place = block[:2]
    known = np.flatnonzero(place >= 0)
    assert sorted(place[known]) == list(range(len(known)))
    assert_allclose(Q[place[known], :300], K[known], rtol=1e-12)
    assert (len(known) > 40) == lanes.FOUR_FIT


@pytest.mark.parametrize("m", [3, 24, 25, 30, 31, 32, 63, 101])
@pytest.mark.parametrize("groups", [0, 1, 2])
def test_a_newton_step_solves_the_kkt_system(m, groups, rng):
    Q, v = RBF(0.5)(rng.normal(size=(m, 6))), rng.normal(size=m)
    group, beta, far = np.arange(m) % max(groups, 1), np.zeros(m), np.full(m, np.inf)
    E = (group == np.arange(groups)[:, None]).astype(float)
    system = np.block([[Q, E.T], [E, np.zeros((groups, groups))]])
    expected = np.linalg.solve(system, np.append(v, np.zeros(groups)))[:m]
    assert newton_steps(Q, np.arange(m), v, beta, -far, far, group, groups, np.arange(m)) == 1
    assert_allclose(beta, expected, atol=1e-8)


def test_a_target_below_the_last_digit_of_v_ends_the_steps(rng):
    _, block, variables = soft_margin(rng, 60, 3, 0.5, 1)
    variables[0][:] += 1000  # which a free bias takes up
    assert inner.take_steps(block, variables, np.array([0, 60]), 1e-15, 10**5) < 10**4
