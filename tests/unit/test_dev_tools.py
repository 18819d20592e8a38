"""The fuzzer and the benchmarks still fit the package."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
MODULES = [f"benchmarks.{path.stem}" for path in sorted(REPOSITORY.glob("benchmarks/*.py"))]


@pytest.mark.parametrize("name", MODULES)
def test_a_benchmark_can_be_imported(name):
    assert importlib.import_module(name).__doc__


def test_each_fuzz_target_reads_a_sound_input(tmp_path):
    command = [sys.executable, "-m", "tests.fuzz", "--seconds=0", f"--out={tmp_path}"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "run.json: " in done.stdout
