import cvxpy as cp
import pytest

from svmref import InputError, solve
from svmref.formulations import HardMargin, SoftMargin, WestonWatkins
from svmref.textbook import check_duality


def primal(X, y, C):
    return SoftMargin(X, y, C).primal()


def typed_dual(half=0.5, balance=True, box=lambda C: C):
    def dual(X, y, C):
        alpha = cp.Variable(len(y), name="alpha")
        objective = half * cp.sum_squares(X.T @ cp.multiply(y, alpha)) - cp.sum(alpha)
        constraints = [alpha >= 0, alpha <= box(C)] + [y @ alpha == 0] * balance
        return cp.Problem(cp.Minimize(objective), constraints)

    return dual


def test_the_right_dual_agrees():
    result = check_duality(primal, typed_dual())
    assert result
    assert result.compared == 40


@pytest.mark.parametrize(
    ("slip", "hint"),
    [
        ({"balance": False}, "lacks a constraint"),
        ({"half": 1}, "falls short"),
        ({"box": lambda C: C**2}, "bound"),
    ],
)
def test_a_slip_gets_a_two_point_counter_example(slip, hint):
    result = check_duality(primal, typed_dual(**slip))
    assert not result
    assert result.counterexample["X"].shape == (2, 1)
    assert result.primal == pytest.approx(solve(SoftMargin(**result.counterexample)).objective)
    assert abs(result.primal - result.dual) > 1e-3
    assert hint in str(result)


def test_an_infeasible_primal_agrees_with_an_unbounded_dual():
    result = check_duality(
        lambda X, y: HardMargin(X, y).primal(), lambda X, y: HardMargin(X, y).dual(), trials=20
    )
    assert result
    assert 0 < result.compared < 20


def test_more_classes():
    def check(**slip):
        return check_duality(
            lambda X, y, C: WestonWatkins(X, y, C).primal(),
            lambda X, y, C: WestonWatkins(X, y, C, **slip).dual(),
            classes=3,
            trials=6,
        )

    assert check()
    assert not check(margin=2)


def test_refusals():
    with pytest.raises(InputError, match="wrong order"):
        check_duality(lambda X, y, C: SoftMargin(X, y, C).dual(), primal)
    with pytest.raises(InputError, match=r"return a cvxpy\.Problem"):
        check_duality(primal, lambda X, y: None)
    with pytest.raises(InputError, match="not convex"):
        check_duality(primal, typed_dual(half=-1))
