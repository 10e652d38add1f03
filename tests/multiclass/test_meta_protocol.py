"""Every meta-estimator keeps scikit-learn's contract."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

from svmref import SVC, SVDD, SVR, LeastSquaresSVC, OneClassSVM, TwinSVC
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
)

QUICK = [
    OneVsRest(SVC()),
    OneVsOne(SVC()),
    DecisionDAG(SVC()),
    ClassTree(SVC()),
    OutputCodes(SVC(), code="exhaustive"),
    NearestPlane(TwinSVC(kernel="linear")),
    RoundedRegression(SVR()),
    ClassSpheres(SVDD()),
    PrunedOneVsOne(SVC()),
    Probabilities(SVC()),
]
SLOW = [
    SimilarityKNN(SVC()),
    FarthestPlane(TwinSVC()),
    NearestPlane(TwinSVC()),
    OutputCodes(SVC()),
    OneVsRest(SVC(), weighting="parzen", rule="fuzzy"),
    OneVsOne(TwinSVC()),
    OneVsOne(SVC(), rule="compactness", shortlist=2),
    OneVsOne(SVC(kernel="precomputed")),
    DecisionDAG(LeastSquaresSVC(kernel="linear"), order="distance", threshold=0.5),
    ClassTree(SVC(kernel="precomputed"), builder="type4"),
    ClassSpheres(OneClassSVM(), n_spheres=2),
    Probabilities(SVC(kernel="precomputed")),
]


@pytest.mark.parametrize(
    "model", [*QUICK, *(pytest.param(model, marks=pytest.mark.slow) for model in SLOW)], ids=repr
)
def test_scikit_learn_checks(model):
    excused = {}
    if hasattr(model, "predict_proba") and model.estimator.kernel == "precomputed":
        excused["check_decision_proba_consistency"] = "it passes rows where a kernel matrix is due"
    results = check_estimator(model, expected_failed_checks=excused, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    assert sum(r["status"] == "passed" for r in results) > 40
