"""The main job, from an installation that cannot see the checkout."""

import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest
from uv import find_uv_bin

from packjob.build.lock import tools
from packjob.pools import image
from packjob.pools.pool import kinds
from packjob.store.cache import Cache

TEST_TOOLS = [
    f"{name}=={version(name)}"
    for name in (
        *("grimp", "hypothesis", "jsonschema", "psutil"),
        *("pytest", "pytest-timeout", "submitit", "testcontainers"),
    )
]


def call(*command, folder):
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def install(clone, source, *flags, python=sys.executable):
    """Gives the environment's `bin`, once the files that it was made from are gone."""
    uv, folder = [find_uv_bin(), "--quiet", "--system-certs"], clone.parent
    if source == "git":
        wanted = f"git+{clone.as_uri()}"
    else:
        call(*uv, "build", "--python", sys.executable, "--out-dir", folder, folder=clone)
        (wanted,) = folder.glob(f"*.{source}")
    call(*uv, "venv", "--python", python, "venv", folder=folder)
    call(*uv, "pip", "install", "--python", "venv", wanted, *flags, folder=folder)
    shutil.rmtree(clone / "packjob")
    return folder / "venv/bin"


def check_main_job(user, *flags):
    user("submit", *flags, "--wait")
    assert user.outputs.keys() == {"model.pkl", "metrics.json"}


def test_a_wheel_runs_the_main_job_and_holds_the_mini_clusters(clone, digits):
    programs = install(clone, "whl")
    check_main_job(replace(digits, program=[programs / "packjob"]), "--scheduler=local")
    ask = "from packjob.pools import image, pool; print(*map(image.tag, pool.kinds()))"
    tags = call(programs / "python", "-c", ask, folder=programs).split()
    assert tags == list(map(image.tag, kinds()))
    assert len(tags) == 3


@pytest.mark.exhaustive
@pytest.mark.usefixtures("pool")  # which keeps its image from going with the other one
@pytest.mark.parametrize("source", ["whl", "tar.gz", "git"])
def test_an_installed_packjob_starts_a_pool_and_runs_nix_there(clone, digits, tmp_path, source):
    user = replace(digits, program=[install(clone, source) / "packjob"])
    user = user.setting(PACKJOB_CONFIG=tmp_path / "config")
    user("pool", "up", "htcondor")
    try:
        check_main_job(user, "--site=mini-htcondor", "--gpus=1")
        check_main_job(user, "--site=mini-htcondor", "--nix")
    finally:
        user("pool", "down", "htcondor")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("python", "resolution"), [("python 3.11.*", "lowest-direct"), ("python", "highest")]
)
def test_the_oldest_and_the_newest_that_we_declare_work(
    clone, digits, pool, tmp_path, python, resolution
):
    """The unit tests, and the main job from an empty cache, to the digest that others get."""
    interpreter = tools.program(Cache(Path(digits.env["PACKJOB_CACHE"])), python, "python")
    declared = tomllib.loads((clone / "pyproject.toml").read_text())["project"]
    direct = [*declared["dependencies"], *declared["optional-dependencies"]["plot"]]
    programs = install(
        clone, "whl", *direct, *TEST_TOOLS, f"--resolution={resolution}", python=interpreter
    )
    call(programs / "pytest", "--quiet", "tests/unit", folder=clone)

    user = replace(digits, program=[programs / "packjob"]).setting(PACKJOB_CACHE=tmp_path / "cache")
    check_main_job(user, "--site=mini-htcondor", "--gpus=1")
    assert user.digest("--locked") == digits.digest("--locked")
