"""Any wrong sign, factor or bound in a core method, or dead solver, turns crosscheck red."""

import ast
import inspect
import sys
import textwrap
from copy import deepcopy

import numpy as np
import pytest

import battery
from svmref import RBF, Linear, crosscheck
from svmref import formulations as F
from svmref.solvers.crosscheck import MODELS, STANDARD
from svmref.solvers.fast.driver import METHODS
from svmref.solvers.fast.proposal import Proposal
from svmref.solvers.smo.block import Block

pytestmark = pytest.mark.slow

#: The core methods, each with arguments that between them reach every line and every bound.
CORE = {
    F.HardMargin: [{}, {"bias": "penalized"}],
    F.SoftMargin: [{"C": 1.5}, {"loss": "squared_hinge", "bias": "penalized"}],
    F.WeightedMargin: [{"C_positive": 2, "C_negative": 0.9}],
    F.WestonWatkins: [{"C": 0.7, "margin": 1.5}, {"bias": "penalized"}],
    F.LeastSquares: [{"C": 2.5}],
    F.Twin: [{"C1": 0.3, "C2": 0.08, "delta": 0.25}, {"delta": 0.25}],
}
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.GtE: ast.LtE, ast.LtE: ast.GtE}
PARAMETERS = {"C", "C1", "C2", "C_positive", "C_negative", "costs", "delta", "margin"}
#: Comparisons that pick rows, and are no bounds.
MASKS = {"C == 0", "alpha[C == 0] == 0", "self.own == 0", "margin <= 0"}

#: Changes that leave the optimum where it was.
EQUIVALENT = {
    (F.LeastSquares, "primal"): {"1 + e"},  # e has no sign
    (F.LeastSquares, "standard_form"): {"1.01 * self.costs > 0"},
}


def changes(node, parent):
    """Yield what one node might have been mistyped as."""
    if isinstance(node, ast.BinOp) and type(node.op) in SWAPS:
        yield ast.BinOp(node.left, SWAPS[type(node.op)](), node.right)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        yield node.operand
    if isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        yield ast.Compare(node.left, [SWAPS[type(node.ops[0])]()], node.comparators)
    is_number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
    is_operand = isinstance(parent, ast.BinOp | ast.UnaryOp) and not isinstance(parent.op, ast.Pow)
    is_bound = isinstance(parent, ast.Compare) and type(parent.ops[0]) in (*SWAPS, ast.Eq)
    if is_number and (is_operand or (is_bound and ast.unparse(parent) not in MASKS)):
        yield ast.Constant(1.01 * node.value or 0.01)
    if isinstance(node, ast.Attribute) and node.attr in PARAMETERS:
        yield ast.BinOp(ast.Constant(1.01), ast.Mult(), node)


class Mistype(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


def mutants(function):
    """Yield the changed expression of each mutant, and the mutant."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    pairs = [(node, parent) for parent in ast.walk(tree) for node in ast.iter_child_nodes(parent)]
    for node, parent in pairs:
        for change in changes(node, parent):
            mutant, old, around, new = deepcopy((tree, node, parent, change))
            names = dict(vars(sys.modules[function.__module__]))
            exec(ast.unparse(Mistype(old, new).visit(mutant)), names)
            is_leaf = isinstance(node, ast.Constant | ast.Attribute)
            yield ast.unparse(around if is_leaf else new), names[function.__name__]


def wrong(method, kernel=battery.KERNELS["rbf"], n=16, **arguments):
    X, y = battery.data("weston-watkins-free" if method is F.WestonWatkins else "weighted", n=n)
    table = crosscheck(method(X, y, kernel=kernel, **arguments))
    return set(table.index[table.status == "disagrees"])


@pytest.mark.parametrize("statement", ["primal", "dual", "standard_form", "primal_value"])
@pytest.mark.parametrize("method", CORE)
def test_a_wrong_statement(method, statement, monkeypatch):
    assert not any(wrong(method, **arguments) for arguments in CORE[method])
    all_mutants, survivors = list(mutants(getattr(method, statement))), set()
    assert all_mutants
    for description, mutant in all_mutants:
        monkeypatch.setattr(method, statement, mutant)
        with np.errstate(all="ignore"):
            found = next(filter(None, (wrong(method, **given) for given in CORE[method])), None)
        if found is None:
            survivors.add(description)
        else:
            assert found == {statement if statement in MODELS else STANDARD}, description
    assert survivors == EQUIVALENT.get((method, statement), set())


# Newton's method at low rank only makes a start. linear/test_low_rank.py kills it.
@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"low rank"}))
def test_a_dead_hand_written_solver(name, monkeypatch):
    monkeypatch.setitem(METHODS, name, lambda start, request: Proposal(start.a, None, 0, True))
    assert wrong(F.LeastSquares if name == "direct" else F.SoftMargin, Linear()) == {name}


@pytest.mark.parametrize(("paired", "method"), [(True, F.SoftMargin), (False, F.Twin)])
def test_a_dead_inner_loop(paired, method, monkeypatch):
    def descend(block, v, beta, lower, upper, starts, *stop, alive=Block.descend):
        dead = (len(starts) > 0) == paired
        return 0 if dead else alive(block, v, beta, lower, upper, starts, *stop)

    monkeypatch.setattr(Block, "descend", descend)
    assert "smo" in wrong(method)


@pytest.mark.parametrize("n", [16, 1030])
def test_a_wrong_constant_in_the_compiled_kernel(n, monkeypatch):
    monkeypatch.setattr("svmref.kernels.native.packing.LN2", 1.01 * np.log(2))
    assert "smo" in wrong(F.SoftMargin, RBF(0.05), n, C=0.1)
