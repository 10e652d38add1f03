"""scikit-learn's own tests of its SVMs, run on our classes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn


@pytest.mark.slow
@pytest.mark.skipif(
    not sklearn.__version__.startswith("1.10."), reason="failures are listed for 1.10"
)
def test_each_passes_or_fails_for_a_listed_reason(tmp_path):
    modules = "sklearn.svm.tests.test_svm", "sklearn.svm.tests.test_sparse"
    options = "-q", "-p", "no:cacheprovider", "-p", "swapped_classes", "--pyargs"
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *modules],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-8000:]
    assert int(re.search(r"(\d+) passed", run.stdout)[1]) >= 220
