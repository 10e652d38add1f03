"""The benchmark's inputs: public sets from the folder in SVMREF_DATA, and seeded generated ones."""

import lzma
import os
from functools import cache
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler, scale

SPARSE = "a1a", "a1a.t", "a9a", "a9a.t", "w1a", "w8a", "reuters_acq", "reuters_acq.t", "mushrooms"


@cache
def public(name):
    with lzma.open(Path(os.environ["SVMREF_DATA"]) / f"{name}.libsvm.xz") as file:
        X, y = datasets.load_svmlight_file(file, zero_based=False)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return (X if name in SPARSE else X.toarray()), y


def clusters(n, d, classes=2, noise=0.02, separation=1.0, share=0.5):
    X, y = datasets.make_classification(
        n,
        d,
        n_informative=min(d, 10),
        n_redundant=0,
        n_classes=classes,
        flip_y=noise,
        class_sep=separation,
        weights=[1 - share] if classes == 2 else None,
        random_state=n + d,
    )
    return scale(X), y


def checkerboard(n, d):
    X = np.random.default_rng(n).uniform(0, 4, (n, d))
    return X, np.floor(X).sum(axis=1).astype(int) % 2


def manifold(n, d, classes=2):
    """Wide rows near a curved surface of twelve dimensions, as images are."""
    rng = np.random.default_rng(n + d)
    latent = rng.normal(size=(n, 12))
    X = np.tanh(latent @ rng.normal(size=(12, d)) / 3) + rng.normal(size=(n, d)) / 10
    if classes > 2:
        return X, (np.sin(latent) @ rng.normal(size=(12, classes))).argmax(axis=1)
    return X, (latent[:, 0] * latent[:, 1] + np.sin(2 * latent[:, 2]) > 0).astype(int)


def friedman(n, d):
    return datasets.make_friedman1(n, d, noise=1, random_state=n)


GENERATED = {
    "clusters": clusters,
    "noisy": lambda n, d: clusters(n, d, noise=0.2),
    "skewed": lambda n, d: clusters(n, d, noise=0.002, share=0.02),
    "easy": lambda n, d: clusters(n, d, noise=0, separation=3),
    "checkerboard": checkerboard,
    "manifold": manifold,
    "friedman": friedman,
}
RELABELLED = {"even": lambda y: y % 2 == 0, "halves": lambda y: y < (y.max() + 1) / 2}


def load(name):
    """Read "usps", "usps even", "spam raw", "spam Gram", "noisy 5000×10" or "clusters 900×10×5".

    A third size is the number of classes. Dense public sets are scaled to [−1, 1] unless raw.
    """
    source, _, form = name.partition(" ")
    if source in GENERATED:
        return GENERATED[source](*map(int, form.split("×")))
    X, y = public(source)
    if source not in SPARSE and form != "raw":
        X = MinMaxScaler((-1, 1)).fit_transform(X)
    if form in RELABELLED:
        y = RELABELLED[form](y - y.min()).astype(int)
    return (rbf_kernel(X, gamma=1 / X.var(axis=0).sum()) if form == "Gram" else X), y
