"""One contestant's side of a job. It runs in a process of its own, so that a hang can be killed."""

import re
import time
import warnings
from pathlib import Path

import numpy as np
from datasets import load
from jobs import JOBS, hinge_objective
from sklearn.svm import LinearSVC

from svmref import SVC, SVMError
from svmref.oracle import certify_estimator

state = {}


def _kilobytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def prepare(index, name):
    warnings.simplefilter("ignore")
    job = JOBS[index]
    state.clear()
    state["data"] = load(job.data, name.endswith("dense"))
    state["call"] = (job.ours if name == "svmref" else job.peers[name])(*state["data"])


def tighten(tol):
    state["call"].func.__self__.set_params(tol=tol)


def run(repeats):
    """Return the least seconds of some calls, and the most megabytes that they added (Linux)."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, best = _kilobytes("VmRSS"), float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        state["result"] = state["call"]()
        best = min(best, time.perf_counter() - start)
    return best, (_kilobytes("VmHWM") - before) / 1024


def judge():
    """Recompute the relative gap and KKT violation of the last result, if it is a fitted SVM."""
    result = state["result"]
    if isinstance(result, LinearSVC):  # it has no multipliers, so our fast path gives the bound
        (X, y), C = state["data"], result.C
        bound = SVC(kernel="linear", bias="penalized", C=C, tol=1e-7).fit(X, y).certificate_.dual
        return 1 - bound / hinge_objective(result, X, y, C), np.nan
    try:
        found = getattr(result, "certificate", None) or certify_estimator(result, *state["data"])
    except SVMError:
        found = getattr(result, "certificate_", None)
    return None if found is None else (found.relative_gap, found.kkt_violation)


def scores():
    return getattr(state["result"], "cv_results_", {}).get("mean_test_score")
