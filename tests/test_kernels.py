import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from svmref import (
    RBF,
    ExponentialRBF,
    InputError,
    Linear,
    Polynomial,
    Sigmoid,
    TooLargeError,
    Wavelet,
    mercer_check,
    repair_gram,
    solve,
    stored,
)
from svmref.embedding import Embedding
from svmref.formulations import SoftMargin


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (Linear(), 16),
        (Polynomial(degree=3, gamma=0.5, coef0=2), 10**3),
        (RBF(gamma=0.1), np.exp(-2.5)),
        (ExponentialRBF(gamma=0.1), np.exp(-0.5)),
        (Sigmoid(gamma=0.1, coef0=-1), np.tanh(0.6)),
        (Wavelet(a=2), np.cos(1.75 * 1.5) * np.cos(1.75 * 2) * np.exp(-(1.5**2 + 2**2) / 2)),
    ],
    ids=repr,
)
def test_definitions(kernel, value):
    assert kernel([[1, 2]], [[4, 6]])[0, 0] == pytest.approx(value, rel=1e-14)


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize(("d", "density"), [(5, 1), (70, 0.1), (140, 1), (140, 0.3), (300, 0.05)])
@pytest.mark.parametrize(
    "kernel", [Linear(), Polynomial(3, 0.3, 1), RBF(0.2), RBF(400), Sigmoid(0.1, -1)], ids=repr
)
def test_compiled_products_match_the_definition(kernel, d, density, outputs, rng):
    X, Z = (sparse.random_array((n, d), density=density, rng=rng).tocsr() for n in (650, 300))
    X = sparse.vstack([X, 1.001 * Z[:50]], format="csr")  # near rows, for the narrow RBF
    X, Z = (X.toarray(), Z.toarray()) if density > 0.25 else (X, Z)
    K, coef, embedding = kernel(X, Z), rng.normal(size=(300, outputs)), Embedding(kernel, Z)
    coef[rng.random(coef.shape) < 0.3] = 0
    targets, sources = embedding(X), embedding.points
    size = np.abs(K).max()
    assert_allclose(targets.matrix(sources), K, atol=1e-12 * size)
    assert_allclose(targets.apply(sources, coef), K @ coef, atol=1e-11 * size)
    assert_allclose(embedding(X[-1:]).apply(sources, coef), K[-1:] @ coef, atol=1e-11 * size)
    assert_allclose(sources.diagonal(), kernel(Z).diagonal(), rtol=1e-12)
    single = sources.single()
    assert_allclose(
        single.apply(single, coef), kernel(Z) @ coef, atol=1e-3 * np.abs(kernel(Z)).max()
    )


@pytest.mark.parametrize(("d", "outputs"), [(12, 1), (12, 2), (140, 3)])
def test_the_symmetric_product_is_the_plain_one(d, outputs, rng):
    X, coef = rng.normal(size=(2100, d)), rng.normal(size=(2100, outputs))
    found = Embedding(RBF(1 / d), X).points.apply_to_self(coef)
    assert_allclose(found, RBF(1 / d)(X) @ coef, atol=1e-12)


def test_a_matrix_that_cannot_fit_is_refused():
    with pytest.raises(TooLargeError, match="2,000,000 × 2,000,000"):
        RBF()(np.zeros((2_000_000, 1)))


def test_exponential_is_accurate_over_its_whole_range():
    x = np.linspace(0, 24, 20001)[:, None]
    embedding = Embedding(RBF(1.0), np.zeros((1, 1)))
    values = embedding(x).matrix(embedding.points)
    assert (np.abs(values / np.exp(-(x**2)) - 1) <= 8e-16 * (1 + x**2)).all()


def test_accurate_sum_survives_cancellation():
    K, coef = (
        np.array([[1e16], [1.0], [-1e16], [1 + 2.0**-30]]),
        np.array([[1, 1, 1, 1 - 2.0**-30]]),
    )
    assert stored.accurate_sum(K, np.arange(4), coef.T.copy())[0, 0] == 2
    assert stored.accurate_sum(K[[3, 1]], np.arange(2), np.array([[1 - 2.0**-30], [-1]])) == -(
        2.0**-60
    )


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_mercer_check_is_relative(scale, rng):
    assert mercer_check(scale * RBF(0.01)(rng.normal(size=(60, 2))))
    assert not mercer_check(scale * Sigmoid()([[1], [2]]))
    assert not mercer_check(scale * np.array([[1, 0.5], [0, 1]])).symmetric


@pytest.mark.parametrize("method", ["clip", "shift"])
def test_a_repaired_matrix_is_solved_exactly(method, rng):
    K = repair_gram(Sigmoid(gamma=0.5)(rng.normal(size=(20, 2))), method)
    assert mercer_check(K).min_eigenvalue == pytest.approx(0, abs=1e-12)
    assert solve(SoftMargin(K, [1, -1] * 10, kernel="precomputed")).status == "optimal"


def test_a_free_bias_needs_only_conditional_definiteness(rng):
    X, y = rng.normal(size=(20, 2)), [1, -1] * 10
    K = -((X[:, None] - X) ** 2).sum(axis=2) / 2  # the linear kernel, but for terms in x or z alone
    assert not mercer_check(K)
    found = solve(SoftMargin(K, y, kernel="precomputed"))
    assert found.objective == pytest.approx(solve(SoftMargin(X, y)).objective, rel=1e-12)


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        ("precomputed", np.ones((2, 3)), "square"),
        ("precomputed", [[1, 0.5], [0, 1]], "not symmetric"),
        (lambda X, Z: 1.0, np.eye(2), "two sets of rows"),
        (lambda X, Z: np.full((2, 2), np.nan), np.eye(2), "NaN"),
        (Polynomial(degree=9), np.eye(2) * 1e30, "overflow"),
        ("rbf", np.eye(2), "such as RBF"),
    ],
)
def test_bad_kernels(kernel, X, message):
    with pytest.raises(InputError, match=message):
        solve(SoftMargin(X, [1, -1], kernel=kernel))
