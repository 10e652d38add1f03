"""The benchmark's inputs: public sets from the folder in SVMREF_DATA, and seeded generated ones."""

import lzma
import os
from functools import lru_cache
from pathlib import Path

import numpy as np
from sklearn import datasets
from sklearn.preprocessing import MinMaxScaler, scale


def public(name, features=None):
    with lzma.open(Path(os.environ["SVMREF_DATA"]) / f"{name}.libsvm.xz") as file:
        X, y = datasets.load_svmlight_file(file, n_features=features, zero_based=False)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X, y


def raw(name):
    X, y = public(name)
    return X.toarray(), y


def scaled(name, positive=None):
    X, y = raw(name)
    X = MinMaxScaler((-1, 1)).fit_transform(X)
    return X, y if positive is None else positive(y - y.min()).astype(int)


def clusters(n, d, informative=10, noise=0.02, separation=1.0, share=0.5, classes=2):
    X, y = datasets.make_classification(
        n,
        d,
        n_informative=informative,
        n_redundant=0,
        n_classes=classes,
        flip_y=noise,
        class_sep=separation,
        weights=[1 - share] if classes == 2 else None,
        random_state=0,
    )
    return scale(X), y


def checkerboard(n):
    X = np.random.default_rng(0).uniform(0, 4, (n, 2))
    return X, np.floor(X).sum(axis=1).astype(int) % 2


def manifold(n, d):
    """Wide rows near a curved surface of twelve dimensions, as images are."""
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(n, 12))
    X = np.tanh(latent @ rng.normal(size=(12, d)) / 3) + rng.normal(size=(n, d)) / 10
    return X, (latent[:, 0] * latent[:, 1] + np.sin(2 * latent[:, 2]) > 0).astype(int)


def head(data, n):
    rows = np.random.default_rng(0).permutation(len(data[1]))[:n]
    return data[0][rows], data[1][rows]


def bundled(loader):
    X, y = loader(return_X_y=True)
    return scale(X), y


MAKERS = {
    **{name: lambda name=name: public(name) for name in ("a9a", "w8a", "reuters_acq", "mushrooms")},
    **{
        name: lambda name=name: scaled(name)
        for name in ("spam", "satimage", "letter", "usps", "pendigits", "optdigits", "abalone")
    },
    **{name: lambda name=name: scaled(name) for name in ("heart_scale", "sonar", "vowel")},
    "svmguide1 raw": lambda: raw("svmguide1"),
    "spam raw": lambda: raw("spam"),
    "letter A-M": lambda: scaled("letter", lambda y: y < 13),
    "usps even": lambda: scaled("usps", lambda y: y % 2 == 0),
    "noisy 20k×20": lambda: clusters(20_000, 20, noise=0.2),
    "noisy 5k×10": lambda: clusters(5000, 10, 5, noise=0.1),
    "skewed 50k×30": lambda: clusters(50_000, 30, noise=0.002, share=0.02),
    "easy 200k×10": lambda: clusters(200_000, 10, 5, noise=0, separation=3),
    "dense 100k×50": lambda: clusters(100_000, 50),
    "checkerboard 50k×2": lambda: checkerboard(50_000),
    "wide 10k×784": lambda: manifold(10_000, 784),
    "wide 2k×10k": lambda: manifold(2000, 10_000),
    "friedman 20k×10": lambda: datasets.make_friedman1(20_000, noise=1, random_state=0),
    "clusters 10k×20": lambda: clusters(10_000, 20),
    "clusters 8k×20": lambda: clusters(8000, 20),
    "clusters 5k×10": lambda: clusters(5000, 10, 5, noise=0),
    "clusters 2k×20": lambda: clusters(2000, 20),
    "clusters 100×10": lambda: clusters(100, 10, 5),
    "breast cancer": lambda: bundled(datasets.load_breast_cancer),
    "iris": lambda: bundled(datasets.load_iris),
    "digits 600": lambda: head(bundled(datasets.load_digits), 600),
}


@lru_cache(maxsize=2)
def load(name, dense=False):
    X, y = MAKERS[name]()
    return (X.toarray() if dense and hasattr(X, "toarray") else X), y
