"""Many problems in one call state their own bounds, so hold them to each formulation's."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris

from svmref import RBF, SVC, Linear, Polynomial, Sigmoid, Wavelet, certify, limits, solve
from svmref._runtime.threads import cores
from svmref.formulations import LeastSquares, NuMargin, SoftMargin
from svmref.solvers.fast import small
from svmref.solvers.fast.batch import solve_subsets
from svmref.solvers.settings import Settings

METHODS = {
    "hinge": (SoftMargin, {"C": 2.0}),
    "squared": (SoftMargin, {"C": 2.0, "loss": "squared_hinge"}),
    "no bias": (SoftMargin, {"bias": "none"}),
    "penalized": (SoftMargin, {"loss": "squared_hinge", "bias": "penalized"}),
    "least squares": (LeastSquares, {"C": 3.0}),
    "nu": (NuMargin, {"nu": 0.6}),
}


class Pairs:
    """Three overlapping classes with weights, and the pairs among them."""

    def __init__(self, method, kernel, n, d=6, form=np.asarray, **changes):
        rng, classes = np.random.default_rng(0), np.arange(n) % 3
        self.X = form(rng.normal(size=(n, d)) + 1.5 * np.eye(3, d)[classes])
        self.weight, self.kernel = rng.uniform(0.5, 2, n), kernel
        self.method, arguments = METHODS[method]
        self.arguments = arguments | changes
        pairs = list(combinations(range(3), 2))
        self.rows = [np.flatnonzero(np.isin(classes, pair)) for pair in pairs]
        self.signs = [2.0 * (classes[r] == p[0]) - 1 for r, p in zip(self.rows, pairs, strict=True)]
        self.starts = np.cumsum([0, *map(len, self.rows)])
        self.whole = self.problem(np.arange(n), 2.0 * (classes == 0) - 1, nu=0.1)

    def problem(self, rows, y, factor=1.0, nu=None):
        arguments = dict(self.arguments, sample_weight=self.weight[rows], kernel=self.kernel)
        if "nu" in arguments:
            arguments["nu"] = nu or arguments["nu"]
        else:
            arguments["C"] = factor * arguments.get("C", 1.0)
        return self.method(self.X[rows], y, **arguments)

    def fit(self, factors=(1.0,), **settings):
        nus = np.full(3, self.arguments["nu"]) if "nu" in self.arguments else None
        flat = self.starts, np.concatenate(self.rows), np.concatenate(self.signs)
        return solve_subsets(self.whole, *flat, Settings(**settings), factors=factors, nus=nus)

    def each(self, fits, factors=(1.0,)):
        """Yield each problem with its multipliers, bias and certificate."""
        for f, factor in enumerate(factors):
            for s, (rows, y) in enumerate(zip(self.rows, self.signs, strict=True)):
                alpha = y * fits.beta[f, self.starts[s] : self.starts[s + 1]]
                yield self.problem(rows, y, factor), alpha, fits.b[f, s], fits.certificates[f][s]


def check_certificates(pairs, fits, tol, factors=(1.0,)):
    assert fits.solved.all()
    for problem, alpha, b, found in pairs.each(fits, factors):
        report = certify(problem, alpha=alpha, b=b)
        assert max(report.relative_gap, report.kkt_violation) <= tol
        assert found.dual == pytest.approx(report.dual, rel=1e-10)
        assert found.kkt_violation == pytest.approx(report.kkt_violation, abs=1e-11)
        if isinstance(problem, NuMargin):  # the formulation picks the best ρ, and we the multiplier
            assert report.primal <= found.primal + 1e-10 * abs(found.primal)
        else:
            assert found.primal == pytest.approx(report.primal, rel=1e-10)


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.2), Wavelet(3.0)], ids=repr)
@pytest.mark.parametrize("method", METHODS)
def test_a_small_fit_is_the_exact_paths_answer(method, kernel):
    pairs = Pairs(method, kernel, 90)
    fits = pairs.fit()
    check_certificates(pairs, fits, 2e-12)
    problem, alpha, b, _ = next(pairs.each(fits))
    exact = solve(problem)
    assert_array_equal(np.flatnonzero(alpha), exact.support)
    assert_allclose(alpha, exact.alpha, atol=1e-8)
    assert b == pytest.approx(exact.b, abs=1e-8)
    assert fits.rho[0, 0] == pytest.approx(problem.rho(alpha) if method == "nu" else 1)


@pytest.mark.parametrize("method", ["hinge", "penalized", "nu"])
@pytest.mark.parametrize(
    ("kernel", "shape", "settings"),
    [
        (RBF(0.2), {}, {"tol": 1e-3}),
        (RBF(0.2), {}, {"tol": 1e-8}),
        (Linear(), {"form": sparse.csr_array}, {"tol": 1e-3}),
        (Polynomial(2, 0.01, 1), {"d": 110}, {"tol": 1e-3}),
        (RBF(0.01), {"d": 110}, {"tol": 1e-3, "cache_size": 0.01}),
    ],
    ids=["float32", "float64", "linear", "stored", "a pair at a time"],
)
def test_each_certificate_is_the_formulations(method, kernel, shape, settings, monkeypatch):
    monkeypatch.setattr(limits, "EXACT_ROWS", 200)
    monkeypatch.setattr(limits, "FLOAT32_TERMS", 100)
    pairs = Pairs(method, kernel, 240, **shape)
    check_certificates(pairs, pairs.fit(**settings), settings["tol"])


@pytest.mark.parametrize("method", ["hinge", "squared"])
@pytest.mark.parametrize(("n", "tol"), [(90, 2e-12), (1050, 1e-3)])
def test_a_path_is_its_separate_solves(method, n, tol):
    pairs, factors = Pairs(method, RBF(0.1), n), [0.003, 0.01, 0.3, 7]
    check_certificates(pairs, pairs.fit(factors), tol, factors)


def test_newton_steps_finish_where_smo_would_crawl():
    pairs = Pairs("hinge", Linear(), 150, C=20.0)
    fits = pairs.fit()
    check_certificates(pairs, fits, 2e-12)
    assert fits.steps.max() < 15 * 100


@pytest.mark.parametrize("why", ["rounding", "size", "unbounded"])
def test_what_it_cannot_certify_is_left_unsolved(why, monkeypatch):
    if why == "size":
        monkeypatch.setattr(limits, "SMALL_TERMS", 40)
    kernel = Sigmoid(0.5, -1) if why == "unbounded" else RBF(0.003)
    assert not Pairs("squared", kernel, 90, C=1e9 if why == "rounding" else 1.0).fit().solved.any()


@pytest.mark.parametrize(("C", "offset"), [(1e3, 0), (1e12, 0), (1e3, 1e7)])
def test_the_gap_is_that_of_the_stored_numbers(C, offset):
    X, y = load_iris(return_X_y=True)
    X, y = X + offset, 2.0 * (y == 0) - 1
    model = SVC(kernel="linear", C=C).fit(X, y)
    w, b = [Fraction(value) for value in model.coef_[0]], Fraction(model.intercept_[0])
    f = [sum(Fraction(x) * v for x, v in zip(row, w, strict=True)) + b for row in X]
    loss = sum(max(1 - int(sign) * value, 0) for sign, value in zip(y, f, strict=True))
    primal, found = float(sum(v * v for v in w) / 2 + Fraction(C) * loss), model.certificate_
    assert (primal - found.dual) / primal <= found.relative_gap + 1e-11


def test_an_infeasible_nu_is_left_unsolved():
    assert Pairs("nu", RBF(0.2), 90, nu=0.999).fit().solved.sum() == 0


def test_an_indefinite_kernel_gives_stationary_points():
    fits = Pairs("hinge", Sigmoid(0.5, -1), 90).fit()
    assert fits.solved.all()
    assert {found.verdict() for found in fits.certificates[0]} == {"undecided"}


def test_a_dead_inner_loop_solves_nothing(monkeypatch):
    monkeypatch.setattr(small._solve_each, "dispatcher", small._solve_each.plain)
    for name in "_solve_path", "_solve_one":
        monkeypatch.setattr(small, name, getattr(small, name).plain)
    pairs = Pairs("hinge", RBF(0.2), 30)
    assert pairs.fit().solved.all()
    monkeypatch.setattr(small, "descend", lambda *arguments: 0)
    assert not pairs.fit().solved.any()


def test_results_repeat_whatever_the_threads():
    pairs, betas = Pairs("hinge", RBF(0.2), 1200), []
    for threads in (1, 2):
        with cores(threads):
            betas.append(pairs.fit().beta)
    assert_array_equal(*betas)


@pytest.mark.parametrize("most_stored", [0, 6000])
def test_large_pairs_of_wide_rows_are_solved_together(most_stored, monkeypatch):
    monkeypatch.setattr(limits, "STORED_COSTLY_ROWS", most_stored)
    pairs = Pairs("hinge", RBF(0.005), 1590, d=130)
    check_certificates(pairs, pairs.fit(), 1e-3)


def test_exactness_is_measured_against_the_size_of_the_scores():
    assert Pairs("nu", Linear(), 90, d=70, form=lambda X: 300 * X).fit().solved.all()
