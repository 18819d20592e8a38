"""Parse pyproject.toml, with the standard tables or Poetry's."""

import os
from pathlib import Path

from packjob.build.lock.files import poetry, setup_py, toml
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.build.lock.files.toml import Table
from packjob.errors import InputError

FILE = "pyproject.toml"


def next_to(lock: str) -> str:
    return str(Path(lock).with_name(FILE))


def describes_a_project(folder: Path) -> bool:
    """Return whether the file describes a project. Many contain only linter settings."""
    data = toml.read(folder, FILE)
    return "project" in data or bool(toml.table(data, "tool", "poetry"))


def statements(folder: Path, name: str) -> dict[str, list[str]]:
    data = toml.read(folder, name)
    project = toml.table(data, "project")
    lines = toml.texts(project, "dependencies", name)
    lines += [f"python {project['requires-python']}"] if "requires-python" in project else []
    lines += ["is a package"] if _is_package(folder / Path(name).parent, data) else []
    lines += toml.settings(data, "project", "optional-dependencies")
    return {name: lines + toml.settings(data, "tool", "uv") + poetry.statements(data)}


def requirements(folder: Path, name: str, extras: list[str]) -> Requirements:
    data = toml.read(folder, name)
    project, home = toml.table(data, "project"), os.path.normpath(Path(name).parent)
    requested = Requirements(package=home if _is_package(folder / home, data) else None)
    if poetry.lists_dependencies(data):
        poetry.take(folder / home, name, data, extras, requested)
    elif "dependencies" in toml.texts(project, "dynamic", name):
        requested.pip.append(setup_py.editable(name, extras))
        requested.hinted = setup_py.hinted(folder, name)
    elif project:
        _take(name, data, extras, requested)
    else:
        raise InputError(f"{name}: it has no [project] table. Add one, or name another file.")
    requested.pip += poetry.indexes(name, data)
    requested.editable = poetry.editable(data)
    if "requires-python" in project:
        requested.python = Line(name, str(project["requires-python"]))
    return requested


def _take(name: str, data: Table, extras: list[str], requested: Requirements) -> None:
    optional = toml.table(data, "project", "optional-dependencies")
    listed = toml.texts(data["project"], "dependencies", name)
    requested.pip += [Line(name, text) for text in listed + toml.of_extras(optional, extras, name)]
    if toml.table(data, "tool", "uv"):
        requested.pyproject, requested.extras = name, extras


def _is_package(home: Path, data: Table) -> bool:
    for tool, key in (("uv", "package"), ("poetry", "package-mode")):
        if key in (table := toml.table(data, "tool", tool)):
            return bool(table[key])
    has_scripts = "scripts" in toml.table(data, "project")
    return "build-system" in data or has_scripts or (home / "src").is_dir()
