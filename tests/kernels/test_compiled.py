import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from svmref import RBF, ExponentialRBF, Linear, Polynomial, Sigmoid, SVMError
from svmref.kernels.gram import Gram
from svmref.kernels.native import CompiledGram, panels
from svmref.kernels.native.packing import Packer
from svmref.machine import Machine


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(("d", "density"), [(5, 1), (70, 0.1), (140, 1), (140, 0.3), (300, 0.05)])
@pytest.mark.parametrize(
    "kernel",
    [
        Linear(),
        Polynomial(3, 0.3, 1),
        RBF(0.2),
        RBF(400),
        Sigmoid(0.1, -1),
        0.5 * RBF(0.2) + Linear() + 2,
        RBF(0.1) * (Polynomial(2, 0.1) + 3 * ExponentialRBF(0.1)),
    ],
    ids=repr,
)
def test_compiled_products_match_the_definition(kernel, d, density, outputs, rng):
    X, Z = (sparse.random_array((n, d), density=density, rng=rng).tocsr() for n in (650, 300))
    X = sparse.vstack([X, 1.001 * Z[:50]], format="csr")  # near rows, for the narrow RBF
    X, Z = (X.toarray(), Z.toarray()) if density > 0.25 else (X, Z)
    K, coef, packer = kernel(X, Z), rng.normal(size=(300, outputs)), Packer(kernel, Z)
    coef[rng.random(coef.shape) < 0.3] = 0
    targets, sources = packer(X), packer.points
    size = np.abs(K).max()
    assert_allclose(targets.matrix(sources), K, atol=1e-12 * size)
    assert_allclose(targets.apply(sources, coef), K @ coef, atol=1e-11 * size)
    assert_allclose(packer(X[-1:]).apply(sources, coef), K[-1:] @ coef, atol=1e-11 * size)
    assert_allclose(sources.diagonal(), kernel(Z).diagonal(), rtol=1e-12)
    single = sources.single()
    assert_allclose(
        single.apply(single, coef), kernel(Z) @ coef, atol=1e-3 * np.abs(kernel(Z)).max()
    )


@pytest.mark.parametrize(("d", "outputs"), [(12, 1), (12, 2), (140, 3)])
def test_the_symmetric_product_is_the_plain_one(d, outputs, rng):
    X, coef = rng.normal(size=(2100, d)), rng.normal(size=(2100, outputs))
    found = Packer(RBF(1 / d), X).points.apply_to_self(coef)
    assert_allclose(found, RBF(1 / d)(X) @ coef, atol=1e-12)


def test_exponential_is_accurate_over_its_whole_range():
    x = np.linspace(0, 24, 20001)[:, None]
    packer = Packer(RBF(1.0), np.zeros((1, 1)))
    values = packer(x).matrix(packer.points)
    assert (np.abs(values / np.exp(-(x**2)) - 1) <= 8e-16 * (1 + x**2)).all()


def _fit(kernel, X):
    gram = CompiledGram(kernel, X)
    return gram.single.take(np.arange(9)).square()


def _predict(kernel, X):
    n = X.shape[0]
    return Machine(kernel, X.shape[1], np.arange(n), X, np.ones((n, 1)), np.zeros(1))(X[:1])


@pytest.mark.parametrize(
    ("loop", "output", "dtype", "shape", "use"),
    [
        ("fill", 6, np.float64, (50, 3), _fit),
        ("fill", 6, np.float64, (1100, 3), _fit),
        ("fill", 6, np.float32, (1100, 3), _fit),
        ("apply", 8, np.float64, (1100, 3), _fit),
        ("apply", 9, np.float64, (1100, 3), _fit),
        ("apply", 8, np.float32, (1100, 3), _fit),
        ("evaluate", 5, np.float32, (1100, 3), _fit),
        ("finish", 5, np.float64, (50, 120), _fit),
        ("finish", 5, np.float32, (1100, 120), _fit),
        ("apply", 8, np.float64, (50, 3), _predict),
        ("fill", 6, np.float64, (50, 3), _predict),
        ("one_row", None, np.float64, (50, 3), _predict),
        ("finish", 5, np.float64, (50, 120), _predict),
    ],
)
@pytest.mark.parametrize("kind", [RBF, Polynomial, Sigmoid, lambda gamma: 2 * RBF(gamma) + 1])
def test_a_loop_that_is_one_percent_off_is_an_error(
    kind, loop, output, dtype, shape, use, monkeypatch, rng
):
    kernel, X, right = kind(gamma=1 / shape[1]), rng.normal(size=shape), getattr(panels, loop)
    use(kernel, X)  # passes, and compiles the loops that call this one

    def wrong(*arguments):
        result = right(*arguments)
        if any(getattr(value, "dtype", None) == dtype for value in arguments[:6]):
            (result if output is None else arguments[output])[:] *= 1.01
        return result

    wrong.pays = right.pays
    monkeypatch.setattr(panels, loop, wrong)
    with pytest.raises(SVMError, match="where its definition gives"):
        use(kernel, X)


def test_a_deferred_matrix_is_stored_on_request(rng):
    X = rng.normal(size=(40, 3))
    gram = CompiledGram(RBF(), X, deferred=True)
    assert gram.stored is None
    assert gram.single.dtype == np.float32
    gram.store()
    assert_allclose(gram.stored, RBF()(X), rtol=1e-12)
    assert np.shares_memory(gram.single.K, gram.stored)


def test_sparse_linear_panels_are_checked_too(monkeypatch, rng):
    X = sparse.random_array((50, 40), density=0.2, rng=rng, format="csr")
    _fit(Linear(), X)
    monkeypatch.setattr(panels, "fill", lambda *arguments: arguments[6].fill(1))
    with pytest.raises(SVMError, match="where its definition gives"):
        _fit(Linear(), X)


def test_a_wrong_constant_fails_the_fast_side_and_leaves_the_reference(monkeypatch, rng):
    X = rng.normal(size=(30, 2))
    monkeypatch.setattr("svmref.kernels.native.packing.LN2", 1.0)
    assert_allclose(Gram(RBF(0.5), X).matrix(), np.exp(-0.5 * ((X[:, None] - X) ** 2).sum(axis=2)))
    with pytest.raises(SVMError, match="solver='exact'"):
        CompiledGram(RBF(0.5), X)


@pytest.mark.parametrize("seed", range(60))
def test_rounding_raises_no_false_alarm(seed):
    rng = np.random.default_rng(seed)
    d, gamma = rng.choice([1, 4, 30, 150]), 10 ** rng.uniform(-6, 3)
    X = rng.normal(size=(160, d)) * 10 ** rng.uniform(-3, 3, rng.choice([1, d]))
    X[rng.random(160) < rng.choice([0, 0.4])] += 10 ** rng.uniform(0, 9)
    X[7] = X[0] + rng.normal(size=d) / (gamma * d) ** 0.5  # a near pair, among the sampled rows
    X = sparse.csr_array(X * (rng.random(d) < 0.5)) if seed % 3 == 0 else X
    degree, shift = int(rng.integers(1, 6)), rng.normal()
    for kernel in RBF(gamma), Polynomial(degree, gamma, shift), Sigmoid(gamma, shift):
        gram = CompiledGram(kernel, X, exact=False)
        assert len(gram.single) == 160
        assert np.isfinite(_predict(kernel, X)).all()


def test_the_sigmoid_keeps_its_digits_near_zero_and_saturates():
    x = np.geomspace(1e-30, 1e6, 4001)[:, None]
    x[::2] *= -1
    packer = Packer(Sigmoid(), np.ones((1, 1)))
    assert_allclose(packer(x).matrix(packer.points), np.tanh(x), rtol=1e-15)


@pytest.mark.parametrize("sparse_side", [None, 0, 1])
def test_panels_take_wide_full_rows_beside_sparse_ones(sparse_side, rng):
    sides = [rng.normal(size=(n, 150)) for n in (70, 45)]
    packer = Packer(RBF(0.01), sides[1], blas=False)
    if sparse_side is not None:  # its features are then met out of order
        sides[sparse_side][0, :100] = 0
        sides[sparse_side] = sparse.csr_array(sides[sparse_side])
    packer.centre, K = np.zeros(150), RBF(0.01)(*sides)
    targets, sources = map(packer, sides)
    assert_allclose(targets.matrix(sources), K, rtol=1e-12)
    assert_allclose(targets.apply(sources, np.eye(45)), K, rtol=1e-12)
    assert_allclose(targets.take(slice(3)).columns(sources), K[:3].T, rtol=1e-12)
