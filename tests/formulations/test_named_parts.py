"""A model's variables and multipliers mean what their names say. Its value alone cannot show it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import battery
from svmref import solve
from svmref.formulations import Candidate
from svmref.solvers.exact import run_model

BINARY = ["hard", "hard-penalized", "hinge-free", "squared_hinge-free", "weighted", "least-squares"]


def solved(model):
    assert run_model(model, "clarabel", tol=1e-12)
    return {name: variable.value for name, variable in model.variables.items()}


@pytest.mark.parametrize("name", [*BINARY, "weston-watkins-free", "weston-watkins-penalized"])
def test_w_b_and_the_slacks(name):
    problem = battery.problem(name)
    solution, values = solve(problem), solved(problem.primal())
    assert np.abs(solution.b).max() > 1e-3
    assert_allclose(values["w"], solution.w, atol=1e-6)
    assert_allclose(values["b"], solution.b, atol=1e-6)
    if name in BINARY and not name.startswith("hard"):
        shortfall = 1 - problem.y * solution.decision_function(problem.X)
        expected = shortfall if "e" in values else np.maximum(shortfall, 0)
        assert_allclose(values.get("e", values.get("xi")), expected, atol=1e-5)


@pytest.mark.parametrize("name", [name for name in BINARY if "penalized" not in name])
def test_the_multiplier_of_the_balance_is_b(name):
    problem = battery.problem(name)
    model = problem.dual()
    solved(model)
    assert model.constraints["balance"].dual_value == pytest.approx(solve(problem).b, abs=1e-6)


def test_twin_planes():
    problem = battery.problem("twin")
    solution, values = solve(problem), solved(problem.primal())
    assert_allclose([values["u1"], values["u2"]], np.c_[solution.w, solution.b], atol=1e-6)


def test_a_separator_that_falls_short_is_charged_for_it():
    problem = battery.problem("hard")
    solution = solve(problem)
    best = problem.candidate_of(solution.w[:, None], np.array([solution.b]))
    assert problem.primal_value(best.scaled(1 / 2)) == pytest.approx(4 * solution.objective)
    assert problem.primal_value(Candidate(best.norm2, -best.scores, -best.b)) == np.inf
