"""What is timed, and against whom. A contestant takes (X, y) and returns the call to time."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

import svmref
from svmref import formulations


class Job(NamedTuple):
    group: str
    data: str
    label: str
    ours: Callable
    peers: dict[str, Callable]  # a name ending in "dense" gets sparse input as dense

    @property
    def name(self):
        return f"{self.data}: {self.label}"


def build(module, kind, options):
    if module != "svmref" and kind != "LinearSVC":
        options = {"cache_size": 2000, **options}
    return getattr(import_module(module), kind)(**options)


def fit(module, kind, options, X, y):
    return partial(build(module, kind, options).fit, X, y)


def predict(rows, module, kind, options, X, y):
    return partial(build(module, kind, options).fit(X, y).predict, X[:rows].copy())


def describe(kind, options):
    return " ".join([kind, *(f"{k}={v:g}" if k != "kernel" else v for k, v in options.items())])


def versus(group, data, kind="SVC", action=fit, note="", **options):
    """The same estimator and arguments in all three libraries."""
    peers = {}
    if kind != "OneClassSVM" and group != "small fits":
        peers["intelex"] = partial(action, "sklearnex.svm", kind, options)
        if data in ("a9a", "w8a", "reuters_acq", "mushrooms"):
            peers["intelex dense"] = peers["intelex"]
    # LIBSVM would need minutes to fit the models that it is then slowest to predict with.
    if not (group == "prediction" and data in ("a9a", "wide 10k×784")):
        peers["scikit-learn"] = partial(action, "sklearn.svm", kind, options)
    ours = partial(action, "svmref", kind, options)
    return Job(group, data, describe(kind, options) + note, ours, peers)


def penalised(data, C):
    """LIBLINEAR's default stop is far looser than ours: it gets the loosest that is as good."""

    def tightened(X, y):
        reached = hinge_objective(ours(X, y)(), X, y, C)
        for tol in (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 1e-4):
            options = {"C": C, "loss": "hinge", "tol": tol, "max_iter": 20_000, "random_state": 0}
            call = fit("sklearn.svm", "LinearSVC", options, X, y)
            if hinge_objective(call(), X, y, C) <= reached:
                break
        return call

    ours = partial(fit, "svmref", "SVC", {"kernel": "linear", "bias": "penalized", "C": C})
    return Job("linear, penalised bias", data, f"C={C:g}", ours, {"LinearSVC": tightened})


def hinge_objective(model, X, y, C):
    loss = np.maximum(1 - signs(y) * model.decision_function(X), 0).sum()
    return ((model.coef_**2).sum() + model.intercept_[0] ** 2) / 2 + C * loss


def signs(y):
    return np.where(y == y.max(), 1.0, -1.0)


def search(data):
    Cs, gammas = [0.25, 1, 4, 16, 64, 256], [0.05, 0.2, 0.8]
    peer = GridSearchCV(build("sklearn.svm", "SVC", {}), {"C": Cs, "gamma": gammas}, n_jobs=-1)
    ours = partial(fit, "svmref", "SVCCV", {"Cs": Cs, "gammas": gammas, "ties": "first"})
    peers = {"GridSearchCV": lambda X, y: partial(peer.fit, X, y)}
    return Job("grid search", data, "6 C × 3 γ × 5 folds", ours, peers)


def path(data, gamma):
    Cs = [0.25, 1, 4, 16, 64, 256]

    def ours(X, y):
        kernel = svmref.RBF(gamma)
        return lambda: svmref.solve_path(formulations.SoftMargin(X, signs(y), kernel=kernel), Cs)

    def peer(X, y):
        fits = [delayed(fit("sklearn.svm", "SVC", {"C": C, "gamma": gamma}, X, y))() for C in Cs]
        return lambda: Parallel(-1, prefer="threads")(fits)

    return Job("grid search", data, "a path over 6 C", ours, {"scikit-learn, in parallel": peer})


def all_in_one(data, kind, **options):
    peers = {"scikit-learn": partial(fit, "sklearn.svm", "SVC", options)}
    ours = partial(fit, "svmref", kind, options)
    return Job("all-in-one multiclass", data, describe(kind, options), ours, peers)


def plain_dual(Q, C, solver, y=None):
    """The dual as a tutorial writes it."""
    import cvxpy as cp

    a = cp.Variable(len(Q))
    objective = cp.Minimize(cp.quad_form(a, Q, assume_PSD=True) / 2 - cp.sum(a))
    return cp.Problem(objective, [a >= 0, a <= C, *([] if y is None else [y @ a == 0])]).solve(
        solver
    )


def plain_twin(kernel, X, y):
    design = np.column_stack([X if kernel is None else kernel(X), np.ones(len(X))])
    for own in (y == 1, y == 0):
        H, G = design[own], design[~own]
        Q = G @ np.linalg.solve(H.T @ H + 2**-7 * np.eye(H.shape[1]), G.T)
        plain_dual((Q + Q.T) / 2, 1.0, "OSQP")


def twin(data, kernel):
    ours = partial(fit, "svmref", "TwinSVC", {"kernel": kernel or "linear"})
    peers = {"CVXPY, OSQP": lambda X, y: partial(plain_twin, kernel, X, y)}
    return Job("twin SVM", data, repr(kernel or "linear"), ours, peers)


def exact(data, kernel):
    def ours(X, y):
        return lambda: svmref.solve(formulations.SoftMargin(X, signs(y), kernel=kernel))

    def peer(X, y):
        return lambda: plain_dual(
            np.outer(signs(y), signs(y)) * kernel(X), 1.0, "CLARABEL", signs(y)
        )

    return Job("exact path", data, repr(kernel), ours, {"CVXPY, Clarabel": peer})


def least_squares(data, C, gamma):
    ours = partial(fit, "svmref", "LeastSquaresSVC", {"C": C, "gamma": gamma})
    peer = KernelRidge(alpha=1 / C, kernel="rbf", gamma=gamma)
    peers = {"KernelRidge": lambda X, y: partial(peer.fit, X, signs(y))}
    return Job("LS-SVM", data, f"C={C:g}", ours, peers)


def tight(data, **options):
    ours = partial(fit, "svmref", "SVC", {**options, "tol": 1e-9})
    peers = {"our default": partial(fit, "svmref", "SVC", options)}
    return Job("tol=1e-9", data, describe("SVC", options), ours, peers)


kernel_fit, small_fit = partial(versus, "kernel fits"), partial(versus, "small fits")
linear_fit = partial(versus, "linear, free bias", kernel="linear")
batch = partial(versus, "prediction", action=partial(predict, 5000), note=", up to 5000 rows")
one_row = partial(versus, "prediction, one row", action=partial(predict, 1))

JOBS = [
    kernel_fit("spam", C=10, gamma=0.5),
    kernel_fit("letter A-M", C=16, gamma=1),
    kernel_fit("usps even", C=10, gamma=1 / 128),
    kernel_fit("a9a", C=1, gamma=0.05),
    kernel_fit("w8a", C=5, gamma=0.05),
    kernel_fit("mushrooms"),
    kernel_fit("reuters_acq", C=10, gamma=0.5),
    kernel_fit("svmguide1 raw", gamma=0.25),
    kernel_fit("spam raw", C=100),
    kernel_fit("clusters 2k×20"),
    kernel_fit("noisy 20k×20", C=0.1),
    kernel_fit("noisy 5k×10", C=1000),
    kernel_fit("skewed 50k×30"),
    kernel_fit("easy 200k×10"),
    kernel_fit("checkerboard 50k×2", C=100, gamma=4),
    kernel_fit("wide 10k×784", C=10),
    kernel_fit("wide 2k×10k"),
    kernel_fit("usps even", kernel="poly", coef0=1),
    kernel_fit("letter A-M", kernel="poly", coef0=1),
    kernel_fit("satimage", C=16, gamma=1),
    kernel_fit("letter", C=16, gamma=4),
    kernel_fit("usps", C=10),
    kernel_fit("pendigits", C=10),
    kernel_fit("optdigits"),
    kernel_fit("abalone", "SVR", C=10),
    kernel_fit("friedman 20k×10", "SVR", C=10),
    kernel_fit("spam", "NuSVC", nu=0.3),
    kernel_fit("letter A-M", "NuSVC", nu=0.2),
    kernel_fit("usps even", "OneClassSVM", nu=0.1),
    kernel_fit("noisy 20k×20", "OneClassSVM", nu=0.5),
    batch("breast cancer", C=10),
    batch("letter A-M", C=16, gamma=1),
    batch("a9a", C=1, gamma=0.05),
    batch("wide 10k×784", C=10),
    batch("satimage", C=16, gamma=1),
    batch("letter", C=16, gamma=4),
    batch("reuters_acq", kernel="linear"),
    one_row("breast cancer", C=10),
    one_row("satimage", C=16, gamma=1),
    one_row("reuters_acq", C=10, gamma=0.5),
    small_fit("clusters 100×10"),
    small_fit("sonar", C=10),
    small_fit("heart_scale"),
    small_fit("heart_scale", kernel="linear"),
    small_fit("breast cancer", C=10, gamma=0.05),
    small_fit("iris"),
    small_fit("vowel", C=16, gamma=1),
    small_fit("digits 600"),
    linear_fit("a9a", C=0.05),
    linear_fit("w8a", C=1),
    linear_fit("reuters_acq", C=1),
    penalised("a9a", 0.05),
    penalised("w8a", 1),
    penalised("reuters_acq", 1),
    penalised("dense 100k×50", 0.1),
    penalised("usps even", 0.1),
    tight("letter A-M", C=16, gamma=1),
    search("spam"),
    search("satimage"),
    path("spam", 0.5),
    all_in_one("satimage", "WestonWatkinsSVC", C=4, gamma=1),
    all_in_one("usps", "WestonWatkinsSVC", C=4, gamma=1 / 128),
    all_in_one("letter", "WestonWatkinsSVC", C=1, gamma=4),
    all_in_one("satimage", "CrammerSingerSVC", C=4, gamma=4),
    all_in_one("usps", "CrammerSingerSVC", C=4, gamma=1 / 128),
    all_in_one("letter", "CrammerSingerSVC", C=8, gamma=4),
    least_squares("clusters 8k×20", 10, 0.05),
    twin("clusters 10k×20", None),
    twin("clusters 2k×20", svmref.RBF(0.05)),
    exact("clusters 5k×10", svmref.RBF(0.1)),
]
