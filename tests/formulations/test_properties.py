"""Changes of the input that must not change the answer."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import battery
from battery import KERNELS, METHODS
from svmref import RBF, solve
from svmref.formulations import EnclosingBall

pytestmark = pytest.mark.parametrize("seed", [1, 2])
two_kernels = pytest.mark.parametrize("kernel", ["linear", "rbf"])


def fit(name, X, y, kernel, **more):
    problem = METHODS[name].build(X, y, kernel=KERNELS.get(kernel, kernel), **more)
    return solve(problem, "fast" if METHODS[name].smo else "exact")


def assert_same(first, X, second, Z, sign=1, atol=1e-8):
    assert second.objective == pytest.approx(first.objective, rel=atol / 10)
    expected = sign * first.decision_function(X)
    np.testing.assert_allclose(second.decision_function(Z), expected, atol=atol)


@two_kernels
@pytest.mark.parametrize("name", METHODS)
def test_row_order(name, kernel, seed):
    X, y = battery.data(name, seed)
    order = np.random.default_rng(seed).permutation(len(y))
    assert_same(fit(name, X, y, kernel), X, fit(name, X[order], y[order], kernel), X)


@two_kernels
@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].odd])
def test_label_swap(name, kernel, seed):
    X, y = battery.data(name, seed)
    assert_same(fit(name, X, y, kernel), X, fit(name, X, -y, kernel), X, sign=-1)


@two_kernels
@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].targets == "classes"])
def test_renaming_classes_permutes_the_outputs(name, kernel, seed):
    X, y = battery.data(name, seed)
    renamed = np.array([2, 0, 1])
    f = fit(name, X, renamed[y], kernel).decision_function(X)
    np.testing.assert_allclose(
        f[:, renamed], fit(name, X, y, kernel).decision_function(X), atol=1e-8
    )


@pytest.mark.parametrize(
    ("name", "kernel"),
    [(name, "rbf") for name in METHODS]
    + [(name, "linear") for name in METHODS if battery.problem(name).has_free_bias],
)
def test_shift(name, kernel, seed):
    X, y = battery.data(name, seed)
    X = np.round(X * 1024) / 1024  # so that the shift itself is exact
    far = X + np.array([1e9, -3e7, 12345])
    assert_same(fit(name, X, y, kernel), X, fit(name, far, y, kernel), far)


@two_kernels
@pytest.mark.parametrize("name", [name for name in METHODS if METHODS[name].weighted])
def test_weights_are_repeats(name, kernel, seed):
    X, y = battery.data(name, seed)
    weight = np.random.default_rng(seed).integers(0, 4, len(y))
    repeated = fit(name, X.repeat(weight, axis=0), y.repeat(weight), kernel)
    assert_same(repeated, X, fit(name, X, y, kernel, sample_weight=weight), X)
    problem = METHODS[name].build(X, y, kernel=KERNELS[kernel], sample_weight=weight)
    for model in (problem.primal(), problem.dual()):
        assert model.problem.solve(solver="CLARABEL") == pytest.approx(repeated.objective, rel=1e-6)


@pytest.mark.parametrize("kernel", [kernel for kernel in KERNELS if kernel != "precomputed"])
@pytest.mark.parametrize("name", METHODS)
def test_sparse_is_dense(name, kernel, seed):
    X, y = battery.data(name, seed)
    extra = sparse.random_array((len(y), 30), density=0.05, rng=seed)
    S = sparse.hstack([sparse.csr_array(X), extra], format="csr")
    held_sparse, held_dense = fit(name, S, y, kernel), fit(name, S.toarray(), y, kernel)
    assert sparse.issparse(held_sparse.problem.X)
    assert_same(held_dense, S.toarray(), held_sparse, S)
    assert_same(held_dense, S, held_sparse, S.toarray())


@pytest.mark.parametrize("name", METHODS)
def test_precomputed_is_built_in(name, seed):
    X, y = battery.data(name, seed)
    kernel, new = RBF(gamma=0.4), X[:5] + 0.1
    if isinstance(battery.problem(name), EnclosingBall):  # new rows would need their K(x, x)
        new = X
    assert_same(fit(name, X, y, "rbf"), new, fit(name, kernel(X), y, "precomputed"), kernel(new, X))


@pytest.mark.parametrize("name", METHODS)
def test_solutions_pickle(name, seed):
    X, y = battery.data(name, seed)
    solution = fit(name, X, y, "rbf")
    solution.decision_function(X)
    assert_same(solution, X, pickle.loads(pickle.dumps(solution)), X)
