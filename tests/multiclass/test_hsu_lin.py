"""Hsu and Lin's comparison, through its command."""

import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, str(Path(__file__).parents[2] / "benchmarks" / "hsu_lin.py")]


@pytest.mark.slow
@pytest.mark.usefixtures("public_data")
def test_all_five_methods_are_within_three_tenths_of_a_point_on_satimage():
    run = subprocess.run([*COMMAND, "--sets", "satimage"], capture_output=True, check=True)
    rows = [line.split(b"|") for line in run.stdout.splitlines() if line.startswith(b"| satimage")]
    assert len(rows) == 5
    for row in rows:
        assert float(row[5]) == pytest.approx(float(row[4]), abs=0.3)
