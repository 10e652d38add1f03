import numpy as np
import pytest

from svmref import RBF
from svmref.formulations import Transductive


@pytest.fixture
def blobs():
    """Two overlapping classes off the origin: (X, y, X_unlabeled)."""

    def draw(seed=0, u=12, labelled=6, d=2, apart=0.8):
        y = np.resize([1, -1], labelled + u)
        X = np.random.default_rng(seed).normal(size=(labelled + u, d)) + 0.4
        X[:, 0] += apart * y
        return X[:labelled], y[:labelled], X[labelled:]

    return draw


@pytest.fixture
def build(blobs):
    """A problem on those blobs. A precomputed kernel stands for RBF(gamma=0.4)."""

    def make(kind=Transductive, seed=0, u=12, labelled=6, **arguments):
        X, y, U = blobs(seed, u, labelled)
        if arguments.get("kernel") == "precomputed":
            X, U = np.split(RBF(gamma=0.4)(np.vstack([X, U])), [labelled])
        return kind(X, y, U, **arguments)

    return make
