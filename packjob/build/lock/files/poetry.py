"""Convert Poetry's tables to standard requirements. poetry-core parses their syntax."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import packaging  # noqa: F401 - before poetry-core puts its own, older copy first on the path

from packjob.build.lock.files import toml
from packjob.build.lock.files.requirements import Line, Requirements, normalised
from packjob.build.lock.files.toml import Table
from packjob.errors import InputError


def statements(data: Table) -> list[str]:
    lines = toml.settings(data, "tool", "poetry", "dependencies")
    lines += toml.settings(data, "tool", "poetry", "extras")
    return lines + [line.text for line in indexes("", data)]


def lists_dependencies(data: Table) -> bool:
    is_standard = "dependencies" in toml.table(data, "project")
    return not is_standard and bool(toml.table(data, "tool", "poetry"))


def take(home: Path, name: str, data: Table, extras: list[str], requested: Requirements) -> None:
    from poetry.core.factory import Factory

    groups = toml.table(data, "tool", "poetry", "extras")
    chosen = set(map(normalised, toml.of_extras(groups, extras, name)))
    for package, declared in toml.table(data, "tool", "poetry", "dependencies").items():
        try:
            for one in declared if isinstance(declared, list) else [declared]:
                dependency = Factory.create_dependency(package, one, root_dir=home)
                if package == "python":
                    requested.python = Line(
                        name, _versions(dependency.constraint).removeprefix("==")
                    )
                elif not dependency.is_optional() or normalised(package) in chosen:
                    requested.pip.append(Line(name, _requirement(dependency)))
        # poetry-core expects a file that has passed its schema, and has no root error.
        except Exception as error:
            cause = str(error).partition("\n")[0].rstrip(".")
            raise InputError(f"{name}: {package} = {declared!r} cannot be read: {cause}.") from None


def editable(data: Table) -> set[str]:
    """Return the names of the packages with `develop = true`."""
    return {
        normalised(package)
        for package, declared in toml.table(data, "tool", "poetry", "dependencies").items()
        for one in (declared if isinstance(declared, list) else [declared])
        if isinstance(one, dict) and one.get("develop")
    }


def indexes(name: str, data: Table) -> list[Line]:
    sources = toml.tables(toml.table(data, "tool", "poetry"), "source")
    return [Line(name, f"--extra-index-url {s['url']}") for s in sources if "url" in s]


def _requirement(dependency: Any) -> str:
    text: str = dependency.to_pep_508(with_extras=False)
    if dependency.is_direct_origin():
        return text
    _, semicolon, marker = text.partition(" ; ")
    return f"{dependency.complete_name}{_versions(dependency.constraint)}{semicolon}{marker}"


def _versions(constraint: Any) -> str:
    """Convert a constraint. The standard has no "or", so alternatives become one range."""
    parts = constraint.flatten()
    if constraint.is_any() or not parts:
        return ""
    first, last = parts[0], parts[-1]
    if first.min is not None and first.min == last.max:
        return f"=={first.min}"
    above, below = ">=" if first.include_min else ">", "<=" if last.include_max else "<"
    bounds = [f"{above}{first.min}"] if first.min else []
    # Poetry ends a range at a .dev0, which uv would read as allowing pre-releases.
    bounds += [f"{below}{last.max}".removesuffix(".dev0")] if last.max else []
    holes = (a.max for a, b in pairwise(parts) if a.max == b.min)
    return ",".join([*bounds, *(f"!={hole}" for hole in holes)])
