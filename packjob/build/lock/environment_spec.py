"""Collect a project's requirements without the network, so that a stale lock is cheap to detect."""

import functools
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from packjob import pins, text
from packjob.build.lock.files import formats, other_names, script
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.errors import InputError, redacted
from packjob.spec.commands import words_of
from packjob.spec.planning import usage
from packjob.spec.program import Program
from packjob.spec.project import FILE, Project, script_of
from packjob.spec.tables import environments
from packjob.spec.tables.environments import DEFAULT, Environment, EnvironmentTemplate, Variant

if TYPE_CHECKING:
    from packjob.build.lock.imports.evidence import Evidence
    from packjob.build.lock.imports.graph import Graph
    from packjob.spec.plan import Plan

PYTHON_FILE = ".python-version"
CALLER = "the calling program"  # among the statements: its versions, each as NAME==VERSION
ADDED = "packjob"  # among the statements: the requirements of a tool that packjob starts

Inputs = dict[str, list[str]]


class _Use(NamedTuple):
    variant: str
    script: str | None  # whose inline metadata may make an environment of its own
    program: Program | None


@dataclass(frozen=True)
class EnvironmentSpec:
    project: Project
    name: str  # the variant's name, prefixed by the script's if that has inline metadata
    file: str | None  # the dependency file that is used
    ignored_files: list[str]
    statements: Inputs  # by file or by key of packjob.yaml, as written
    has_other_name: bool = False  # whether `file` was found under a name that is not standard
    programs: tuple[Program, ...] | None = None  # that run in it; None if there is no command
    has_other_code: bool = False  # whether an input or PYTHONPATH may give the job more modules
    provided: tuple[str, ...] = ()  # top-level modules that the job gets from packjob
    starts_from: pins.Environment | None = None  # whose pins are kept, in place of its own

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

    @functools.cached_property
    def imports(self) -> "Graph":
        from packjob.build.lock.imports import graph

        programs = () if self.keys.flake else self.programs
        return graph.of(self.folder, programs, [*self.keys.ignore_imports, *self.provided])

    @functools.cached_property
    def evidence(self) -> "Evidence":
        from packjob.build.lock.imports.evidence import Evidence

        others = other_names.present(self.folder, None)
        unused = [name for name in dict.fromkeys(self.ignored_files + others) if name != self.file]
        code = {path.name: module.source for path, module in self.imports.modules.items()}
        return Evidence.of(self.folder, unused, code)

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
        requested.added += [Line(ADDED, text) for text in self.statements.get(ADDED, ())]
        for line in (Line(CALLER, pin) for pin in self.statements.get(CALLER, ())):
            if line.name != "python":
                requested.added.append(line)
            elif not (requested.python and re.fullmatch(r"[\d.]+", requested.python.text)):
                requested.python = Line(CALLER, line.text.partition("==")[2])
        return requested


def of_project(project: Project) -> list[EnvironmentSpec]:
    """Return a spec for each environment. Only the variables that they use need values."""
    variants: dict[str, Variant] = {}
    uses = list(dict.fromkeys(use for job in project.jobs for use in _uses(job, variants)))
    files = [job.file for job in project.jobs]
    specs = _each(project, variants, uses, any(f.shell or "PYTHONPATH" in f.env for f in files))
    has_command = any(f.command or f.roles for f in files) or any(use.program for use in uses)
    unique = {spec.name: spec for spec in specs}.values()
    return [spec if has_command else replace(spec, programs=None) for spec in unique]


def _uses(project: Project, variants: dict[str, Variant]) -> Iterator[_Use]:
    """Yield the use of each unit, and add its variant to `variants`."""
    usage.unused(project)
    default = EnvironmentTemplate(project.document, project.namespace)
    row_templates = {
        row.index: EnvironmentTemplate(project.document, project.namespace, row)
        for row in project.sweep.rows
        if "environment" in row.overrides
    }
    for row, point in replace(project.sweep, samples=1).points(project.namespace):
        template = row_templates.get(row.index, default)
        environments.add_variant(variants, variant := template.variant(point), template.place)
        words = project.words(row, point)
        yield _Use(variant.name, script_of(words), Program.of(words))


def of_units(project: Project, plan: "Plan") -> list[EnvironmentSpec]:
    """Return a spec for each unit. Units that share an environment get the same object."""
    default = project.script()
    commands = ((unit.environment, words_of(unit.command)) for unit in plan.units)
    uses = [_Use(name, script_of(words) or default, Program.of(words)) for name, words in commands]
    has_path = any("PYTHONPATH" in unit.env for unit in plan.units)
    has_shell = any(job.file.shell for job in project.jobs)
    specs = _each(project, plan.environments, uses, has_shell or has_path)
    if not project.steps or len(plan.steps) in (0, len(project.steps)):
        return specs
    # The steps that are left out share these environments, and have their own imports.
    whole = {spec.name: spec for spec in of_project(project)}
    return [whole.get(spec.name, spec) for spec in specs]


def _each(
    project: Project, variants: dict[str, Variant], uses: Sequence[_Use], may_set_path: bool
) -> list[EnvironmentSpec]:
    """Return a spec for each use. Each has the programs of all the uses that share it."""
    names: dict[_Use, str] = {}
    specs: dict[str, EnvironmentSpec] = {}
    for use in dict.fromkeys(uses):
        spec = gather(project.with_environment(variants[use.variant]), use.script, use.variant)
        spec = specs.get(spec.name, spec)
        programs = tuple(dict.fromkeys(filter(None, [*(spec.programs or ()), use.program])))
        has_other_code = may_set_path or any(job.file.inputs for job in project.jobs)
        specs[spec.name] = replace(spec, programs=programs, has_other_code=has_other_code)
        names[use] = spec.name
    return [specs[names[use]] for use in uses]


def gather(project: Project, main: str | None = None, variant: str = DEFAULT) -> EnvironmentSpec:
    """Return the spec of a project with one environment. `main` overrides the project's script."""
    folder, keys, name = project.folder, project.file.environment, DEFAULT
    has_other_name = False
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
        if not (found or keys.base or keys.dockerfile or keys.flake):
            has_other_name = bool(found := other_names.present(folder, main))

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
    name = ",".join(parts) or DEFAULT
    return EnvironmentSpec(project, name, chosen, found, statements, has_other_name)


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
