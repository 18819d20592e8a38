import functools
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

import pytest
import typer

from packjob import progress
from packjob.cli.main import main
from packjob.importers import importing
from packjob.runs import serialization
from packjob.spec import plan
from packjob.spec.flags import Flags, lists, pairs
from packjob.spec.project import Overrides, Project
from packjob.spec.site import Site
from packjob.store import web
from packjob.store.cache import Cache


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("PACKJOB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PACKJOB_CONFIG", str(tmp_path / "config"))
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    monkeypatch.delenv("PACKJOB_SITE", raising=False)
    monkeypatch.setattr(web, "FIRST_PAUSE_S", 0)


@pytest.fixture
def reported(capsys):
    """Sends progress to stderr, as the CLI does, and gives capsys to read it with."""
    with progress.reporting(progress.StderrReporter()):
        yield capsys


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def site(tmp_path):
    """Writes the site "lab"."""

    def write_site(text):
        (tmp_path / "config/sites").mkdir(parents=True, exist_ok=True)
        (tmp_path / "config/sites/lab.yaml").write_text(text)

    return write_site


@pytest.fixture
def make(write):
    """Plans a packjob.yaml. The flags that are not the plan's own are the overrides's."""

    def planned(text, *command, var=(), sweep=(), env=(), run=None, site=None, **flags):
        parsed = Flags.parse(flags, env)
        overrides = Overrides(pairs("--var", var), run, None, lists(sweep), parsed.samples)
        project = Project.load(write({"packjob.yaml": dedent(text), "train.py": ""}), overrides)
        return plan.make(project, Site.load(site), parsed, command)

    return planned


@pytest.fixture
def imported(write, monkeypatch):
    """Gives the plan of a file, and under "notes" what the import said."""
    monkeypatch.setenv("PROJECT_DIR", "proj")
    monkeypatch.setenv("LAB_USER", "alex")

    def planned(content, files=()):
        monkeypatch.chdir(write({"job": content, **dict(files)}))
        found = importing.read(Path("job"))
        project = Project.load(write({"packjob.yaml": found.text}))
        made = json.loads(serialization.dumps(plan.make(project, Site.load(None), Flags.parse({}))))
        return made | {"notes": "\n".join(found.notes), "text": found.text}

    return planned


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.code == 0, self.stderr
        return json.loads(self.stdout)


_command_of = functools.cache(typer.main.get_command)


@pytest.fixture
def packjob(write, monkeypatch, capsys):
    """Runs a command in this process, in the test's project."""
    monkeypatch.setattr(typer.main, "get_command", _command_of)  # most of a short command's time

    def call(*words):
        monkeypatch.chdir(write({}))
        monkeypatch.setattr(sys, "argv", ["packjob", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return Outcome(ended.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """Puts scripts on PATH, and gives the file that lists their calls."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")

    def install(**scripts):
        for name, script in scripts.items():
            (folder / name).write_text(f"#!/bin/sh\necho {name} >>{folder}/calls\n{script}\n")
            (folder / name).chmod(0o755)
        return folder / "calls"

    return install
