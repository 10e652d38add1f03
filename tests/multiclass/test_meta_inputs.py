"""Every meta-estimator on every kind of input, estimator and backend, and on bad input."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.base import clone

import svmref
from svmref import RBF, SVC, SVDD, SVR, InputError, NotSeparableError, OneClassSVM, TwinSVC
from svmref.multiclass import (
    ClassSpheres,
    ClassTree,
    DecisionDAG,
    FarthestPlane,
    NearestPlane,
    OneVsOne,
    OneVsRest,
    OutputCodes,
    Probabilities,
    PrunedOneVsOne,
    RoundedRegression,
    SimilarityKNN,
    couple,
    space,
)

WEIGHTED = [
    OneVsRest(SVC()),
    OneVsOne(SVC(), rule="compactness", shortlist=4, space="feature"),
    DecisionDAG(SVC(), order="margin", threshold=0.3),
    ClassTree(SVC(), builder="type1", space="feature"),
    OutputCodes(SVC()),
    RoundedRegression(SVR()),
    ClassSpheres(SVDD()),
    PrunedOneVsOne(SVC(C=10)),
]
OTHERS = [NearestPlane(TwinSVC()), FarthestPlane(TwinSVC()), Probabilities(SVC())]
SIMILARITY = SimilarityKNN(SVC(), max_pairs=100)


def each(*models):
    return pytest.mark.parametrize("model", models, ids=repr)


def scores(model, X, y, Z, **weights):
    return clone(model).fit(X, y, **weights).decision_function(Z)


@each(*WEIGHTED, *OTHERS, SIMILARITY, ClassTree(SVC(kernel="linear"), builder="type4"))
def test_sparse_frames_labels_bands_and_pickles_change_nothing(blobs, model, monkeypatch):
    X, y, Z = blobs
    X, Z = (np.hstack([part, np.zeros((len(part), 70))]) for part in (X, Z[:40]))
    expected = scores(model, X, y, Z)
    assert_allclose(
        scores(model, sparse.csr_matrix(X), y, sparse.coo_array(Z)), expected, atol=1e-6
    )

    names = np.array([*"abcde"])
    frame, new = (pd.DataFrame(part).add_prefix("x") for part in (X, Z))
    fitted = pickle.loads(pickle.dumps(clone(model).fit(frame, pd.Categorical(names[y]))))
    assert_array_equal(fitted.predict(new), names[expected.argmax(axis=1)])
    monkeypatch.setattr(space, "BAND_SIZE", 100)
    assert_allclose(fitted.decision_function(new), expected, atol=1e-9)


@each(*WEIGHTED, *OTHERS)
def test_a_precomputed_kernel_changes_nothing(blobs, model):
    (X, y, Z), K = blobs, RBF(0.4)
    weights = {} if model in OTHERS[:2] else {"sample_weight": np.arange(len(y)) % 3}
    expected = scores(clone(model).set_params(estimator__gamma=0.4), X, y, Z, **weights)
    given = clone(model).set_params(estimator__kernel="precomputed")
    assert_allclose(scores(given, K(X), y, K(Z, X), **weights), expected, atol=1e-6)


@each(*WEIGHTED, OneVsRest(SVC(), weighting="parzen"), ClassTree(SVC(), builder="type3"))
def test_weights_are_repeats_and_a_weightless_class_is_gone(blobs, model):
    X, y, Z = blobs
    weight = np.arange(len(y)) % 3 * (y != 1)
    fitted = clone(model).fit(X, y, sample_weight=weight)
    assert fitted.classes_.tolist() == [0, 2, 3, 4]
    if hasattr(fitted, "support_"):
        assert weight[fitted.support_].all()
    repeated = scores(model, X.repeat(weight, axis=0), y.repeat(weight), Z)
    assert_allclose(fitted.decision_function(Z), repeated, atol=1e-6)


def test_class_weights_name_the_users_classes_and_rules_balance_each_machine(blobs):
    X, y, Z = blobs
    by_name = OneVsRest(SVC(gamma=0.4, class_weight={1: 5, 3: 0.5}))
    by_row = np.array([1, 5, 1, 0.5, 1])[y]
    expected = scores(OneVsRest(SVC(gamma=0.4)), X, y, Z, sample_weight=by_row)
    assert_allclose(scores(by_name, X, y, Z), expected)
    balanced = SVC(class_weight="balanced")
    assert_allclose(scores(OneVsRest(balanced), X, y, Z)[:, 0], scores(balanced, X, y == 0, Z))


BINARY = [
    "SVC",
    "NuSVC",
    "LeastSquaresSVC",
    "TwinSVC",
    "LeastSquaresTwinSVC",
    "NonparallelSVC",
    "TwinKSVC",
    "LeeLinWahbaSVC",
    "WestonWatkinsSVC",
    "CrammerSingerSVC",
]


@pytest.mark.parametrize("name", BINARY)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_any_binary_estimator_keeps_its_own_decision_values(blobs, name, kernel):
    X, y, Z = blobs
    base = getattr(svmref, name)(kernel=kernel)
    model = DecisionDAG(base).fit(X, y)
    alone = np.column_stack([fitted.decision_function(Z) for fitted in model.estimators_])
    assert_allclose(model.binary_values(Z), alone, atol=1e-9)
    assert model.score(X, y) > 0.7
    assert model.certificate_.relative_gap < 1e-8
    for meta in OneVsRest, OneVsOne, DecisionDAG, OutputCodes:
        assert_allclose(scores(meta(base), X, y == 3, Z), scores(base, X, y == 3, Z), atol=1e-9)


def test_a_large_offset_changes_nothing(blobs):
    X, y, Z = blobs
    for model in OneVsRest(SVC(kernel="linear")), OneVsOne(SVC(gamma=0.4), shortlist=3):
        assert_allclose(scores(model, X + 1e7, y, Z + 1e7), scores(model, X, y, Z), atol=1e-5)


@pytest.mark.slow
def test_jobs_run_in_other_processes(blobs):
    X, y, Z = blobs
    for model in [*WEIGHTED, *OTHERS, ClassTree(SVC(), builder="confusion")]:
        with joblib.parallel_config("loky", n_jobs=2):
            found = scores(model, X, y, Z)
        assert_allclose(found, scores(model, X, y, Z), atol=1e-9)


def test_a_fitted_model_does_not_follow_the_users_array(blobs):
    X, y, Z = blobs
    for model in OneVsOne(SVC(), shortlist=2), clone(SIMILARITY), OneVsRest(SVC()):
        mine = X.copy()
        before = model.fit(mine, y).decision_function(Z[:20])
        mine[:] = 0
        assert_array_equal(model.decision_function(Z[:20]), before)


def test_a_failed_fit_names_the_users_rows_and_leaves_the_last_fit_whole():
    model = OneVsOne(SVC(kernel="linear", C=np.inf)).fit([[0], [1]], ["a", "b"])
    with pytest.raises(NotSeparableError) as caught:
        model.fit([[7], [9], [0], [1], [2]], [0, 0, 1, 2, 1], sample_weight=[0, 1, 1, 1, 1])
    assert_allclose(caught.value.weights, [0, 0, 0.5, 1, 0.5])
    assert model.predict([[0], [1]]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (OneVsOne(svm.SVC()), "takes an svmref classifier"),
        (OneVsOne(SVC), "takes an svmref classifier"),
        (OneVsOne(svmref.SVCCV(gammas=[1, 2])), "share one kernel"),
        (OneVsOne(SVR()), "takes an svmref classifier"),
        (RoundedRegression(SVC()), "takes an svmref regressor"),
        (ClassSpheres(SVC()), "one-class model"),
        (OneVsRest(svmref.TransductiveSVC()), "a label for every row"),
        (NearestPlane(SVC()), "a plane per class"),
        (PrunedOneVsOne(svmref.LeastSquaresSVC()), "needs an SVC"),
        (PrunedOneVsOne(SVC(), keep=30), "at most 1"),
        (OneVsOne(SVC(), rule="best"), "'confidence', 'first'"),
        (OneVsOne(SVC(), shortlist=0), "shortlist"),
        (OneVsOne(SVC(), space="kernel"), "space"),
        (OneVsOne(SVC(kernel="precomputed"), rule="compactness"), r"K\(x, x\)"),
        (ClassSpheres(SVDD(kernel="precomputed")), r"K\(x, x\)"),
        (SimilarityKNN(SVC(kernel="precomputed")), "precomputed"),
        (OneVsRest(SVC(), reject=1), "one of the classes"),
        (OneVsRest(TwinSVC(), weighting="parzen"), "takes no sample_weight"),
        (OneVsRest(SVC(), weighting=lambda task: -task.repeats), "negative in row 0"),
        (DecisionDAG(SVC(), order=[0, 1, 1]), "each of the classes"),
        (DecisionDAG(SVC(), threshold=-1), "threshold"),
        (DecisionDAG(TwinSVC(), order="margin"), "one plane"),
        (ClassTree(SVC(), builder=(0, 1, 2)), "must be a pair"),
        (ClassTree(SVC(), builder=((0, 1), (1, 2))), "each of the classes"),
        (ClassTree(SVC(), builder=lambda task: (0, 1)), "one leaf of each"),
        (ClassTree(SVC(), random_state="x"), "seed"),
        (OutputCodes(SVC(), code=[[1], [-1]]), "a row for each of 3"),
        (OutputCodes(SVC(), code=[[1, 0], [0, 1], [1, 1]]), "both -1 and"),
        (OutputCodes(SVC(), code=[[1, -1, 1], [-1, 1, 1], [1, -1, -1]]), "repeat"),
        (OutputCodes(SVC(), code=[[1], [-1], [1]]), "must all differ"),
        (RoundedRegression(SVR(epsilon=0.5)), "under 0.5"),
        (RoundedRegression(SVR(), order=[0, 1]), "each of the classes"),
        (ClassSpheres(OneClassSVM(kernel="linear")), "surround the origin"),
        (Probabilities(SVC(), cv=1), "cv"),
        (Probabilities(SVC(), cv=[([0, 2, 4], [1])]), "hold out some rows"),
        (Probabilities(SVC(), solver="osqp"), "solver"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_bad_arguments_name_their_cause(model, message):
    X = np.array([[-1.0], [1], [4], [5], [8], [9]])
    given = getattr(model.estimator, "kernel", "") == "precomputed"
    with pytest.raises(InputError, match=message):
        model.fit(X @ X.T if given else X, [0, 0, 1, 1, 2, 2])


def test_similarity_takes_an_estimator_with_no_class_weights():
    X, y = [[0], [0.5], [4], [4.5], [8], [8.5]], [0, 0, 1, 1, 2, 2]
    assert SimilarityKNN(svmref.NuSVC(), n_neighbors=1).fit(X, y).score(X, y) == 1


def test_bad_data_names_its_cause():
    X, y = np.arange(40.0)[:, None], np.arange(40) // 2
    with pytest.raises(InputError, match="limit is 16 classes"):
        OutputCodes(SVC(), code="exhaustive").fit(X, y)
    with pytest.raises(InputError, match="takes no sample_weight"):
        OneVsOne(TwinSVC()).fit(X, y, sample_weight=np.ones(40))
    with pytest.raises(InputError, match="NaN in row 3"):
        OneVsRest(SVC()).fit(np.where(X == 3, np.nan, X), y)
    with pytest.raises(InputError, match="only one class"):
        ClassSpheres(SVDD()).fit(X, y, sample_weight=y == 0)
    with pytest.raises(InputError, match="no similar pair"):
        SimilarityKNN(SVC()).fit(X[:3], [0, 1, 2])
    with pytest.raises(InputError, match="columns"):
        couple([[0.5, 0.5]])
