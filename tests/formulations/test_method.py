"""``@method``: what a primal gets, and what it is told when it cannot have it."""

import pickle
import tracemalloc
from dataclasses import dataclass
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import battery
from svmref import (
    RBF,
    InputError,
    Linear,
    NotCertifiedError,
    Polynomial,
    certify,
    crosscheck,
    solve,
    solve_path,
)
from svmref import formulations as F
from svmref.formulations import Formulation, Model, method
from svmref.reduction.slacks import Slacks
from svmref.reduction.standard import Reduction
from svmref.solvers.exact.backends import available

X, Y = battery.data("hinge-free")
T = X[:, 0] - X[:, 1] ** 2 / 2
NEW = X[:7] + 0.3
SQUARE = Polynomial(degree=2, coef0=0)


def products(X):
    """The feature vectors of ``SQUARE``."""
    return np.einsum("ia,ib->iab", X, X).reshape(len(X), -1)


@method
def Pinball(X, y, C=1.0, tau=0.5):
    w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")

    def f(X):
        return X @ w + b

    u = 1 - cp.multiply(y, f(X))
    loss = cp.sum(cp.maximum(u, -tau * u))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + C * loss)), f


def typed(cost, constraints=lambda X, y, w, f: [], **options):
    """A method with f = X @ w + b, from a function for its objective and one for constraints."""

    def primal(X, y):
        w, b = cp.Variable(X.shape[1], name="w"), cp.Variable(name="b")
        parts = X, y, w, X @ w + b
        return cp.Problem(cp.Minimize(cost(*parts)), constraints(*parts)), lambda X: X @ w + b

    return method(primal, **options)


def svm(X, y, w, f):
    return cp.sum_squares(w) / 2 + cp.sum(cp.pos(1 - cp.multiply(y, f)))


def assert_is_plain_cvxpy(made, y, solver="exact", kernel=SQUARE, explicit=products):
    plain, f = made.declaration.function(explicit(X), y)
    expected, found = plain.solve("CLARABEL"), solve(made(X, y, kernel=kernel), solver)
    assert found.objective == pytest.approx(expected, rel=1e-6)
    assert np.ptp(found.decision_function(NEW) - f(explicit(NEW)).value, axis=0).max() < 2e-3
    return found


def test_the_pinball_loss_is_one_box_for_each_row():
    qp = Pinball(X, Y, C=10, tau=0.2, kernel=RBF(0.5)).qp
    assert_allclose([qp.lower, qp.upper, qp.p], np.repeat([[-2], [10], [-1]], len(Y), axis=1))
    assert_allclose(qp.directions[:, 0], Y)
    assert qp.equalities.total.tolist() == [0]


def test_a_case_solved_by_hand():
    # At w = ½ the margins are 1, ½, ½, 1, and the cost's slope jumps from −2½ to ½.
    found = solve(Pinball([[-2], [-1], [1], [2]], [-1, -1, 1, 1], C=0.5, tau=0.5))
    assert (found.w[0], found.b, found.objective) == pytest.approx((0.5, 0, 0.625))


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.5)], ids=repr)
def test_it_is_a_formulation_like_any_other(kernel):
    problem = Pinball(X, Y, C=3, kernel=kernel)
    found = solve(pickle.loads(pickle.dumps(problem)), "fast")
    assert problem.dual().problem.solve("CLARABEL") == pytest.approx(found.objective, rel=1e-7)
    assert set(crosscheck(problem).status) == {"agrees"}
    assert solve_path(problem, [1, 3])[1].objective == pytest.approx(found.objective)
    assert certify(problem, alpha=found.alpha, b=found.b).verdict() == "optimal"
    assert certify(problem, alpha=found.alpha, b=found.b + 0.1).verdict() == "suboptimal"
    restored = pickle.loads(pickle.dumps(found))
    assert_allclose(restored.decision_function(NEW), found.decision_function(NEW))


def test_weights_are_judged_with_the_other_scalars_of_the_multipliers():
    problem = typed(nu_tube(0.5), task="regression")(X, T)
    found = solve(problem)
    assert certify(problem, alpha=found.alpha, w=found.w, b=found.b).verdict() == "optimal"
    assert certify(problem, alpha=found.alpha, w=1.1 * found.w, b=found.b).verdict() == "suboptimal"


@pytest.mark.parametrize("solver", [*available(), "smo"])
def test_any_named_solver(solver):
    model = F.SoftMargin(X, Y, kernel=RBF(0.4)).primal()
    changed = model.with_terms(xi=cp.sum_squares(model.variables["xi"]) / 2)
    found = solve(changed, solver)
    assert found.solver == solver
    stock = solve(F.SoftMargin(X, Y, loss="squared_hinge", kernel=RBF(0.4)))
    assert_allclose(found.multipliers["margin"], stock.alpha, atol=1e-9)
    assert changed.dual().problem.solve("CLARABEL") == pytest.approx(stock.objective, rel=1e-7)


@dataclass(frozen=True, eq=False, repr=False)
class OnlyPrimal(Formulation):
    y: np.ndarray
    C: float = 1.0

    def primal(self):
        v, c = cp.Variable(self.phi.shape[1], name="v"), cp.Variable(name="c")
        return Model.of(cp.Minimize(svm(None, self.y, v, self.phi @ v - c) * self.C), {})


def test_a_subclass_that_gives_only_its_primal():
    problem, stock = OnlyPrimal(X, Y, kernel=RBF(0.4)), solve(F.SoftMargin(X, Y, kernel=RBF(0.4)))
    assert_allclose(solve(problem, "smo").decision_function(NEW), stock.decision_function(NEW))
    assert problem.dual().problem.solve("CLARABEL") == pytest.approx(stock.objective, rel=1e-7)
    assert solve_path(problem, [2])[0].objective == pytest.approx(2 * stock.objective)


class Doubled(F.SoftMargin):
    def primal(self):
        model = super().primal()
        return model.with_terms(xi=2 * model.terms["xi"])


class Retyped(F.SoftMargin):
    def primal(self):
        return F.SoftMargin(self.X, self.y, 2 * self.C, kernel=self.kernel).primal()


@pytest.mark.parametrize("made", [Doubled, Retyped])
def test_a_subclass_that_overrides_only_its_primal_is_solved_by_that(made):
    problem, stock = made(X, Y, kernel=RBF(0.4)), solve(F.SoftMargin(X, Y, 2, kernel=RBF(0.4)))
    for found in solve(problem), solve(problem, "fast"), solve_path(problem, [0.5, 1])[1]:
        assert found.objective == pytest.approx(stock.objective)
    assert certify(problem, alpha=stock.alpha).verdict() == "optimal"
    assert (
        certify(problem, alpha=solve(F.SoftMargin(X, Y, kernel=RBF(0.4))).alpha).verdict()
        == "suboptimal"
    )
    assert crosscheck(problem).status["primal"] == "disagrees"  # with the dual that it inherits


def test_a_methods_own_model_can_be_changed():
    model = Pinball(X, Y, tau=0, kernel=RBF(0.4)).primal()
    found = solve(model.with_terms(bias=cp.square(model.variables["b"]) / 2), "fast")
    stock = solve(F.SoftMargin(X, Y, bias="penalized", kernel=RBF(0.4)))
    assert_allclose(found.decision_function(NEW), stock.decision_function(NEW), atol=1e-9)


def test_the_kernel_matrix_is_never_formed():
    rows = np.random.default_rng(0).normal(size=(6000, 2))
    problem = Pinball(rows, np.sign(rows[:, 0]), kernel=RBF(0.5))
    tracemalloc.start()
    size = problem.qp.size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * size**2 / 20


def test_rows_far_from_the_origin_and_sparse_rows():
    near = solve(Pinball(X, Y))
    assert_allclose(solve(Pinball(X + 1e5, Y), "fast").w, near.w, atol=1e-8)
    assert_allclose(solve(Pinball(sparse.csr_array(X), Y), "fast").w, near.w, atol=1e-10)


def test_the_gap_is_that_of_the_numbers_returned():
    times = 1.7e9 + np.sort(np.random.default_rng(0).choice(10**5, 200, replace=False))
    y = np.repeat([-1, 1], 100)
    found = solve(Pinball(times[:, None], y, tau=0), "fast")
    w, b = Fraction(found.w[0]), Fraction(found.b)
    value = w**2 / 2 + sum(
        max(0, 1 - int(s) * (w * int(t) + b)) for s, t in zip(y, times, strict=True)
    )
    excess = float(value * int(times[100] - times[99]) ** 2 / 2 - 1)
    assert excess <= found.certificate.relative_gap + 1e-12 < 1e-6
    assert found.margin == pytest.approx((times[100] - times[99]) / 2)


def test_bounds_and_zeros_of_the_weights_are_exact():
    made = typed(
        lambda X, y, w, f: svm(X, y, w, f) + 3 * cp.norm1(w), lambda X, y, w, f: [w <= 0.4]
    )
    rows, y = battery.data("hinge-free", n=1500, d=8)
    found = solve(made(rows / 20, y), "fast")
    assert found.w.max() == 0.4
    assert 0 < np.count_nonzero(found.w) < 8


def nu_tube(nu):
    def cost(X, y, w, f):
        width = cp.Variable(nonneg=True)
        return cp.sum_squares(w) / 2 + nu * len(X) * width + cp.sum(cp.pos(cp.abs(y - f) - width))

    return cost


def laplacian(X, y, w, f):
    path = sparse.diags_array([1.0, -1.0], offsets=[0, 1], shape=(len(X) - 1, len(X)))
    return svm(X, y, w, f) + cp.quad_form(f, cp.psd_wrap(path.T @ path))


PIECEWISE = {
    "a tube of free width": (nu_tube(0.5), T),
    "a tube that closes": (nu_tube(1.3), T),
    "the largest residual": (lambda X, y, w, f: cp.norm(w) ** 2 + 5 * cp.norm(y - f, "inf"), T),
    "the worst losses": (lambda X, y, w, f: cp.sum(w**2) + cp.sum_largest(cp.abs(y - f), 9), T),
    "a graph": (laplacian, Y),
    "signed rows": (lambda X, y, w, f: svm(X, 1, w, (y[:, None] * X) @ w), Y),
    "centred rows": (lambda X, y, w, f: svm(X, y, w, (X - X.mean(axis=0)) @ w), Y),
    "stacked rows": (lambda X, y, w, f: svm(X, 1, w, np.vstack([X[y > 0], -X[y < 0]]) @ w), Y),
    "a loop": (lambda X, y, w, f: sum(svm(X, y[i], w, X[i] @ w) for i in range(8)), Y),
    "a running sum": (lambda X, y, w, f: svm(X, y, w, f) + cp.norm1(cp.cumsum(f - y)), Y),
}


@pytest.mark.parametrize("name", PIECEWISE)
def test_other_ways_to_type_a_piecewise_model(name):
    cost, y = PIECEWISE[name]

    def anchored(X, y, w, f):  # b must be in the problem, even where the loss leaves it out
        return cost(X, y, w, f) + cp.square(f[0] - X[0] @ w)

    made = typed(anchored, task="regression")
    assert_is_plain_cvxpy(made, y, "fast")
    assert_is_plain_cvxpy(made, y, "fast", Linear(), np.asarray)


def semidefinite(X, y, w, f):
    return svm(X, y, w, f) + cp.lambda_max(cp.bmat([[f[0], f[1]], [f[1], f[2]]]))


def scatter(X, y, w, f):
    return svm(X, y, w, f) + cp.quad_form(w, cp.psd_wrap(np.cov(X.T)))


CONES = {
    "second-order": lambda X, y, w, f: svm(X, y, w, f) + cp.norm(w),
    "exponential": lambda X, y, w, f: cp.sum_squares(w) + cp.sum(cp.logistic(-cp.multiply(y, f))),
    "semidefinite": semidefinite,
    "inner products": scatter,
}


@pytest.mark.parametrize("name", CONES)
def test_any_convex_model_takes_the_exact_path(name):
    made = typed(CONES[name])
    found, problem = assert_is_plain_cvxpy(made, Y), made(X, Y, kernel=SQUARE)
    assert (found.solver, problem.has_standard_form) == ("clarabel", False)
    assert found.certificate.verdict() == "optimal"
    assert problem.dual().problem.solve("CLARABEL") == pytest.approx(found.objective, rel=1e-6)


@pytest.mark.parametrize("solver", available()[1:])
def test_a_general_solver_by_name(solver):
    assert assert_is_plain_cvxpy(typed(CONES["exponential"]), Y, solver).solver == solver
    one_norm = typed(lambda X, y, w, f: cp.norm1(w) + cp.sum(cp.pos(1 - cp.multiply(y, f))))
    assert solve(one_norm(X, Y), "osqp").objective == pytest.approx(solve(one_norm(X, Y)).objective)


def test_a_maximum_keeps_its_sign():
    @method
    def Best(X, y):
        w, b = cp.Variable(X.shape[1]), cp.Variable()
        return cp.Problem(cp.Maximize(3 - svm(X, y, w, X @ w + b))), lambda X: X @ w + b

    assert solve(Best(X, Y)).objective == pytest.approx(3 - solve(F.SoftMargin(X, Y)).objective)


def test_a_decision_function_that_needs_the_length_of_a_new_row():
    @method(task="one-class")
    def Ball(X, C=0.15):
        c, t = cp.Variable(X.shape[1]), cp.Variable()

        def f(X):
            return t + 2 * X @ c - (X**2).sum(axis=1)

        return cp.Problem(cp.Minimize(cp.sum_squares(c) + t + C * cp.sum(cp.neg(f(X))))), f

    ours, stock = (solve(made(X, C=0.15, kernel=RBF(0.4))) for made in (Ball, F.EnclosingBall))
    machine = pickle.loads(pickle.dumps(ours.machine))
    assert_allclose(machine(NEW)[:, 0], stock.decision_function(NEW), atol=1e-7)


@pytest.mark.parametrize(
    ("owner", "name", "fault"),
    [
        (Reduction, "_find_offset", lambda self: setattr(self, "upper", 1.05 * self.upper)),
        (Reduction, "_find_offset", lambda self: setattr(self, "upper", 0.95 * self.upper)),
        (Reduction, "_find_offset", lambda self: setattr(self, "p", 1.05 * self.p)),
        (Reduction, "_find_offset", lambda self: setattr(self, "total", self.total + 0.1)),
        (Reduction, "_find_offset", lambda self: self.directions.__imul__(1.05)),
        (Slacks, "_find_tubes", lambda self: self.base.__imul__(1.05)),
    ],
)
def test_a_fault_in_the_reduction_is_a_refusal(owner, name, fault, monkeypatch):
    step = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda self: (step(self), fault(self)))
    with pytest.raises(NotCertifiedError):
        solve(Pinball(X, Y, kernel=RBF(0.5)), "fast", tol=1e-6)


def plus(term):
    return typed(lambda X, y, w, f: svm(X, y, w, f) + term(X, w))


REFUSALS = [
    (plus(lambda X, w: -cp.norm(w)), r"The term 'w' \(norm\) makes the model non-convex"),
    (plus(lambda X, w: cp.norm1(w)), r"The term 'w' \(norm1\) uses single coordinates"),
    (plus(lambda X, w: cp.square(w[0])), r"\(power\) uses single coordinates"),
    (plus(lambda X, w: cp.sum_squares(X**2 @ w)), "NumPy call on the entries"),
    (plus(lambda X, w: cp.square(X[:, 0] @ (X @ w))), "NumPy call on the entries"),
    (plus(lambda X, w: cp.square(X.reshape(24, 3)[0] @ w)), "X.reshape.* cannot work in feature"),
    (
        plus(lambda X, w: cp.square(cp.Variable(X.shape[1] + 1)[0])),
        "a bias is a variable of its own",
    ),
    (plus(lambda X, w: np.random.default_rng().random() * cp.norm(w)), "Seed any random numbers"),
    (plus(lambda X, w: cp.Variable()), "unbounded"),
    (typed(lambda X, y, w, f: cp.sum_squares(w) + cp.sum(cp.pos(f)) + 2 * cp.sum(f)), "unbounded"),
    (typed(svm, lambda X, y, w, f: [f[0] >= 1, f[0] <= 0]), "infeasible"),
    (typed(svm, lambda X, y, w, f: [cp.sum(f) >= 24, f <= 0]), "infeasible"),
    (typed(svm, lambda X, y, w, f: [w >= 0]), "The constraint 'constraint_1' uses single"),
]


@pytest.mark.parametrize("solver", ["exact", "fast"])
@pytest.mark.parametrize(("made", "message"), REFUSALS)
def test_a_bad_model_is_told_why(made, message, solver):
    with pytest.raises(InputError, match=message):
        solve(made(X, Y, kernel=RBF(0.4)), solver)


@pytest.mark.parametrize("kernel", [Linear(), SQUARE, RBF(0.4)], ids=repr)
def test_a_hard_margin_on_classes_that_overlap(kernel):
    hard = typed(lambda X, y, w, f: cp.sum_squares(w), lambda X, y, w, f: [cp.multiply(y, f) >= 1])
    with pytest.raises(InputError, match=r"infeasible\. These cannot all hold: the constraint"):
        solve(hard(np.vstack([X, X[:1]]), np.append(Y, -Y[0]), kernel=kernel), "fast")


def test_the_fast_path_names_the_term_that_it_cannot_take():
    for name, message in [
        ("exponential", r"The term 'w_b' \(logistic\) uses logistic, .* no fast form"),
        ("inner products", "The line .*np.cov.* needs the feature vectors"),
    ]:
        with pytest.raises(InputError, match=message):
            solve(typed(CONES[name])(X, Y, kernel=RBF(0.4)), "fast")


@pytest.mark.parametrize("kernel", [Linear(), RBF(0.4)], ids=repr)
@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (lambda problem, w: problem, "must return its cvxpy.Problem and its decision function"),
        (
            lambda problem, w: (problem, lambda X: X @ w + cp.Variable(name="c")),
            "variable c, which",
        ),
        (lambda problem, w: (problem, lambda X: cp.sum(X @ w)), "an entry or a row for each row"),
    ],
)
def test_a_bad_decision_function_is_told_why(ending, message, kernel):
    def primal(X, y):
        w = cp.Variable(X.shape[1])
        return ending(cp.Problem(cp.Minimize(svm(X, y, w, X @ w))), w)

    with pytest.raises(InputError, match=message):
        solve(method(primal)(X, Y, kernel=kernel))


def test_a_bad_declaration_or_argument_is_told_why():
    for attempt, message in [
        (lambda: method(lambda X, y: 0, task="ranking"), "task must be one of"),
        (lambda: method("regression"), "Options go by keyword"),
        (lambda: method(lambda X: 0), "must take X and y"),
        (lambda: method(lambda X, y, n=3: 0), "has its own 'n'"),
        (lambda: method(lambda X, y: 0, per_row="z"), "no argument 'z'"),
        (lambda: method(lambda X, y, z: 0, per_row="z")(X, Y, [1]), "each of 24 rows"),
        (lambda: method(lambda X, y, U: 0, rows="U")(X, Y, X[:, :2]), "the 3 features of X"),
        (lambda: Pinball(X, Y > 0), "-1"),
        (lambda: Pinball(X, Y, C=np.nan), "C must be a number"),
        (lambda: solve(Pinball(X, Y, C=-1)), "non-convex"),
        (lambda: solve(Pinball(X, Y, C=np.inf)), "not finite"),
    ]:
        with pytest.raises(InputError, match=message):
            attempt()
