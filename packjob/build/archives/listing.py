"""List what a wheel installs in site-packages, from its zip directory."""

import functools
import re
from dataclasses import dataclass
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Self

from packaging.utils import canonicalize_name

from packjob.build.archives import entries, zipped
from packjob.pins import Package

_IN_SITE = re.compile(r"[^/]+\.data/(?:purelib|platlib)/")
_ELSEWHERE = re.compile(r"[^/]+\.(?:data|dist-info)/")
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_LARGEST_PLACEHOLDER = 8 << 10
_NOT_CODE = re.compile(r'""".*?"""|\'\'\'.*?\'\'\'|#[^\n]*', re.S)
_NAMESPACE_LINE = re.compile(
    r"\s*(|try:|except.*:|pass|.*\b(pkgutil|pkg_resources|extend_path|declare_namespace)\b.*"
    r"|from __future__ .*|__(version|author)__ = .*)\s*"
)


@dataclass(frozen=True)
class Listing:
    package: Package
    archive: Path
    files: dict[str, tuple[int, int]]  # each one's size and CRC
    members: dict[str, str]  # each one's name in the archive

    @classmethod
    def of(cls, package: Package, archive: Path) -> Self:
        files, members = {}, {}
        with entries.explain_errors(package.filename), zipped.opened(archive) as wheel:
            for info in wheel.infolist():
                name = entries.clean(info.filename)
                path = name[found.end() :] if (found := _IN_SITE.match(name)) else name
                if not info.is_dir() and not _ELSEWHERE.match(path) and "__pycache__" not in path:
                    files[path], members[path] = (info.file_size, info.CRC), info.filename
        return cls(package, archive, files, members)

    @property
    def name(self) -> str:
        return self.package.name

    @property
    def title(self) -> str:
        return f"{self.package.name} {self.package.version}"

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.files.values())

    @functools.cached_property
    def requires(self) -> set[str]:
        """Return the names of the packages that it requires, with any of its extras."""
        with entries.explain_errors(self.package.filename), zipped.opened(self.archive) as wheel:
            texts = [wheel.read(name) for name in wheel.namelist() if _METADATA.fullmatch(name)]
        headers = map(BytesHeaderParser().parsebytes, texts)
        lines = (str(line) for each in headers for line in each.get_all("Requires-Dist", []))
        return {canonicalize_name(re.split(r"[^\w.-]", line.strip())[0]) for line in lines}

    def is_placeholder(self, path: str) -> bool:
        """Return whether the file is an __init__.py that does no more than declare a package."""
        if not path.endswith("/__init__.py") or self.files[path][0] > _LARGEST_PLACEHOLDER:
            return False
        with entries.explain_errors(self.package.filename), zipped.opened(self.archive) as wheel:
            source = _NOT_CODE.sub("", wheel.read(self.members[path]).decode(errors="replace"))
        return all(map(_NAMESPACE_LINE.fullmatch, source.splitlines()))
