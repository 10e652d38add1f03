"""The Laplacian SVM, CCCP-TSVM and the boosted SVM."""

import numpy as np
import pytest
from scipy import sparse

from battery import KERNELS
from svmref import RBF, InputError, Linear, NotConvexError, Sigmoid, TooLargeError, certify, solve
from svmref.formulations import Laplacian, RampTransductive, SoftMargin
from svmref.solvers.exact import available, run_model
from svmref.solvers.transductive import boost

every_kernel = pytest.mark.parametrize("kernel", KERNELS)
two_kernels = pytest.mark.parametrize("kernel", [Linear(), RBF(0.4)], ids=["linear", "rbf"])
GRAPH = {"gamma_A": 0.02, "gamma_I": 3.0, "n_neighbors": 3, "C": 1.3}


def hinge(t):
    return np.maximum(0, 1 - t)


@every_kernel
@pytest.mark.parametrize("kind", [Laplacian, RampTransductive])
def test_solvers_and_unpolished_models_agree(build, kernel, kind):
    own = GRAPH if kind is Laplacian else {"C": 1.5, "C_star": 0.7}
    problem = build(kind, labelled=7, kernel=KERNELS[kernel], **own)
    first, *others = (solve(problem, name) for name in ("smo", "fast", "exact", *available()))
    f = first.decision_function(problem.rows)
    assert np.ptp(f) > 0.1
    for found in others:
        assert "failed" not in found.solver
        assert found.objective == pytest.approx(first.objective, rel=1e-11)
        np.testing.assert_allclose(found.decision_function(problem.rows), f, atol=1e-8)
    convex = getattr(first, "subproblem", problem)
    for solver in available():
        for model in (convex.primal(), convex.dual()):
            assert run_model(model, solver, tol=1e-11, iterations=200_000)
            assert model.problem.value == pytest.approx(first.objective, rel=1e-8)
            bound = certify(convex, alpha=convex.read(model)).dual
            assert bound == pytest.approx(first.objective, rel=1e-7)


@two_kernels
def test_the_laplacian_machine_has_the_stated_objective(build, kernel):
    problem = build(Laplacian, kernel=kernel, **GRAPH)
    found, graph = solve(problem, "smo"), problem.laplacian.toarray()
    assert not graph.sum(axis=1).any()
    assert np.linalg.eigvalsh(graph).min() > -1e-12
    f, a = found.decision_function(problem.rows), found.machine.coef[:, 0]
    norm2 = a @ kernel(problem.rows[found.machine.support]) @ a
    stated = 1.3 * hinge(problem.y * f[:6]).mean() + 0.02 * norm2 + 3 / 18**2 * f @ graph @ f
    assert found.objective == pytest.approx(stated, rel=1e-10)


@pytest.mark.parametrize("power", [2, 3])
def test_a_power_of_the_graph_is_the_same_in_all_three_statements(build, power):
    problem = build(Laplacian, kernel=RBF(0.4), power=power)
    optimum = solve(problem, "smo").objective
    for model in (problem.primal(), problem.dual()):
        assert run_model(model, "clarabel", tol=1e-12)
        assert model.problem.value == pytest.approx(optimum, rel=1e-8)


def test_the_default_penalties_ignore_the_scale_of_the_rows(blobs):
    X, y, U = blobs(u=30, labelled=7)
    f = [solve(Laplacian(t * X, y, t * U), "fast").decision_function(t * U) for t in (1e-4, 1, 1e4)]
    np.testing.assert_allclose(f[::2], [f[1], f[1]], atol=1e-9)


@two_kernels
def test_without_the_graph_it_is_the_svm(build, kernel):
    problem = build(Laplacian, kernel=kernel, gamma_A=0.02, gamma_I=0)
    found = solve(problem)
    plain = solve(SoftMargin(problem.X, problem.y, 1 / (2 * 0.02 * 6), kernel=kernel))
    assert found.objective == pytest.approx(2 * 0.02 * plain.objective, rel=1e-11)
    f = plain.decision_function(problem.rows)
    np.testing.assert_allclose(found.decision_function(problem.rows), f, atol=1e-9)


@two_kernels
@pytest.mark.parametrize("kind", [Laplacian, RampTransductive])
def test_row_order_label_swap_shift_sparse_and_precomputed(blobs, rng, kernel, kind):
    X, y, U = blobs(u=24, labelled=7)
    X, U = (np.pad(M, ((0, 0), (0, 9))) for M in (X, U))

    def run(X, y, U, kernel=kernel):
        return solve(kind(X, y, U, kernel=kernel), "fast").decision_function(U)

    p, q, K = rng.permutation(7), rng.permutation(24), kernel(np.vstack([X, U]))
    for same in (
        run(X[p], y[p], U[q])[np.argsort(q)],
        -run(X, -y, U),
        run(X + 1e5, y, U + 1e5),
        run(sparse.csr_array(X), y, sparse.csr_array(U)),
        run(K[:7], y, K[7:], "precomputed"),
    ):
        np.testing.assert_allclose(same, run(X, y, U), atol=1e-7)


@two_kernels
@pytest.mark.parametrize("s", [0, -0.3])
def test_cccp_descends_to_a_balanced_point(build, kernel, s):
    steps = 0
    for seed in range(5):
        problem = build(RampTransductive, seed, 40, 7, kernel=kernel, C=2.0, C_star=0.6, s=s)
        found = solve(problem, "smo")
        assert found.stop_reason == "the bound is tight"
        assert (found.history.objective.diff().dropna() <= 1e-10).all()
        steps += len(found.history) - 1

        f, a = found.decision_function(problem.rows), found.machine.coef[:, 0]
        assert f[7:].mean() == pytest.approx(1 / 7, abs=1e-10)
        J = a @ kernel(problem.rows[found.support]) @ a / 2 + 2 * hinge(problem.y * f[:7]).sum()
        J += 0.6 * np.minimum(1 + s, hinge(np.abs(f[7:]))).sum()
        assert found.objective == pytest.approx(J, rel=1e-9)
    assert steps > 2


@two_kernels
def test_each_boosting_round_shrinks_the_loss_as_promised(build, kernel):
    rounds = 0
    for seed in range(5):
        problem = build(seed=seed, u=30, labelled=20, kernel=kernel)
        committee, before = boost(problem, "smo"), 20 + 0.3 * 30
        for step in committee.steps:
            e = max(step["error"], 1e-10)
            assert step["objective"] <= before * 2 * np.sqrt(e * (1 - e)) * (1 + 1e-9)
            before, rounds = step["objective"], rounds + 1
        signs = [np.sign(member.decision_function(problem.rows)) for member in committee.members]
        F = committee.votes @ np.array(signs)
        loss = np.exp(-problem.y * F[:20]).sum() + 0.3 * np.exp(-np.abs(F[20:])).sum()
        assert before == pytest.approx(loss)
    assert rounds > 10
    assert boost(problem, "exact", n_rounds=2).votes == pytest.approx(committee.votes[:2])


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (Laplacian, "gamma_A", 0),
        (Laplacian, "gamma_I", -1),
        (Laplacian, "n_neighbors", 0),
        (Laplacian, "power", 9),
        (RampTransductive, "s", -1),
        (RampTransductive, "s", 0.1),
        (RampTransductive, "C_star", 0),
    ],
)
def test_impossible_parameters_are_named(build, kind, name, value):
    with pytest.raises(InputError, match=f"{name} must be"):
        build(kind, **{name: value})


@pytest.mark.parametrize("kind", [Laplacian, RampTransductive])
def test_what_cannot_be_solved_is_refused(build, kind, monkeypatch):
    with pytest.raises(NotConvexError):
        solve(build(kind, kernel=Sigmoid(0.2, -0.3)))
    monkeypatch.setattr("svmref.checks.memory_limit", lambda: 1e9)
    with pytest.raises(TooLargeError, match="10,006 rows"):
        solve(build(kind, u=10_000), "fast")
