"""Look up the well-known distributions that provide a module."""

import functools
import tomllib
from collections.abc import Sequence
from pathlib import Path

from packjob.build.lock.files.requirements import normalised


def of(module: str, names: Sequence[str] = ()) -> list[list[str]]:
    """Return a list of choices for each distribution that an import needs, the usual one first."""
    parts = module.split(".")
    paths = [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
    paths += [f"{module}.{name}" for name in names]
    return [_table()[path] for path in paths if path in _table()]


def of_misnamed(name: str) -> str | None:
    """Return the distribution for a requirement that has a module's name instead."""
    modules = {normalised(module): choices[0] for module, choices in _table().items()}
    return modules[name] if modules.get(name, name) != name else None


@functools.cache
def known() -> set[str]:
    return {choices[0] for choices in _table().values()}


@functools.cache
def _table() -> dict[str, list[str]]:
    data = tomllib.loads(Path(__file__).with_name("providers.toml").read_text())
    table = {module: [normalised(module)] for module in data["same-name"].split()}
    return table | {module: names.split() for module, names in data["modules"].items()}
