"""The Python API, and the Executor from an environment that has only the client."""

import json
import sys

import pytest

import packjob
from tests.integration.user import REPOSITORY, on

MAP = """
import dataclasses, pathlib, packjob, six, helper

@dataclasses.dataclass
class Model:
    path: pathlib.Path

def trainer(factor):
    def train(lr, note):
        if lr < 0:
            raise ValueError(f"lr is {lr}")
        pathlib.Path("model").write_text((pathlib.Path(__file__).parent / "data").read_text())
        model = Model(pathlib.Path("model").absolute())
        return {"score": helper.twice(lr) * factor, "model": model, "six": six.__version__}
    return train

with packjob.Executor() as pool:
    results = pool.map(trainer(10), [1, -1], ["private", "private"])
    found = next(results)
    print(found["score"], found["six"], found["model"].path.read_text(), type(found["model"]))
    next(results)
"""
FILES = {"helper.py": "import packjob\ndef twice(x): return 2 * x", "data": "rows"}
VERSION = "import packjob, six\nprint(packjob.Executor().submit(lambda: six.__version__).result())"


@pytest.fixture
def here(plain, monkeypatch):
    """A project in which this very process works."""
    user = plain("command: 'false'\nenv: {KEPT: file}")
    monkeypatch.chdir(user.folder)
    for name, value in user.env.items():
        monkeypatch.setenv(name, value)
    return user


def test_a_sweep_is_submitted_read_and_extended_from_python(here):
    keys = {"env": {"X": 1}, "metrics": {"seen": r"file 1 (\S+)"}, "shell": True, "memory": "64M"}
    keys |= {"sweep": {"optim.lr": {"uniform": (0, 1)}}}
    run = packjob.submit("echo $KEPT $X {{optim.lr}}", samples=2, **keys)
    assert run.wait() == list(here.units().values())
    assert run.results() == here.rows()
    first = run.results()[0]
    assert first["metrics"] == {"seen": float(first["vars"]["optim.lr"])}
    assert packjob.open_run().logs() == here("logs").stdout

    more = packjob.submit("echo $KEPT $X {{optim.lr}}", samples=3, skip_done=True, **keys)
    assert (len(more.wait()), len(more.results())) == (1, 3)


@pytest.mark.exhaustive
def test_a_run_times_out_is_cancelled_and_is_retried(here):
    run = packjob.submit(["sleep", 600])
    with pytest.raises(TimeoutError, match=run.name):
        run.wait(timeout=0)
    run.cancel()
    assert [unit["state"] for unit in run.wait()] == ["cancelled"]
    assert run.retry(time="1s", memory="100M") == 1
    assert [(unit["state"], unit["memory_mib"]) for unit in run.wait()] == [("failed", 100)]


@on("local", others=["slurm", "htcondor", "kubernetes", "lsf"])
def test_a_map_is_one_run_whose_values_and_exceptions_come_back(python, submit):
    user, run = python
    user.write(FILES)
    done = run(MAP, on=submit, code=1)
    assert done.stdout == "20 1.15.0 rows <class '__main__.Model'>\n"
    assert 'File "main.py", line 11, in train\n    raise ValueError(f"lr is {lr}")' in done.stderr
    assert done.stderr.endswith("ValueError: lr is -1\n")
    rows = [(row["unit"], row["state"], row["metrics"]) for row in user.rows()]
    assert rows == [
        ("call=0,lr=1", "done", {"score": 20}),
        ("call=1,lr=-1", "failed", {"score": None}),
    ]

    (user.folder / "main.py").unlink()
    user("rerun", "--unit", "call=0", "--wait")
    assert user.rows()[0]["metrics"] == {"score": 20}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"requirements.txt": "six==1.16.0"}, 'six 1.15.0, and requirements.txt asks for "six==1'),
        ({"packjob.yaml": "environment: {python: '3.8'}"}, 'packjob.yaml asks for "3.8"'),
    ],
)
def test_a_version_that_the_project_forbids_is_refused(python, files, message):
    user, run = python
    user.write(files)
    assert message in run(VERSION, code=1).stderr
    assert not (user.folder / "packjob-runs").exists()


@pytest.mark.exhaustive
def test_calls_follow_the_caller_and_leave_the_projects_pins_alone(python, newcomer):
    user, run = python
    user.write({"requirements.txt": "six\nidna"})("lock")
    (before,) = user.lock
    done = run(VERSION)
    assert (done.stdout, "six 1.15.0 (not 1." in done.stderr) == ("1.15.0\n", True)
    calls, default = user.lock
    assert (default, calls["python"]["version"][:4]) == (before, sys.version[:4])
    assert "Locking" not in run(VERSION).stderr

    user("verify", "latest")
    user("export", "-o", "run.tar")
    newcomer()("rerun", user.folder / "run.tar", "--scheduler", "local", "--wait")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"environment.yml": "dependencies: [six=1.16]"}, "conda gives the project 1.16"),
        ({"environment.yml": "dependencies: [six=1.15]"}, "1.15.0\n"),
        (
            {"pyproject.toml": "[project]\nname='a'\nversion='1'\n[tool.uv]\npackage=false"},
            "1.15.0\n",
        ),
    ],
)
def test_versions_are_compared_whatever_the_dependency_file(python, files, expected):
    user, run = python
    user.write(files)
    done = run(VERSION, code=0 if expected.endswith("\n") else 1)
    assert expected in done.stdout + done.stderr


@pytest.mark.exhaustive
def test_a_cancelled_future_leaves_the_queue_and_a_dead_job_says_why(python):
    user, run = python
    script = """
import os, packjob
with packjob.Executor(cpus=len(os.sched_getaffinity(0)), at_once=1) as pool:
    print(pool.submit(os._exit, 3).exception())
    pool.map(__import__("time").sleep, [3, 600, 600])
    pool.shutdown(cancel_futures=True)
"""
    assert "ended as failed with no result: exit code 3" in run(script).stdout
    assert json.dumps(user.states()[1:]) == '["cancelled", "cancelled"]'


@pytest.mark.exhaustive
@on("local", "slurm", "htcondor")
def test_optuna_drives_the_executor(python, submit):
    user, run = python
    done = run((REPOSITORY / "examples/optuna/search.py").read_text(), on=submit)
    assert done.stdout.startswith("The best of 12 has lr=")
    assert len(user.rows()) == 4
