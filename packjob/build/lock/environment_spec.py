"""Collect a project's requirements without the network, so that a stale lock is cheap to detect."""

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
    name: str  # the variant's name, prefixed by the script's if that has inline metadata
    file: str | None  # the dependency file that is used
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
        """Return the statements as the lock stores them: sorted, with URLs and logins removed."""
        lines = self.statements
        return {name: sorted(map(_without_addresses, lines[name])) for name in sorted(lines)}

    def requirements(self) -> Requirements:
        """Parse the dependency file in full and add packjob.yaml's keys.

        Slower than `statements`.
        """
        requested = Requirements()
        if self.file:
            requested = formats.of(self.file).requirements(self.folder, self.file, self.keys.extras)
        requested.conda += [Line(FILE, spec) for spec in self.keys.conda]
        requested.channels = self.keys.channels + requested.channels
        if self.keys.python:
            requested.conda = [line for line in requested.conda if line.name != "python"]
            requested.python = Line(FILE, self.keys.python)
        elif PYTHON_FILE in self.statements:
            requested.python = Line(PYTHON_FILE, self.statements[PYTHON_FILE][0])
        return requested


def of_project(project: Project) -> list[EnvironmentSpec]:
    """Return a spec for each environment. Only the variables that they use need values."""
    usage.unused(project)
    uses: dict[tuple[str, str | None], None] = {}
    variants: dict[str, Variant] = {}
    default = EnvironmentTemplate(project.document, project.namespace)
    row_templates = {
        row.index: EnvironmentTemplate(project.document, project.namespace, row)
        for row in project.sweep.rows
        if "environment" in row.overrides
    }
    for row, point in project.sweep.points(project.namespace):
        template = row_templates.get(row.index, default)
        environments.add_variant(variants, variant := template.variant(point), template.place)
        uses[variant.name, project.script(row, point)] = None
    return list({spec.name: spec for spec in _each(project, variants, [*uses])}.values())


def of_units(project: Project, plan: "Plan") -> list[EnvironmentSpec]:
    """Return a spec for each unit. Units that share an environment get the same object."""
    default = project.script()
    uses = [(unit.environment, script_of(words_of(unit.command)) or default) for unit in plan.units]
    return _each(project, plan.environments, uses)


def _each(
    project: Project, variants: dict[str, Variant], uses: Sequence[tuple[str, str | None]]
) -> list[EnvironmentSpec]:
    """Return a spec for each use, which is a variant's name and the script that runs in it."""
    by_use = {}
    by_name: dict[str, EnvironmentSpec] = {}
    for name, main in dict.fromkeys(uses):
        spec = gather(project.with_environment(variants[name]), main, name)
        by_use[name, main] = by_name.setdefault(spec.name, spec)
    return [by_use[use] for use in uses]


def gather(project: Project, main: str | None = None, variant: str = DEFAULT) -> EnvironmentSpec:
    """Return the spec of a project with one environment. `main` overrides the project's script."""
    folder, keys, name = project.folder, project.file.environment, DEFAULT
    if keys.requirements:
        found = [os.path.normpath(keys.requirements)]
        if not (folder / found[0]).is_file():
            place = project.document.place("environment", "requirements")
            raise InputError(f"{place}: there is no file {found[0]}.")
    else:
        found = formats.present(folder)
        main = main or project.script()
        if main and script.has_metadata(folder / main):
            name = os.path.normpath(main)
            found.insert(0, name)

    # Beside a flake, a dependency file is most likely one that the flake reads.
    chosen = found.pop(0) if found and (keys.requirements or not keys.flake) else None
    statements = formats.of(chosen).statements(folder, chosen) if chosen else {}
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
    parts = [part for part in (name if chosen else DEFAULT, variant) if part != DEFAULT]
    return EnvironmentSpec(project, ",".join(parts) or DEFAULT, chosen, found, statements)


def changes(locked: Inputs, now: Inputs) -> list[str]:
    return [
        f"{name}: {verb} {line}"
        for name in sorted(now.keys() | locked.keys())
        for verb, has, lacks in (("removed", locked, now), ("added", now, locked))
        for line in sorted(set(has.get(name, ())) - set(lacks.get(name, ())))
    ]


def _python_version(path: Path) -> str | None:
    """Return the first version in the file, skipping the names of pyenv environments."""
    lines = text.lines(text.read(path)) if path.is_file() else []
    versions = (re.match(r"\s*(?:c?python[-@]?)?(\d+\.\d+(?:\.\d+)?)", line) for line in lines)
    return next((found[1] for found in versions if found), None)


def _without_addresses(line: str) -> str:
    def placeholder(url: re.Match[str]) -> str:
        return f"<address {hashlib.sha256(url[0].encode()).hexdigest()[:12]}>"

    return re.sub(r"\b[\w+]{1,20}://[^\s\"']+", placeholder, redacted(line))
