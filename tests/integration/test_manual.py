"""The README and the tutorial, as they are printed."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.integration.manual import Reader
from tests.integration.user import REPOSITORY


@pytest.fixture
def reader(newcomer, clone, engine, tmp_path):
    """Starts in a checkout, and has no site yet."""
    path = f"{tmp_path}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
    user = newcomer().setting(PATH=path, PACKJOB_CONFIG=tmp_path / "config")
    yield Reader(tmp_path, clone, user.env)
    user("pool", "down", "slurm")


def test_the_tutorial(reader):
    assert reader.follow(REPOSITORY / "docs/tutorial.md") > 10


@pytest.mark.exhaustive
@pytest.mark.timeout(1200)
def test_the_readme(reader, cluster):
    """Its login node is the mini Slurm cluster's, and `scripts/test` runs one file of tests."""
    user, host = cluster.keys["ssh"].split("@")
    options = shlex.join([*cluster.keys["ssh_options"], "-l", user, f"-oHostName={host}"])
    (ssh := reader.scratch / "bin/ssh").parent.mkdir()
    ssh.write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} {options} "$@"\n')
    ssh.chmod(0o755)
    reader.env |= {
        "PIPX_HOME": str(reader.scratch / "pipx"),
        "PIPX_BIN_DIR": str(ssh.parent),
        "PYTEST_ADDOPTS": "tests/unit/test_help.py",
    }
    assert reader.follow(REPOSITORY / "README.md") > 5
