"""A problem cannot be changed from outside once it is built."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import sparse

import battery
from svmref import RBF, InputError, checks, solve
from svmref.formulations import SoftMargin, Transductive, borrowed
from svmref.kernels.gram import Gram


def values_of(X):
    return X.data if sparse.issparse(X) else X


@pytest.mark.parametrize("name", battery.METHODS)
def test_the_callers_arrays_stay_the_callers(name):
    X, y = battery.data(name)
    arrays = {"X": X, "y": y.astype(float), "sample_weight": np.ones(len(y))}
    if not battery.METHODS[name].weighted:
        del arrays["sample_weight"]
    problem = battery.METHODS[name].build(**arrays)
    for held in vars(problem).values():
        assert not any(np.shares_memory(held, given) for given in arrays.values())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csr_matrix])
def test_changing_the_rows_afterwards_changes_nothing(form, rng):
    X = form(sparse.random_array((20, 30), density=0.1, rng=rng).toarray())
    y = np.resize([1, -1], 20)
    problem, semi = SoftMargin(X, y, kernel=RBF(0.3)), Transductive(X, y, X)
    before, first = values_of(X).copy(), solve(problem)
    X *= 3
    assert solve(problem.changed(X=problem.X)).objective == first.objective
    for held in (problem.X, semi.X_unlabeled, pickle.loads(pickle.dumps(problem)).X):
        np.testing.assert_array_equal(values_of(held), before)
        with pytest.raises(ValueError, match="WRITEABLE"):
            values_of(held).flags.writeable = True


def test_rows_are_copied_once_and_borrowed_rows_never():
    X, y = battery.data("hard")
    problem = SoftMargin(X, y)
    assert np.shares_memory(problem.changed(C=2).X, problem.X)
    assert np.shares_memory(SoftMargin(borrowed(X), y).X, X)


@pytest.mark.parametrize("name", battery.METHODS)
def test_derived_problems_keep_their_source_of_kernel_values(name):
    plain, source = battery.problem(name), partial(Gram)
    assert plain.qp.gram is plain.using(Gram).qp.gram
    problem = plain.using(source)
    assert problem.qp.gram is not plain.qp.gram
    derived = problem.centred()[0], problem.on_rows(np.arange(22)), problem.changed()
    assert {other.make_gram for other in derived} == {source}
    assert pickle.loads(pickle.dumps(problem)).make_gram is Gram


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rows_are_checked_once_but_no_other_rows_go_unchecked(form, monkeypatch):
    X, y = np.eye(8), [1, -1] * 4
    problem, bad = SoftMargin(form(X), y), np.where(X > 0, np.nan, 0)
    with pytest.raises(InputError, match="NaN"):
        SoftMargin(borrowed(form(bad)), y)
    with pytest.raises(InputError, match="must have shape"):
        SoftMargin(problem.y, y)
    with pytest.raises(InputError, match="NaN"):
        SoftMargin(problem.X * np.nan, y)
    monkeypatch.setattr(checks, "matrix", None)
    assert problem.changed(C=2).C == 2
