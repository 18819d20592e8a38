"""Parse Pipenv's Pipfile, with the versions of its lock as constraints."""

import json
from pathlib import Path

from packjob import text
from packjob.build.lock.files import toml
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.errors import InputError


def statements(folder: Path, name: str) -> dict[str, list[str]]:
    requested = requirements(folder, name, [])
    python = [f"python {requested.python.text}"] if requested.python else []
    pins = {f"{name}.lock": [line.text for line in requested.constraints]}
    return {name: [line.text for line in requested.pip] + python} | pins


def requirements(folder: Path, name: str, extras: list[str]) -> Requirements:
    data, lock = toml.read(folder, name), f"{name}.lock"
    version = toml.table(data, "requires").get("python_version")
    requested = Requirements(python=Line(name, str(version)) if version else None)
    try:
        packages = toml.table(data, "packages").items()
        requested.pip = [Line(name, _line(package, value)) for package, value in packages]
        locked = json.loads(text.read(folder / lock)) if (folder / lock).is_file() else {}
        requested.constraints = [
            Line(lock, package + entry["version"])
            for package, entry in locked.get("default", {}).items()
            if "version" in entry
        ]
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{name}: it or its lock is not as Pipenv writes them.") from None
    return requested


def _line(package: str, value: str | toml.Table) -> str:
    entry: toml.Table = {"version": value} if isinstance(value, str) else value
    extras = f"[{','.join(entry['extras'])}]" if entry.get("extras") else ""
    if "path" in entry:
        return f"{'-e ' if entry.get('editable') else ''}{entry['path']}{extras}"
    if "git" in entry:
        reference = f"@{entry['ref']}" if "ref" in entry else ""
        source = f" @ git+{entry['git'].removeprefix('git+')}{reference}"
    else:
        source = f" @ {entry['file']}" if "file" in entry else entry.get("version", "*")
    markers = f" ; {entry['markers']}" if "markers" in entry else ""
    return f"{package}{extras}{'' if source == '*' else source}{markers}"
