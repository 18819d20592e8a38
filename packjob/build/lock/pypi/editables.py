"""Get the metadata of an editable package from its build backend."""

import sys
from dataclasses import replace
from datetime import date
from importlib.metadata import PathDistribution
from pathlib import Path

from packjob.build.lock import libraries, python_versions, versioning
from packjob.build.lock.files.requirements import normalised
from packjob.build.lock.pypi import old_setuptools, package_copy
from packjob.build.lock.pypi.package_copy import PackageCopy
from packjob.build.lock.pypi.uv import Uv, UvError
from packjob.errors import InputError
from packjob.pins import EditablePackage
from packjob.spec.paths import is_inside

# The other fields contain URLs and prose, which programs do not read.
_FIELDS = ("Summary", "Requires-Python", "Requires-Dist", "Provides-Extra")


def describe(folder: str, uv: Uv) -> EditablePackage | None:
    """Install a copy of the package as editable, return its metadata, and cache its version.

    Return None for a library outside the project that cannot be imported from a copy of its folder.
    """
    home = (uv.folder / folder).resolve()
    key, uv = versioning.key(home), _for_editables(uv)
    with uv.cache.workspace() as workspace:
        scratch = workspace.resolve()
        copy, target = package_copy.make(home, scratch / "source"), scratch / "target"
        flags = ["--no-deps", "--refresh", "--target", str(target), "-C", "editable_mode=compat"]
        try:
            uv.pip("install", [f"-e {copy.folder.as_uri()}"], "-r", "{}", *flags)
        except UvError as error:
            if old_setuptools.NOT_EDITABLE not in str(error):
                raise
            old_setuptools.install(uv, copy.folder, target)
        found = PathDistribution(next(target.glob("*.dist-info")))
        lines = [line for pth in target.glob("*.pth") for line in pth.read_text().split("\n")]
        paths = [Path(line) for line in lines if line.startswith("/")] or _default_roots(home)
        paths = list(map(copy.original, paths))
        if key:
            written = _written(copy, target, paths)
            versioning.save(uv.cache, key, versioning.Generated(found.version, written))
        roots = sorted(set(map(uv.relative, paths)))
        if not is_inside(folder):
            if not _is_importable(found, paths, home):
                return None
            place = libraries.place(normalised(found.name), folder)
            roots = sorted({str(place / path.resolve().relative_to(home)) for path in paths})
        if outside := [root for root in roots if not is_inside(root)]:
            raise InputError(
                f"{found.name} is imported from {outside[0]}, outside the project. Move it."
            )
        fields = [f"{k}: {v}" for k in _FIELDS for v in found.metadata.get_all(k) or []]
        return EditablePackage(
            folder=folder,
            name=normalised(found.name),
            version=found.version,
            metadata=[field for field in fields if "://" not in field],
            entry_points=found.read_text("entry_points.txt") or "",
            roots=roots,
        )


def _for_editables(uv: Uv) -> Uv:
    """Only a setuptools from late 2023 on, which Python 3.6 lacks, can describe an editable."""
    uv = replace(uv, cutoff=uv.cutoff.no_earlier_than(date(2023, 10, 1)))
    is_too_old = python_versions.minor_of(uv.target.python) < 7
    return replace(uv, interpreter=Path(sys.executable)) if is_too_old else uv


def _written(copy: PackageCopy, target: Path, roots: list[Path]) -> dict[str, str]:
    """Return the modules that the build has made, by their paths in the package's folder."""
    home = copy.original(copy.folder)
    made = {path.relative_to(copy.folder): path for path in copy.written()}
    # pdm puts them only in the editable wheel, where the package's real folder would hide them.
    for root in (root.relative_to(home) for root in roots if root.is_relative_to(home)):
        installed = {root / path.relative_to(target): path for path in target.glob("*/**/*.py")}
        made |= {k: v for k, v in installed.items() if not (copy.folder / k).exists()}
    return {
        name.as_posix(): path.read_text("utf-8", "surrogateescape")
        for name, path in made.items()
        if name.suffix == ".py" and name.parts[0] != "build" and (home / name).parent.is_dir()
    }


def _is_importable(found: PathDistribution, roots: list[Path], home: Path) -> bool:
    """Return whether the roots contain every top-level name. setuptools can rename a folder."""
    if not all(root.resolve().is_relative_to(home) for root in roots):
        return False
    return all(
        any((root / name).is_dir() or (root / f"{name}.py").is_file() for root in roots)
        for name in (found.read_text("top_level.txt") or "").split()
    )


def _default_roots(home: Path) -> list[Path]:
    """Guess the import root for a backend that uses an import hook and so names no folder."""
    return [home / "src" if (home / "src").is_dir() else home]
