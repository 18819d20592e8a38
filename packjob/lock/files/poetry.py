"""Poetry's tables, as standard requirements. poetry-core reads their syntax."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from packjob.errors import InputError, suggestion
from packjob.lock.files import toml
from packjob.lock.files.demands import Demands, Line, normalised
from packjob.lock.files.toml import Table


def statements(data: Table) -> list[str]:
    lines = toml.settings(data, "tool", "poetry", "dependencies")
    lines += toml.settings(data, "tool", "poetry", "extras")
    return lines + [line.text for line in indexes("", data)]


def lists_dependencies(data: Table) -> bool:
    is_standard = "dependencies" in toml.table(data, "project")
    return not is_standard and bool(toml.table(data, "tool", "poetry"))


def take(home: Path, name: str, data: Table, extras: list[str], asked: Demands) -> None:
    groups = toml.table(data, "tool", "poetry", "extras")
    for extra in sorted(set(extras) - groups.keys()):
        remedy = suggestion(extra, groups) if groups else "Remove environment.extras."
        raise InputError(f'{name}: it has no extra "{extra}". {remedy}')
    chosen = {normalised(each) for extra in extras for each in toml.texts(groups, extra, name)}
    for package, wish in toml.table(data, "tool", "poetry", "dependencies").items():
        for dependency in _dependencies(home, name, package, wish):
            versions = _versions(dependency.constraint)
            if package == "python":
                asked.python = Line(name, versions.removeprefix("=="))
            elif not dependency.is_optional() or normalised(package) in chosen:
                text = dependency.to_pep_508(with_extras=False)
                if not dependency.is_direct_origin():
                    marker = text.partition(" ; ")[1:]
                    text = "".join([dependency.complete_name, versions, *marker])
                asked.pip.append(Line(name, text))


def indexes(name: str, data: Table) -> list[Line]:
    listed = toml.table(data, "tool", "poetry").get("source")
    sources = [s for s in listed if isinstance(s, dict)] if isinstance(listed, list) else []
    return [Line(name, f"--extra-index-url {s['url']}") for s in sources if "url" in s]


def _dependencies(home: Path, name: str, package: str, wish: Any) -> Iterator[Any]:
    from poetry.core.factory import Factory

    try:
        for one in wish if isinstance(wish, list) else [wish]:
            yield Factory.create_dependency(package, one, root_dir=home)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{name}: {package} = {wish!r} cannot be read: {error}. Mend it."
        ) from None


def _versions(constraint: Any) -> str:
    """The standard has no "or", so alternatives become the one range that spans them."""
    parts = constraint.flatten()
    if constraint.is_any() or not parts:
        return ""
    first, last = parts[0], parts[-1]
    if first.min is not None and first.min == last.max:
        return f"=={first.min}"
    bounds = [f">{'=' * first.include_min}{first.min}"] if first.min else []
    # Poetry ends a range at a .dev0, which uv would take as leave to choose pre-releases.
    bounds += [f"<{'=' * last.include_max}{last.max}".removesuffix(".dev0")] if last.max else []
    holes = (a.max for a, b in pairwise(parts) if a.max == b.min)
    return ",".join([*bounds, *(f"!={hole}" for hole in holes)])
