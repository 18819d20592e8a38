"""Parse conda's environment.yml, including its `pip:` section."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packjob.build.lock.files import requirements_txt
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.errors import InputError
from packjob.spec.parsing import document
from packjob.spec.parsing.document import Document

# Nobody pins these by hand, and every export does.
_EXPORT_MARKS = {"ca-certificates", "openssl", "ncurses", "tk", "-libgcc-mutex", "vc"}
_FORMS: dict[type, str] = {
    list: "entries after `- `",
    dict: "`name: value` lines",
    str: "one value",
}


@dataclass(frozen=True)
class _File:
    conda: list[Line]
    pip: list[Line]
    channels: list[str]
    variables: dict[str, str]


def statements(folder: Path, name: str) -> dict[str, list[str]]:
    file = _read(folder, name)
    pip = requirements_txt.by_file(line for line, _ in requirements_txt.follow(folder, file.pip))
    lines = [
        *(line.text for line in file.conda),
        *(f"pip: {text}" for text in pip.pop(name, [])),
        *(f"channel {number}: {text}" for number, text in enumerate(file.channels, 1)),
        *(f"variable {key}={value}" for key, value in file.variables.items()),
    ]
    return {name: lines} | pip


def requirements(folder: Path, name: str, extras: list[str]) -> Requirements:
    file = _read(folder, name)
    requested = Requirements(conda=file.conda, channels=file.channels, variables=file.variables)
    built = sum(line.text.count("=") == 2 and "==" not in line.text for line in file.conda)
    pinned = {line.name for line in file.conda if "=" in line.text}
    requested.is_export = built >= 3 or bool(pinned & _EXPORT_MARKS)
    requirements_txt.take(folder, file.pip, requested)
    return requested


def _read(folder: Path, name: str) -> _File:
    source = document.read(folder / name, name)
    if not isinstance(data := source.data, dict) or "dependencies" not in data:
        raise InputError(f"{name}: it has no `dependencies:`. List its conda packages there.")
    conda, pip = [], []
    for number, item in enumerate(_checked(source, data["dependencies"], list, "dependencies")):
        if isinstance(item, dict) and item.keys() == {"pip"}:
            for text in _texts(source, item["pip"], "dependencies", number, "pip"):
                pip += requirements_txt.split(name, text)
        elif text := " ".join(_checked(source, item, str, "dependencies", number).split()):
            conda.append(Line(name, text))
    variables = _checked(source, data.get("variables"), dict, "variables")
    return _File(
        conda,
        pip,
        _texts(source, data.get("channels"), "channels"),
        {key: _checked(source, value, str, "variables", key) for key, value in variables.items()},
    )


def _texts(source: Document, value: object, *keys: str | int) -> list[str]:
    items = enumerate(_checked(source, value, list, *keys))
    return [text for n, item in items if (text := _checked(source, item, str, *keys, n).strip())]


def _checked(source: Document, value: object, kind: type, *keys: str | int) -> Any:
    if not value or isinstance(value, document.Blank):
        return kind()
    if not isinstance(value, kind):
        raise InputError(f"{source.place(*keys)}: expected {_FORMS[kind]}.")
    return value
