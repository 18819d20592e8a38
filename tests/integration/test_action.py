"""The GitHub action: its own steps really run, and the two that GitHub provides do not."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests import repositories
from tests.integration.toys import toy
from tests.integration.user import REPOSITORY

ACTION = REPOSITORY / ".github/actions/verify"
DEFINITION = yaml.safe_load((ACTION / "action.yml").read_text())
INSTALL, CHECK = (step for step in DEFINITION["runs"]["steps"] if "run" in step)


@dataclass
class Runner:
    temp: Path

    def run(self, step, workspace, env, **inputs):
        values = {
            f"inputs.{k}": inputs.get(k, v["default"]) for k, v in DEFINITION["inputs"].items()
        }
        values["steps.python.outputs.python-path"] = sys.executable
        own = {k: values[re.fullmatch(r"\$\{\{ (.*) \}\}", v)[1]] for k, v in step["env"].items()}
        own |= {"RUNNER_TEMP": self.temp, "GITHUB_ACTION_PATH": ACTION, "RUNNER_ENVIRONMENT": ""}
        for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
            own[name] = self.temp / name
            own[name].write_text("")
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(command, cwd=workspace, env=os.environ | env | own).returncode

    def read(self, name):
        return (self.temp / name).read_text()


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    runner = Runner(tmp_path_factory.mktemp("runner"))
    assert runner.run(INSTALL, runner.temp, {}) == 0
    return runner


@pytest.mark.exhaustive
def test_it_verifies_pushes_and_writes_a_summary(runner, plain, pool):
    user, name = plain(nix="true").write(toy("1")), f"{pool.keys['registry']}/from-ci"
    digest = user.digest()
    inputs = {"directory": user.folder.name, "expect": digest, "push": name}
    assert runner.run(CHECK, user.folder.parent, user.env, **inputs) == 0
    assert runner.read("GITHUB_OUTPUT") == f"digest={digest}\n"
    summary = runner.read("GITHUB_STEP_SUMMARY")
    assert summary.startswith("### packjob verify passed")
    assert f"\n    {name}@{digest}\n" in summary


def test_a_stale_lock_fails_it_and_the_summary_says_why(runner, plain):
    user = plain().write(toy("1"))
    assert runner.run(CHECK, user.folder, user.env) == 1
    assert re.match(
        r"(?s)### packjob verify failed.*added toy==1", runner.read("GITHUB_STEP_SUMMARY")
    )
    assert runner.read("GITHUB_OUTPUT") == ""


def test_actionlint_accepts_our_workflows_and_the_one_that_init_writes(plain):
    linter = plain(conda=["actionlint"])
    repositories.git(linter.folder, "init", "-q")
    shutil.copytree(REPOSITORY / ".github", linter.folder / ".github")
    (inner := linter.folder / "a paper").mkdir()
    linter.at(inner)("init", "--ci")
    written = linter.folder / ".github/workflows/packjob-a paper.yml"
    steps = yaml.safe_load(written.read_text())["jobs"]["verify"]["steps"]
    assert {step["uses"].partition("/")[0] for step in steps if "uses" in step} == {"actions"}
    assert "exists already" in linter.at(inner)("init", "--ci", code=2).stderr

    lint = ["run", "sh", "-c", "mkdir .git && actionlint -verbose"]
    assert "Found 0 errors in 4 files" in linter(*lint).stderr


@pytest.mark.exhaustive
def test_the_workflow_that_init_writes_works_as_written(plain, tmp_path):
    repositories.git((user := plain()).folder, "init", "-q")
    user("init", "--ci")
    workflow = yaml.safe_load((user.folder / ".github/workflows/packjob.yml").read_text())
    steps = [s["run"] for s in workflow["jobs"]["verify"]["steps"] if "run" in s and "if" not in s]
    runner = user.setting(RUNNER_TEMP=tmp_path, **workflow["env"]).running("bash")
    for script in steps:
        runner("-ec", script)
    runner.write(toy("1"))("-ec", steps[-1], code=1)
