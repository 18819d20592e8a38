"""Get the metadata of an editable package from its build backend."""

import codecs
from importlib.metadata import PathDistribution
from pathlib import Path

from packjob.build.lock import libraries
from packjob.build.lock.files.requirements import normalised
from packjob.build.lock.pypi import old_setuptools
from packjob.build.lock.pypi.uv import Uv, UvError
from packjob.errors import InputError
from packjob.pins import EditablePackage
from packjob.spec.paths import is_inside

# The other fields contain URLs and prose, which programs do not read.
_FIELDS = ("Summary", "Requires-Python", "Requires-Dist", "Provides-Extra")


def describe(folder: str, uv: Uv) -> EditablePackage | None:
    """Install the package as editable into a scratch folder, and return its metadata.

    Return None for a library outside the project that cannot be imported from a copy of its folder.
    """
    home = (uv.folder / folder).resolve()
    with uv.cache.workspace() as scratch:
        source, target = _without_bom(home, scratch / "source"), scratch / "target"
        flags = ["--no-deps", "--refresh", "--target", str(target), "-C", "editable_mode=compat"]
        try:
            uv.pip("install", [f"-e {source.as_uri()}"], "-r", "{}", *flags)
        except UvError as error:
            if old_setuptools.NOT_EDITABLE not in str(error):
                raise
            old_setuptools.install(uv, source, scratch / "copy", target)
        found = PathDistribution(next(target.glob("*.dist-info")))
        lines = [line for pth in target.glob("*.pth") for line in pth.read_text().split("\n")]
        paths = [Path(line) for line in lines if line.startswith("/")] or _default_roots(home)
        paths = [home / p.relative_to(source) if p.is_relative_to(source) else p for p in paths]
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


def _without_bom(package: Path, copy: Path) -> Path:
    """Return a folder that the backend can read. It rejects a byte-order mark that uv accepts."""
    settings = package / "pyproject.toml"
    if not (settings.is_file() and settings.read_bytes().startswith(codecs.BOM_UTF8)):
        return package
    copy.mkdir()
    for path in set(package.iterdir()) - {settings}:
        (copy / path.name).symlink_to(path)
    (copy / settings.name).write_bytes(settings.read_bytes().removeprefix(codecs.BOM_UTF8))
    return copy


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
