"""The bounds hold, against the counts that they bound."""

import numpy as np
import pytest
from scipy import sparse

import battery
from svmref import RBF, InputError, Linear, NotSeparableError, solve
from svmref.formulations import HardMargin, SoftMargin
from svmref.textbook import bounds

BIASES = ["none", "unit", "radius"]


@pytest.mark.parametrize("bias", BIASES)
@pytest.mark.parametrize("seed", range(4))
def test_perceptron_separates_within_novikoffs_bound(bias, seed):
    X, y = battery.data("hard", seed)
    run = bounds.perceptron(X, y, bias)
    assert run.converged
    assert (y * (X @ run.w + run.b) > 0).all()
    np.testing.assert_allclose(run.w, (run.mistakes * y) @ X)
    assert 0 < run.updates <= bounds.novikoff_bound(X, y, bias)


def test_novikoffs_bound_is_reached_on_orthogonal_rows():
    X, y = sparse.eye_array(6, format="csr"), [1, -1] * 3
    assert bounds.perceptron(X, y, "none").updates == 6
    assert bounds.novikoff_bound(X, y, "none") == pytest.approx(6)


def test_the_bound_with_no_bias_does_not_cover_a_bias():
    X, y = [[10], [12]], [-1, 1]
    assert bounds.perceptron(X, y).updates == 233 > 12**2
    assert bounds.novikoff_bound(X, y) == pytest.approx(145 * 122)
    assert bounds.novikoff_bound(X, y, "radius") == pytest.approx(4 * 144)
    assert bounds.perceptron(X, y, "radius").b % 144 == 0


def test_perceptron_stops():
    with pytest.raises(NotSeparableError):
        bounds.perceptron([[0], [1], [2]], [-1, 1, -1])
    run = bounds.perceptron([[10], [12]], [-1, 1], max_updates=5)
    assert (run.updates, run.converged) == (5, False)


@pytest.mark.parametrize("kernel", [Linear(), RBF(gamma=2.0)], ids=["linear", "rbf"])
@pytest.mark.parametrize("name", ["hard", "squared_hinge-free"])
def test_leave_one_out_errors_are_bounded(name, kernel):
    X, y = battery.data(name, seed=1, n=16, d=20)
    problem = battery.METHODS[name].build(X, y, kernel=kernel)
    refits = (solve(problem.on_rows(np.delete(np.arange(16), i)), "fast") for i in range(16))
    errors = sum(y[i] * fit.decision_function(X)[i] <= 0 for i, fit in enumerate(refits))
    solution = solve(problem, "fast")
    assert 0 < errors <= bounds.support_vector_bound(solution)
    assert errors <= bounds.radius_margin_bound(solution)


def test_squared_hinge_is_measured_on_the_ridged_kernel():
    X, y = battery.data("squared_hinge-free")
    soft = solve(SoftMargin(X + 1e6, y, 2, "squared_hinge"), "fast")
    hard = solve(HardMargin(X @ X.T + np.eye(len(y)) / 2, y, kernel="precomputed"), "fast")
    assert bounds.radius_margin_bound(soft) == pytest.approx(bounds.radius_margin_bound(hard))


def test_bounds_refuse_what_they_do_not_cover():
    with pytest.raises(InputError, match="squared_hinge"):
        bounds.radius_margin_bound(solve(battery.problem("hinge-free"), "fast"))
    with pytest.raises(InputError, match="HardMargin or SoftMargin"):
        bounds.support_vector_bound(solve(battery.problem("nu"), "fast"))
    with pytest.raises(InputError, match="h < n"):
        bounds.vc_bound(0.1, n=10, h=10)


def test_vc_bound_falls_with_n_and_rises_with_h():
    table = np.array([[bounds.vc_bound(0.1, n, h) for h in (1, 5, 50)] for n in (60, 600, 6000)])
    assert (np.diff(table, axis=0) < 0).all()
    assert (np.diff(table, axis=1) > 0).all()
    assert bounds.vc_bound(0.25, 8, 1, eta=0.25) == pytest.approx(0.25 + (np.log(2) + 1 / 8) ** 0.5)
