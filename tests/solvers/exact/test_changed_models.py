import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression

import battery
import worked_examples as examples
from svmref import RBF, InputError, NotCertifiedError, solve
from svmref.formulations import Laplacian, Privileged, SoftMargin
from svmref.solvers.exact.changed import require_stock_decision
from svmref.solvers.exact.conic import ConicForm
from svmref.textbook import kkt_table, point_table


@pytest.fixture
def problem():
    return battery.problem("hinge-free")


def test_the_original_is_untouched(problem):
    model = problem.primal()
    before = str(model.problem)
    changed = model.with_constraints(positive=model.variables["w"] >= 0)
    changed.problem.solve(solver="CLARABEL")
    solve(model)
    assert str(model.problem) == before
    assert model.variables["w"].value is None
    assert model.constraints["margin"].dual_value is None


def test_non_negative_weights(problem):
    model = problem.primal()
    solution = solve(model.with_constraints(positive=model.variables["w"] >= 0))
    alpha, nu = solution.multipliers["margin"], solution.multipliers["positive"]
    assert nu.max() > 0.1
    assert solution.w == pytest.approx(problem.X.T @ (alpha * problem.y) + nu, abs=1e-12)
    assert nu * solution.w == pytest.approx(0, abs=1e-12)
    assert solution.decision_function(problem.X) == pytest.approx(
        problem.X @ solution.w + solution.b
    )
    assert kkt_table(solution, 1e-12)["holds"].all()
    assert point_table(solution)["slack"].to_numpy() == pytest.approx(solution.variables["xi"])


@pytest.mark.parametrize(
    "kernel", ["linear", pytest.param("rbf", marks=pytest.mark.slow), "precomputed"]
)
@pytest.mark.parametrize("name", battery.METHODS)
def test_an_unchanged_model_predicts_as_its_formulation(name, kernel):
    problem = battery.problem(name, kernel)
    generic, stock = solve(problem.primal()), solve(problem)
    assert generic.objective == pytest.approx(stock.objective, rel=1e-8)
    Z = problem.X if kernel == "precomputed" else problem.X + 0.3
    difference = generic.decision_function(Z) - stock.decision_function(Z)
    assert difference - (generic.b - stock.b) == pytest.approx(0, abs=1e-6)
    assert np.all(np.abs(generic.b - stock.b) <= np.ptp(stock.bias_interval, axis=-1) + 1e-6)


def test_a_kernel_that_is_positive_only_after_centring():
    X, y = battery.data("hinge-free")
    problem = SoftMargin(X, y, kernel=lambda X, Z: -((X[:, None] - Z) ** 2).sum(axis=2))
    expected = solve(problem).decision_function(X + 1)
    assert solve(problem.primal()).decision_function(X + 1) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_model_with_unlabelled_rows(kernel):
    X, y = battery.data("hinge-free")
    problem = Laplacian(X[:8], y[:8], X[8:], n_neighbors=3, kernel=battery.KERNELS[kernel])
    generic, stock = solve(problem.primal()), solve(problem)
    difference = generic.decision_function(X + 1) - stock.decision_function(X + 1)
    assert np.abs(difference).max() <= np.ptp(stock.bias_interval) + 1e-6


def test_changes_chain_by_the_names_of_variables(problem):
    model = problem.primal()
    xi, b = model.variables["xi"], model.variables["b"]
    changed = (
        model.with_terms(xi=problem.C * cp.sum_squares(xi) / 2)
        .with_constraints(slack=None)
        .with_terms(bias=cp.square(b) / 2)
    )
    stock = solve(problem.changed(loss="squared_hinge", bias="penalized"))
    assert list(changed.terms) == ["w", "xi", "bias"]
    assert solve(changed).multipliers["margin"] == pytest.approx(stock.alpha, abs=1e-10)


def test_the_logistic_loss(problem):
    model = problem.primal()
    loss = problem.C * cp.sum(cp.logistic(model.variables["xi"] - 1))
    solution = solve(model.with_terms(xi=loss).with_constraints(slack=None))
    peer = LogisticRegression(alpha=1 / problem.C, tol=1e-12).fit(problem.X, problem.y)
    assert solution.w == pytest.approx(peer.coef_[0], abs=1e-5)


def test_a_norm_constraint(problem):
    model = problem.primal()
    ball = cp.norm2(model.variables["w"]) <= 0.5
    solution = solve(model.with_terms(w=None).with_constraints(ball=ball))
    pull = problem.X.T @ (solution.multipliers["margin"] * problem.y)
    assert solution.multipliers["ball"] * solution.w / 0.5 == pytest.approx(pull, rel=1e-4)


def test_unscaled_data():
    X, y = load_breast_cancer(return_X_y=True)
    assert solve(SoftMargin(X, 2 * y - 1).primal()).objective == pytest.approx(48.87572571)


def test_the_solvers_status_does_not_decide(problem, monkeypatch):
    residuals = ConicForm.residuals
    monkeypatch.setattr(ConicForm, "residuals", lambda form, x, z: residuals(form, x * 1.0001, z))
    model = problem.primal()
    with pytest.raises(NotCertifiedError, match="KKT"):
        solve(model.with_terms(w=cp.norm(model.variables["w"])))


def test_refusals():
    model = examples.five_points.primal()
    w = model.variables["w"]
    changed = model.with_constraints(positive=w >= 0)
    for attempt, message in [
        (lambda: solve(model.with_constraints(far=cp.norm2(w) >= 1)), "'far'"),
        (lambda: model.with_constraints(slack=None), "only 'margin'"),
        (lambda: model.with_constraints(positive=True), "CVXPY constraint"),
        (lambda: model.with_terms(extra=w), "scalar"),
        (lambda: model.with_terms(extra=cp.Variable(name="w")), "Two variables"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()
    with pytest.raises(NotCertifiedError, match="infeasible"):
        solve(changed)
    assert "alpha" in model.dual().variables


LINE, SIDES = np.array([[0.0], [1], [3], [4]]), np.array([-1, -1, 1, 1])


def with_margin(problem, margin):
    """The model with the constraint ``margin(scores, b) >= -xi``."""
    model = problem.primal()
    w, b, xi = (model.variables.get(name) for name in ("w", "b", "xi"))
    return model.with_constraints(margin=margin(problem.phi @ w, b) >= -xi)


@pytest.mark.parametrize(
    "bias", [lambda b: -cp.Variable(name="gamma"), lambda b: -b, lambda b: 2 * cp.Variable()]
)
def test_the_bias_is_what_is_added_to_the_scores(bias):
    model = with_margin(SoftMargin(LINE, SIDES), lambda s, b: cp.multiply(SIDES, s + bias(b)) - 1)
    assert solve(model).decision_function(LINE) == pytest.approx([-2, -1, 1, 2])
    with pytest.raises(InputError, match="replaced the model's w or b"):
        require_stock_decision(model)


def test_a_margin_called_rho_is_no_bias():
    problem, rho = SoftMargin(LINE - 2, SIDES, C=0.25, bias="none"), cp.Variable(name="rho")
    model = with_margin(problem, lambda s, b: cp.multiply(SIDES, s) - rho)
    solution = solve(model.with_terms(rho=-0.75 * rho))
    assert solution.variables["rho"] == pytest.approx(2)
    assert solution.decision_function(LINE - 2) == pytest.approx([-2, -1, 1, 2])


def test_a_decision_function_in_doubt_is_asked_for():
    c = cp.Variable(name="c")
    model = with_margin(SoftMargin(LINE, SIDES), lambda s, b: cp.multiply(SIDES, s + b - c) - 1)
    with pytest.raises(InputError, match=r"b, c may or may not.*with_decision"):
        solve(model).decision_function(LINE)
    w, b = model.variables["w"], model.variables["b"]
    stated = solve(model.with_decision(lambda X: X @ w + b - c))
    assert stated.decision_function(LINE) == pytest.approx([-2, -1, 1, 2])
    with pytest.raises(InputError, match="variable d, which is not in the problem"):
        solve(model.with_decision(lambda X: X @ w + cp.Variable(name="d"))).decision_function(LINE)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_rows_coefficient_comes_from_every_part_that_holds_its_score(kernel):
    problem = battery.problem("hinge-free", kernel)
    model = problem.primal()
    w, b, xi = (model.variables[name] for name in ("w", "b", "xi"))
    u = 1 - cp.multiply(problem.y, problem.phi @ w + b)
    typed = solve(model.with_constraints(slack=None, beyond=-0.5 * u <= xi))
    loss = problem.C * cp.sum(cp.maximum(u, -0.5 * u))
    implied = solve(model.with_terms(xi=loss).with_constraints(slack=None, margin=None))
    net = typed.multipliers["margin"] - 0.5 * typed.multipliers["beyond"]
    assert net.min() < -0.1
    assert problem.y * typed.coefficients[:, 0] == pytest.approx(net, abs=1e-9)
    for solution in typed, implied:
        assert problem.phi.T @ solution.coefficients[:, 0] == pytest.approx(solution.variables["w"])
    assert typed.support.tolist() == np.flatnonzero(np.abs(net) > 1e-6).tolist()


@pytest.mark.parametrize(
    "term",
    [
        cp.norm1,
        lambda w: cp.square(w[1]),
        lambda w: cp.square(np.ones(w.size) @ w),
        lambda w: cp.sum(cp.pos(w - 100)),
        lambda w: cp.sum_squares(w - 1),
    ],
)
def test_a_kernel_refuses_single_coordinates(term):
    model = battery.problem("hinge-free", "rbf").primal()
    with pytest.raises(InputError, match=r"The term 'extra' \(.*\) uses single coordinates"):
        solve(model.with_terms(extra=term(model.variables["w"])))


def test_each_kernel_refuses_bounds_on_its_weights():
    X, y = battery.data("hinge-free")
    model = Privileged(X, y, X, kernel=RBF(0.4), kernel_star=RBF(0.2)).primal()
    for name in "w", "w_star":
        with pytest.raises(InputError, match="The constraint 'positive' uses single coordinates"):
            solve(model.with_constraints(positive=model.variables[name] >= 0))


def test_a_kernel_takes_norms_and_scores_in_any_order_of_the_rows():
    X, y = battery.data("hinge-free")

    def objective(order):
        problem = SoftMargin(X[order], y[order], kernel=RBF(0.4))
        model = problem.primal()
        w, near = model.variables["w"], cp.Variable(problem.phi.shape[1], name="near")
        scores = problem.phi[y[order] > 0] @ w
        model = model.with_terms(w=cp.sum(cp.square(w - near)) + cp.norm(near))
        return solve(
            model.with_constraints(low=cp.sum(scores) <= 1, ball=cp.norm(w) <= 2)
        ).objective

    assert objective(np.arange(24)) == pytest.approx(objective(np.arange(24)[::-1]), rel=1e-6)
