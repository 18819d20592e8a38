"""Read poetry.lock as constraints on pyproject.toml: it does not say which packages Linux needs."""

from collections import defaultdict
from pathlib import Path

from packjob import text
from packjob.build.lock.files import pyproject, toml
from packjob.build.lock.files.requirements import Line, Requirements, normalised
from packjob.build.lock.files.toml import Table
from packjob.errors import InputError


def statements(folder: Path, name: str) -> dict[str, list[str]]:
    content = {name: [f"content {text.digest(text.read(folder / name))}"]}
    return content | pyproject.statements(folder, pyproject.next_to(name))


def requirements(folder: Path, name: str, extras: list[str]) -> Requirements:
    requested = pyproject.requirements(folder, pyproject.next_to(name), extras)
    requested.complete = name
    data = toml.read(folder, name)
    try:
        by_name = defaultdict(list)
        for package in data.get("package", []):
            by_name[normalised(package["name"])].append(package)
        for package, entries in by_name.items():
            _take(name, package, entries, data, requested)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{name}: not a lock that Poetry wrote. Run `poetry lock`.") from None
    return requested


def _take(
    name: str, package: str, entries: list[Table], data: Table, requested: Requirements
) -> None:
    source = toml.table(entries[0], "source")
    if source.get("type") == "git":
        within = f"#subdirectory={source['subdirectory']}" if "subdirectory" in source else ""
        for number, line in enumerate(requested.pip):
            if line.name == package:
                start, _, address = line.text.partition("git+")
                repository = address.split()[0].partition("#")[0]
                repository = repository.removesuffix(f"@{source.get('reference')}")
                pinned = f"{start}git+{repository}@{source['resolved_reference']}{within}"
                marker = "".join(line.text.partition(" ; ")[1:])
                requested.pip[number] = Line(name, pinned + marker)
    elif source.get("type") in (None, "legacy"):
        # Before Poetry 1.3 the files were in a separate table.
        older = toml.table(data, "metadata", "files").get(entries[0]["name"], [])
        files = [file for entry in entries for file in entry.get("files") or older]
        hashes = "".join(f" --hash={f['hash']}" for f in files if f["hash"].startswith("sha256:"))
        requested.constraints += [Line(name, f"{package}{pin}{hashes}") for pin in _pins(entries)]


def _pins(entries: list[Table]) -> list[str]:
    """Return a package's pins.

    It may be locked at several versions, for other Pythons or systems.
    """
    from packaging.version import Version

    if len(entries) == 1:
        return [f"=={entries[0]['version']}"]
    if all(isinstance(entry.get("markers"), str) for entry in entries):
        return [f"=={entry['version']} ; {entry['markers']}" for entry in entries]
    return [f"<={max(Version(entry['version']) for entry in entries).public}"]
