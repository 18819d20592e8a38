"""What a project asks for, gathered without the network so that a stale lock is cheap to spot."""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packjob import text
from packjob.build.lock.files import formats, script
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.errors import InputError, redacted
from packjob.spec.commands import words_of
from packjob.spec.planning import usage
from packjob.spec.project import FILE, Project, script_of
from packjob.spec.tables import environments
from packjob.spec.tables.environments import DEFAULT, Environment, EnvironmentTemplate, Variant

if TYPE_CHECKING:
    from packjob.spec.plan import Plan

PYTHON_FILE = ".python-version"

Inputs = dict[str, list[str]]


@dataclass(frozen=True)
class EnvironmentSpec:
    project: Project
    name: str  # in the lock: the variant's, after that of a script with inline metadata
    file: str | None  # the dependency file that was taken
    ignored_files: list[str]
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

    def requirements(self) -> Requirements:
        """The file's and packjob.yaml's together. Slower than the statements, and whole."""
        asked = Requirements()
        if self.file:
            asked = formats.of(self.file).requirements(self.folder, self.file, self.keys.extras)
        asked.conda += [Line(FILE, spec) for spec in self.keys.conda]
        asked.channels = self.keys.channels + asked.channels
        if self.keys.python:
            asked.conda = [line for line in asked.conda if line.name != "python"]
            asked.python = Line(FILE, self.keys.python)
        elif PYTHON_FILE in self.statements:
            asked.python = Line(PYTHON_FILE, self.statements[PYTHON_FILE][0])
        return asked


def of_project(project: Project) -> list[EnvironmentSpec]:
    """One for each of its environments. No variable is needed that they do not use."""
    usage.unused(project)
    uses: dict[tuple[str, str | None], None] = {}
    variants: dict[str, Variant] = {}
    usual = EnvironmentTemplate(project.document, project.namespace)
    forms = {
        row.index: EnvironmentTemplate(project.document, project.namespace, row)
        for row in project.sweep.rows
        if "environment" in row.overrides
    }
    for row, point in project.sweep.points(project.namespace):
        form = forms.get(row.index, usual)
        environments.add_variant(variants, variant := form.variant(point), form.place)
        uses[variant.name, project.script(row, point)] = None
    return list({asked.name: asked for asked in _each(project, variants, [*uses])}.values())


def of_units(project: Project, plan: "Plan") -> list[EnvironmentSpec]:
    """One for each unit: the same object for those that share an environment."""
    usual = project.script()
    uses = [(unit.environment, script_of(words_of(unit.command)) or usual) for unit in plan.units]
    return _each(project, plan.environments, uses)


def _each(
    project: Project, variants: dict[str, Variant], uses: Sequence[tuple[str, str | None]]
) -> list[EnvironmentSpec]:
    """A use is a variant's name and the script that runs in it."""
    by_use = {}
    by_name: dict[str, EnvironmentSpec] = {}
    for name, main in dict.fromkeys(uses):
        asked = gather(project.with_environment(variants[name]), main, name)
        by_use[name, main] = by_name.setdefault(asked.name, asked)
    return [by_use[use] for use in uses]


def gather(project: Project, main: str | None = None, variant: str = DEFAULT) -> EnvironmentSpec:
    """Of a project with one environment. `main` is the script that runs, if not the file's."""
    folder, keys, name = project.folder, project.file.environment, DEFAULT
    if keys.requirements:
        found = [os.path.normpath(keys.requirements)]
        if not (folder / found[0]).is_file():
            place = project.document.place("environment", "requirements")
            raise InputError(f"{place}: there is no file {found[0]}. Mend the path.")
    else:
        found = formats.present(folder)
        main = main or project.script()
        if main and script.has_metadata(folder / main):
            name = os.path.normpath(main)
            found.insert(0, name)

    # Beside a flake, a dependency file is most likely one that the flake reads.
    taken = found.pop(0) if found and (keys.requirements or not keys.flake) else None
    statements = formats.of(taken).statements(folder, taken) if taken else {}
    for key, value in keys:
        if value and key != "requirements":
            statements[f"environment.{key}"] = value if isinstance(value, list) else [value]
    if keys.channels:
        statements["environment.channels"] = [" ".join(keys.channels)]  # their order counts
    if not keys.python and (version := _python_version(folder / PYTHON_FILE)):
        statements[PYTHON_FILE] = [version]
    if keys.dockerfile:
        from packjob.build.lock.base import dockerfile

        statements |= dockerfile.statements(project)
    parts = [part for part in (name if taken else DEFAULT, variant) if part != DEFAULT]
    return EnvironmentSpec(project, ",".join(parts) or DEFAULT, taken, found, statements)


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
