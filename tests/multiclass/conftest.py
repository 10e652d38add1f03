import numpy as np
import pytest


@pytest.fixture
def blobs():
    """Five overlapping classes of unequal sizes, and new rows that cover their plane."""
    rng = np.random.default_rng(3)
    y = rng.permutation(np.repeat(range(5), [8, 14, 10, 18, 12]))
    centres = np.array([[0, 0], [2.5, 0.3], [0.4, 2.8], [3.2, 3.1], [-2.2, 1.4]])
    return centres[y] + rng.normal(size=(len(y), 2)), y, rng.uniform(-4, 6, (600, 2))


@pytest.fixture
def cycle():
    """Three classes whose linear machines leave a region where each wins one pair."""
    X, y = np.array([[0.0, 0], [0, 3], [4, 0], [6, 1], [2, 5], [5, 4]]), np.repeat([0, 1, 2], 2)
    return X, y, np.random.default_rng(0).uniform(0, 4, (4000, 2))
