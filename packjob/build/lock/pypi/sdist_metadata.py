"""Read a source archive's requirements from the metadata that its author's build left in it."""

import re
import tempfile
from importlib.metadata import PathDistribution
from pathlib import Path

from packjob.build.archives import sdist
from packjob.build.archives.entries import File

_READ = re.compile(
    r"[^/]+/(PKG-INFO|setup\.py|setup\.cfg|pyproject\.toml"
    r"|([^/]+/)?[^/]+\.egg-info/(requires|SOURCES)\.txt)"
)
_DECLARES = re.compile(rb"install.requires|dependencies|pbr")


def requirements(archive: Path) -> list[str] | None:
    """Return the requirements with their markers, or None if only running the build tells them."""
    files = {
        entry.path.rpartition("/")[2]: b"".join(entry.content)
        for entry in sdist.read(archive)
        if isinstance(entry, File) and _READ.fullmatch(entry.path)
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, content in ({"PKG-INFO": b"Name: unknown"} | files).items():
            Path(folder, name).write_text(content.decode(errors="replace"), "utf-8")
        if listed := PathDistribution(Path(folder)).requires:
            return listed
    # setuptools writes no requires.txt for a package that has no requirements.
    is_known = "SOURCES.txt" in files or not any(map(_DECLARES.search, files.values()))
    return [] if is_known else None
