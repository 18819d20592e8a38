"""The survey of repositories tells a script's own complaint from a broken environment."""

import subprocess
import sys

import pytest

from benchmarks import survey

PARSE = "import argparse\np = argparse.ArgumentParser()\np.add_argument('x')\np.parse_args()\n"


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ("import sibling\nassert __name__ != '__main__'\nimport os\n1 / 0", "passed"),
        ("import sys\nsys.path.append('.')\nimport top", "passed"),
        ("import top", "failed"),
        (PARSE + "import os", "own complaint"),
        (PARSE + "import absent", "failed"),
        ("open('data.csv')\nimport os", "own complaint"),
        ("open('libcuda.so.1')\nimport os", "failed"),
        ("import subprocess\nsubprocess.run('absent')\nimport os", "failed"),
        ("raise SystemExit(0)\nimport os", "failed"),
        ("raise OSError('Name or service not known')\nimport os", "unreachable"),
    ],
)
def test_only_missing_arguments_and_data_are_a_scripts_own_complaint(tmp_path, script, outcome):
    (tmp_path / "src").mkdir()
    for name, text in {"src/train.py": script, "src/sibling.py": "", "top.py": ""}.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-c", survey.PROBE, ".", "src/train.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert survey.judge("run", done.returncode, done.stdout + done.stderr, tmp_path)[0] == outcome


def test_a_second_run_does_only_what_is_left():
    locked = survey.Result("a", "lock", "passed", {})
    failed = survey.Result("b", "build", "failed", {})
    assert survey.is_due(locked, "run", again=False)
    assert not survey.is_due(locked, "lock", again=True)
    assert not survey.is_due(failed, "run", again=False)
    assert survey.is_due(failed, "run", again=True)
