"""Unpack a package's source code, and read its build settings."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from packjob import text
from packjob.build.archives import entries, sdist, unpack
from packjob.build.lock.files import setup_py, toml
from packjob.errors import InputError
from packjob.pins import Package
from packjob.store.cache import Cache

_LEGACY = {"requires": ["setuptools>=40.8"], "build-backend": "setuptools.build_meta:__legacy__"}
_COMPILED = {".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx", ".f", ".f90", ".rs"}


@dataclass(frozen=True)
class Source:
    home: Path

    @classmethod
    def unpack(cls, cache: Cache, package: Package, subdirectory: str, folder: Path) -> Self:
        folder.mkdir()
        with entries.explain_errors(package.file, "Pin another."):
            unpack.write(sdist.read(cache.path(package.sha256)), folder, entries.MTIME)
            inside = list(folder.iterdir())
            top = inside[0] if len(inside) == 1 and inside[0].is_dir() else folder
            home = top / entries.clean(subdirectory)
        if not any((home / name).is_file() for name in ("pyproject.toml", "setup.py")):
            raise InputError(
                f"{package.file} has no pyproject.toml or setup.py. If the package is in a folder "
                "of it, add #subdirectory=FOLDER to its address."
            )
        for settings in home.glob("pyproject.toml"):  # backends read only plain UTF-8
            settings.write_bytes(text.read(settings).encode())
            os.utime(settings, (entries.MTIME, entries.MTIME))
        return cls(home)

    @property
    def requires(self) -> list[str]:
        return toml.texts(self._system, "requires", "pyproject.toml")

    @property
    def backend(self) -> list[str]:
        """Return the backend's name, followed by the folders that it is imported from."""
        paths = toml.texts(self._system, "backend-path", "pyproject.toml")
        return [self._system["build-backend"], *paths]

    @property
    def compiles(self) -> bool:
        """Return whether it has both compiled sources and an extension.

        Many have one and never compile.
        """
        has_code = any(path.suffix.lower() in _COMPILED for path in self.home.rglob("*"))
        scripts = (path.read_bytes() for path in self.home.glob("*.py"))
        runs_a_compiler = any(b"xtension(" in each or b"build_ext" in each for each in scripts)
        return has_code and (runs_a_compiler or setup_py.builds_an_extension(self.home))

    @property
    def has_cuda_extension(self) -> bool:
        scripts = (path.read_bytes() for path in self.home.glob("*.py"))
        return any(b"CUDAExtension" in each for each in scripts) and any(self.home.rglob("*.cu"))

    @property
    def _system(self) -> toml.Table:
        return _LEGACY | toml.table(toml.read(self.home, "pyproject.toml"), "build-system")
