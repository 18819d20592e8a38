"""The main job, from an installation that cannot see the checkout."""

import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from uv import find_uv_bin

from packjob.pools import system
from tests.integration.user import REPOSITORY


def call(*command, folder):
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture
def clone(tmp_path):
    """A repository of the checkout's files as they are now."""
    listing = call("git", "ls-files", "-zco", "--exclude-standard", folder=REPOSITORY)
    for name in listing.split("\0")[:-1]:
        if (REPOSITORY / name).exists():
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, tmp_path / "clone" / name, follow_symlinks=False)
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        call(*git, *words, folder=tmp_path / "clone")
    return tmp_path / "clone"


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.exhaustive)])
def test_an_installed_packjob_runs_the_main_job(clone, digits, pool, tmp_path, source):
    uv = [find_uv_bin(), "--quiet", "--system-certs"]
    if source == "wheel":
        call(*uv, "build", "--python", sys.executable, "--out-dir", tmp_path, folder=clone)
    wanted = next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{clone.as_uri()}"
    call(*uv, "venv", "--python", sys.executable, "venv", folder=tmp_path)
    call(*uv, "pip", "install", "--python", "venv", wanted, folder=tmp_path)
    shutil.rmtree(clone)

    installed = replace(digits, program=[tmp_path / "venv/bin/packjob"])
    for place in (["--scheduler", "local"], ["--site", "mini-htcondor", "--gpus", "1"]):
        installed("submit", *place, "--wait")
        assert installed.outputs.keys() == {"model.pkl", "metrics.json"}
    ask = "from packjob.pools import system; print(system.tag('htcondor'))"
    assert call("venv/bin/python", "-c", ask, folder=tmp_path).strip() == system.tag("htcondor")
