"""What a project asks for, gathered without the network so that a stale lock is cheap to spot."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from packjob import text
from packjob.errors import InputError, redacted
from packjob.lock.files import kinds, script
from packjob.lock.files.demands import Demands, Line
from packjob.spec.project import FILE, Environment, Project

DEFAULT = "default"
PYTHON_FILE = ".python-version"

Inputs = dict[str, list[str]]


@dataclass(frozen=True)
class Wishes:
    project: Project
    name: str  # of the environment: a script with inline metadata has one of its own
    file: str | None  # the dependency file that was taken
    passed_over: list[str]
    statements: Inputs  # by file or by key of packjob.yaml, as written

    @property
    def folder(self) -> Path:
        return self.project.folder

    @property
    def keys(self) -> Environment:
        return self.project.file.environment

    @property
    def inputs(self) -> Inputs:
        """The statements as the lock keeps them: in order, and with no address or login."""
        asked = self.statements
        return {name: sorted(map(_without_addresses, asked[name])) for name in sorted(asked)}

    def demands(self) -> Demands:
        """The file's and packjob.yaml's together. Slower than the statements, and whole."""
        asked = Demands()
        if self.file:
            asked = kinds.of(self.file).demands(self.folder, self.file, self.keys.extras)
        asked.conda += [Line(FILE, spec) for spec in self.keys.conda]
        asked.channels = self.keys.channels + asked.channels
        if self.keys.python:
            asked.conda = [line for line in asked.conda if line.name != "python"]
            asked.python = Line(FILE, self.keys.python)
        elif PYTHON_FILE in self.statements:
            asked.python = Line(PYTHON_FILE, self.statements[PYTHON_FILE][0])
        return asked


def gather(project: Project, command_script: str | None = None) -> Wishes:
    """`command_script` is the script that the job runs, if the command line names one."""
    folder, keys, name = project.folder, project.file.environment, DEFAULT
    if keys.requirements:
        found = [os.path.normpath(keys.requirements)]
        if not (folder / found[0]).is_file():
            place = project.document.place("environment", "requirements")
            raise InputError(f"{place}: there is no file {found[0]}. Mend the path.")
    else:
        found = kinds.present(folder)
        main = command_script or project.script()
        if main and script.has_metadata(folder / main):
            found.insert(0, name := os.path.normpath(main))

    # Beside a flake, a dependency file is most likely one that the flake reads.
    taken = found.pop(0) if found and (keys.requirements or not keys.flake) else None
    statements = kinds.of(taken).statements(folder, taken) if taken else {}
    for key, value in keys:
        if value and key != "requirements":
            statements[f"environment.{key}"] = value if isinstance(value, list) else [value]
    if keys.channels:
        statements["environment.channels"] = [" ".join(keys.channels)]  # their order counts
    if not keys.python and (version := _python_version(folder / PYTHON_FILE)):
        statements[PYTHON_FILE] = [version]
    if keys.dockerfile:
        from packjob.lock.base import dockerfile

        statements |= dockerfile.statements(project)
    return Wishes(project, name if taken else DEFAULT, taken, found, statements)


def changes(locked: Inputs, now: Inputs) -> list[str]:
    return [
        f"{name}: {verb} {line}"
        for name in sorted(now.keys() | locked.keys())
        for verb, has, lacks in (("removed", locked, now), ("added", now, locked))
        for line in sorted(set(has.get(name, ())) - set(lacks.get(name, ())))
    ]


def _python_version(path: Path) -> str | None:
    """The first that is named. pyenv also takes the names of environments, which tell none."""
    lines = text.lines(text.read(path)) if path.is_file() else []
    versions = (re.match(r"\s*(?:c?python[-@]?)?(\d+\.\d+(?:\.\d+)?)", line) for line in lines)
    return next((found[1] for found in versions if found), None)


def _without_addresses(line: str) -> str:
    def stand_in(url: re.Match[str]) -> str:
        return f"<address {hashlib.sha256(url[0].encode()).hexdigest()[:12]}>"

    return re.sub(r"\b[\w+]{1,20}://[^\s\"']+", stand_in, redacted(line))
