"""What a project asks for, gathered without the network so that a stale lock is cheap to spot."""

import hashlib
import json
import os
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packjob import records, text
from packjob.errors import InputError, redacted
from packjob.lock import requirements
from packjob.spec.project import FILE, Project

CANDIDATES = ("requirements.txt", "pyproject.toml")


@dataclass(frozen=True)
class Wishes:
    folder: Path
    file: str | None  # the dependency file that was taken
    passed_over: list[str]
    python: str | None  # a version, or a range such as >=3.10
    statements: dict[str, list[str]]  # by file, as written

    @property
    def inputs(self) -> dict[str, list[str]]:
        """The statements as the lock keeps them: in order, and with no address or login."""
        asked = self.statements | {"python": [self.python] if self.python else []}
        return {name: sorted(map(_without_addresses, asked[name])) for name in sorted(asked)}

    @property
    def checksum(self) -> str:
        return records.fingerprint(self.inputs)

    def changes(self, locked: dict[str, list[str]]) -> list[str]:
        now = self.inputs
        return [
            f"{name}: {verb} {line}"
            for name in sorted(now.keys() | locked.keys())
            for verb, has, lacks in (("removed", locked, now), ("added", now, locked))
            for line in sorted(set(has.get(name, ())) - set(lacks.get(name, ())))
        ]


def gather(project: Project) -> Wishes:
    folder, chosen = project.folder, project.file.environment
    pyproject = _pyproject(folder / "pyproject.toml")
    if chosen.requirements:
        found = [os.path.normpath(chosen.requirements)]
        if not (folder / found[0]).is_file():
            place = project.document.place("environment", "requirements")
            raise InputError(f"{place}: there is no file {found[0]}. Mend the path.")
    else:
        found = [name for name in CANDIDATES if (folder / name).is_file()]
        if "project" not in pyproject and "poetry" not in _table(pyproject, "tool"):
            found = [name for name in found if name != "pyproject.toml"]  # only tools' settings

    statements = {}
    if found and found[0].endswith("pyproject.toml"):
        pyproject = _pyproject(folder / found[0])
        statements = {found[0]: _dependencies(found[0], pyproject)}
    elif found:
        statements = requirements.statements(folder, found[0])
    supported = _table(pyproject, "project").get("requires-python")
    python = chosen.python or (str(supported) if supported else None)
    return Wishes(folder, found[0] if found else None, found[1:], python, statements)


def _pyproject(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text.read(path)) if path.is_file() else {}
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path.name}: not valid TOML: {error}. Mend it.") from None


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    child = parent.get(key)
    return child if isinstance(child, dict) else {}


def _dependencies(name: str, pyproject: dict[str, Any]) -> list[str]:
    project = _table(pyproject, "project")
    listed = project.get("dependencies", [])
    if not project or not isinstance(listed, list) or "dependencies" in str(project.get("dynamic")):
        raise InputError(
            f"{name}: it has no list `dependencies` under [project]. Add one, "
            f"or name a requirements file as environment.requirements in {FILE}."
        )
    settings = _table(_table(pyproject, "tool"), "uv")
    return [" ".join(str(line).split()) for line in listed] + [
        f"tool.uv.{key} = {json.dumps(value, sort_keys=True, default=str)}"
        for key, value in settings.items()
    ]


def _without_addresses(line: str) -> str:
    def stand_in(url: re.Match[str]) -> str:
        return f"<address {hashlib.sha256(url[0].encode()).hexdigest()[:12]}>"

    return re.sub(r"\b[\w+]{1,20}://[^\s\"']+", stand_in, redacted(line))
