"""Make the project's own code importable for a script in one of its subfolders."""

import os
from collections.abc import Callable, Sequence

from packjob import progress
from packjob.build.lock.files import setup_py
from packjob.build.lock.imports.graph import Graph
from packjob.build.lock.pypi.uv import Entry
from packjob.pins import EditablePackage

NAME = "project-folder"  # of the package that stands for a project which does not describe one


def lacking_roots(imports: Graph, own: Sequence[EditablePackage]) -> list[str]:
    """Return those of the project's folder and src/ that the job imports from, and cannot find."""
    project = imports.own.project
    roots = {os.path.relpath(root, project) for root in imports.other_roots} & {".", "src"}
    return sorted(roots - {root for package in own for root in package.roots})


def for_imports(
    imports: Graph,
    own: Sequence[EditablePackage],
    entries: Sequence[Entry],
    describe: Callable[[str], list[EditablePackage]],
) -> list[EditablePackage]:
    """Return what `pip install -e .` or PYTHONPATH would add, as such projects' READMEs ask."""
    project = imports.own.project
    is_built = any(each.get("directory", {}).get("url") == project.as_uri() for each in entries)
    if is_built or not lacking_roots(imports, own):
        return []
    has_settings = any((project / name).is_file() for name in ("setup.py", "pyproject.toml"))
    is_new = all(package.folder != "." for package in own)
    found = (
        describe(".")
        if is_new and has_settings and not setup_py.builds_an_extension(project)
        else []
    )
    progress.say("  the job imports from the project's top, so that is put on Python's path")
    if roots := lacking_roots(imports, [*own, *found]):
        found.append(EditablePackage(".", NAME, "0", [], "", roots))
    return found
