"""Ctrl-C, and sharing the cores."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from svmref import SVC
from svmref.threads import checkpoint, cores, share


def test_limits_from_outside_are_kept():
    def allowed():
        with cores() as count:
            return count

    with threadpool_limits(1):
        assert allowed() == 1
    with cores(3):
        assert allowed() == 3
        assert share(lambda _: allowed(), range(4)) == [1] * 4
    for backend in ("threading", "loky"):
        tasks = [joblib.delayed(allowed)()] * 2
        assert joblib.Parallel(max(2, joblib.cpu_count()), backend=backend)(tasks) == [1, 1]


def test_concurrent_fits_agree_and_give_blas_back(rng):
    X = rng.normal(size=(1500, 8))
    y = X[:, 0] * X[:, 1] > 0
    expected = SVC().fit(X, y).dual_coef_
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(lambda _: SVC().fit(X, y), range(6)):
            np.testing.assert_array_equal(model.dual_coef_, expected)
    assert threadpool_info() == before


def test_an_error_stops_the_other_threads():
    started = threading.Event()

    def work(item):
        if item == 0:
            started.wait()
            raise ZeroDivisionError
        started.set()
        while True:
            checkpoint()

    with cores(2), pytest.raises(ZeroDivisionError):
        share(work, [0, 1])


LONG_FIT = """
import signal, numpy as np, svmref
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
rng = np.random.default_rng(0)
X, y = rng.normal(size=(200_000, 20)), rng.integers(0, {classes}, 200_000)
svmref.SVC(C=1000, verbose=True).fit(X, y)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("classes", [2, 4])
def test_ctrl_c_ends_a_fit_that_would_take_hours(classes):
    """The benchmarks measure how soon."""
    command = [sys.executable, "-c", LONG_FIT.format(classes=classes)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        try:
            next(line for line in child.stderr if "steps" in line)
            child.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()
