"""``crosscheck``, and ``solve``'s own check of the dual. Planted faults must be named."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import battery
from svmref import RBF, ContradictionError, crosscheck, solve
from svmref.formulations import (
    HardMargin,
    L1Margin,
    Laplacian,
    RampTransductive,
    SoftMargin,
    Transductive,
)
from svmref.solvers.crosscheck import models as checker
from svmref.solvers.exact import available, backends, driver
from svmref.solvers.fast.unaided import hand_written

STATEMENTS = ["primal", "dual", "standard form"]


@pytest.fixture
def problem(rng):
    X = rng.normal(size=(30, 2))
    return SoftMargin(X, np.sign(X[:, 0] + rng.normal(size=30) + 0.7), C=3, kernel=RBF(0.5))


def wrong(problem):
    table = crosscheck(problem)
    return list(table.index[table.status == "disagrees"])


def misstate(monkeypatch, names, factor):
    def at_another_C(right):
        return lambda self, *arguments: right(self.changed(C=factor * self.C), *arguments)

    for name in names:
        monkeypatch.setattr(SoftMargin, name, at_another_C(getattr(SoftMargin, name)))


def amend(monkeypatch, name, change):
    right = getattr(SoftMargin, name)
    monkeypatch.setattr(SoftMargin, name, lambda self: change(self, right(self)))


def test_each_statement_and_solver_has_a_row(problem):
    table = crosscheck(problem)
    assert list(table.index)[:6] == [*STATEMENTS, *available()[:2], "smo"]
    assert set(table.status) == {"agrees"}
    assert table.objective.to_numpy() == pytest.approx(solve(problem).objective, rel=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", battery.METHODS)
def test_every_method_agrees(name, kernel):
    table = crosscheck(battery.problem(name, kernel, n=18).changed())
    assert set(table.status) == {"agrees"}, table.note.tolist()


@pytest.mark.parametrize("factor", [0.1, 0.99, 1.01])
@pytest.mark.parametrize("name", ["primal", "dual", "standard_form", "primal_value"])
def test_the_odd_statement_is_named(problem, monkeypatch, name, factor):
    misstate(monkeypatch, [name], factor)
    table = crosscheck(problem)
    (odd,) = table[table.status != "agrees"].itertuples()
    assert (odd.Index, odd.status) == (name if name in STATEMENTS else "standard form", "disagrees")
    assert f"{name}()" in odd.note


def test_two_models_with_one_mistake_are_both_named(problem, monkeypatch):
    misstate(monkeypatch, ["primal", "dual"], 0.1)
    assert wrong(problem) == ["primal", "dual"]


def test_a_lost_equality(problem, monkeypatch):
    amend(monkeypatch, "dual", lambda _, model: model.with_constraints(balance=None))
    assert wrong(problem) == ["dual"]
    with pytest.raises(ContradictionError, match="beyond the optimum"):
        solve(problem)


def test_a_sign_that_leaves_the_optimal_value_alone(problem, monkeypatch):
    def minus_b(self, model):
        w, b, xi = (model.variables[name] for name in ("w", "b", "xi"))
        return model.with_constraints(margin=cp.multiply(self.y, self.phi @ w - b) >= 1 - xi)

    amend(monkeypatch, "primal", minus_b)
    assert wrong(problem) == ["primal"]


@pytest.mark.parametrize("solver", ["exact", *available()])
@pytest.mark.parametrize("factor", [0.1, 0.99, 1.01, 10])
@pytest.mark.parametrize("name", ["dual", "standard_form"])
def test_solve_refuses_a_dual_that_contradicts_the_standard_form(
    problem, monkeypatch, name, factor, solver
):
    misstate(monkeypatch, [name], factor)
    with pytest.raises(ContradictionError, match=r"SoftMargin\.dual\(\) contradicts its standard"):
        solve(problem, solver)


def test_dead_smo(problem, monkeypatch):
    monkeypatch.setattr("svmref.solvers.smo.block.Block.descend", lambda *arguments: 0)
    monkeypatch.setattr("svmref.solvers.fast.small.solve", lambda *arguments: None)
    assert set(wrong(problem)) == {"smo", "small"} & set(hand_written(problem))


@pytest.mark.parametrize("answer", ["none", "zeros"])
def test_a_dead_general_solver_disagrees_and_gets_no_credit(problem, monkeypatch, answer):
    def run_model(model, solver, *rest, **options):
        solved = backends.run_model(model, solver, *rest, **options)
        for variable in model.variables.values() if solver == "osqp" else ():
            variable.value = np.zeros(variable.shape)
        return solved and (solver != "osqp" or answer == "zeros")

    for module in (checker, driver):
        monkeypatch.setattr(module, "run_model", run_model)
    assert wrong(problem) == ["osqp"]
    assert [solve(problem, name).solver for name in ("osqp", "clarabel")] == [
        "crossover",
        "clarabel",
    ]


def test_a_dead_crossover(problem, monkeypatch):
    monkeypatch.setattr(driver, "crossover", lambda point, limit: (point, 0, True))
    assert wrong(problem) == ["standard form"]


def test_an_inaccurate_solver_is_unconfirmed_and_a_wrong_model_still_shows(monkeypatch):
    X, y = load_breast_cancer(return_X_y=True)
    problem = SoftMargin(X[:100], 2 * y[:100] - 1, C=100)
    monkeypatch.setattr(
        backends,
        "_options",
        lambda solver, *_: {"max_iter" + "s" * (solver == "ecos"): 75 if solver == "osqp" else 9},
    )
    table = crosscheck(problem)
    assert table.status["osqp"] == "unconfirmed"
    assert "disagrees" not in set(table.status)
    misstate(monkeypatch, ["dual"], 1e-3)
    assert wrong(problem) == ["dual"]


@pytest.mark.parametrize("name", ["svdd", "one-class", "nu", "lee-lin-wahba-none"])
@pytest.mark.parametrize(("scale", "shift"), [(1e4, 0), (1e-6, 0), (1, 1e6)])
def test_wild_scales_raise_no_alarm(name, scale, shift):
    X, y = battery.data(name)
    assert not wrong(battery.METHODS[name].build(scale * X + shift, y))


def test_a_large_problem_is_checked_on_the_rows_that_matter(monkeypatch, rng):
    X = rng.normal(size=(1500, 2))
    problem = SoftMargin(X, np.sign(X[:, 0]), kernel=RBF(0.1), C=10)
    assert set(crosscheck(problem).status[STATEMENTS]) == {"agrees"}
    misstate(monkeypatch, ["primal"], 1.01)
    assert wrong(problem) == ["primal"]


def test_with_no_standard_form_the_models_are_held_to_each_other(monkeypatch):
    problem, right = L1Margin(*battery.data("weighted")), L1Margin.dual
    table = crosscheck(problem)
    assert (list(table.index[:2]), set(table.status)) == (["primal", "dual"], {"agrees"})
    monkeypatch.setattr(L1Margin, "dual", lambda self: right(self.changed(C=1.01)))
    assert wrong(problem) == ["primal", "dual"]


def test_overlapping_classes_have_no_hard_margin():
    assert set(crosscheck(HardMargin([[0], [1], [2]], [1, -1, 1])).status) == {"not separable"}


def test_a_transductive_problem_is_checked_at_its_final_labels():
    table = crosscheck(Transductive([[2], [-2]], [1, -1], [[1], [-1], [0.2]], n_positive=2))
    assert table.objective["standard form"] == pytest.approx(1.28, rel=1e-12)


@pytest.mark.parametrize("power", [None, 1, 4, 8])
def test_the_other_semi_supervised_problems_raise_no_alarm(power):
    X, y = battery.data("hard", n=60)
    data = X[:10], y[:10], X[10:]
    problem = Laplacian(*data, power=power) if power else RampTransductive(*data)
    for kernel in (problem.kernel, RBF(0.4)):
        assert not wrong(replace(problem, kernel=kernel))
        solve(replace(problem, kernel=kernel))
