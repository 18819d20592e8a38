"""Finding the project from a subfolder."""

import json

import pytest

from packjob.cli import projects


@pytest.mark.parametrize(
    ("files", "of_code", "of_runs"),
    [
        (["packjob.yaml"], ".", "."),
        (["packjob-runs/x", "a/requirements.txt"], "a/b", "."),
        (["packjob.yaml", "a/packjob.lock"], "a", "a"),
        (["packjob.yaml", "a/.git"], "a/b", "a/b"),
        ([], "a/b", "a/b"),
    ],
)
def test_the_project_is_the_nearest_one_above(write, monkeypatch, files, of_code, of_runs):
    top = write(dict.fromkeys(["a/b/x", *files], ""))
    monkeypatch.chdir(top / "a/b")
    assert (projects.of_code(), projects.of_runs()) == (top / of_code, top / of_runs)


def test_the_home_folder_is_never_taken_for_the_project(write, monkeypatch):
    monkeypatch.setenv("HOME", str(top := write({"packjob-runs/x": "", "new/train.py": ""})))
    monkeypatch.chdir(top / "new")
    assert projects.of_code() == top / "new"


def test_a_jobs_outputs_are_not_taken_for_the_project(write, monkeypatch):
    top = write({"packjob-runs/1/outputs/packjob.yaml": ""})
    monkeypatch.chdir(top / "packjob-runs/1/outputs")
    assert projects.of_runs() == top


def test_the_files_command_starts_at_the_top(write, packjob):
    write({"packjob.yaml": "command: echo top", "a/x": ""})
    (unit,) = json.loads(packjob("-C", "a", "plan", "--json").stdout)["units"]
    assert unit["command"] == ["echo", "top"]
