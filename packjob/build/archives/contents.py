"""Read the entries of any pinned package."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from packjob.build.archives import conda, entries, wheel
from packjob.build.archives.debian import deb
from packjob.build.archives.debian.system import Setup
from packjob.build.archives.entries import Entry
from packjob.pins import Package, Python
from packjob.store.cache import Cache


@dataclass
class Contents:
    """Iterates over the entries of several packages. Python packages must be wheels."""

    cache: Cache
    packages: Iterable[Package]
    python: Python | None = None  # without one, conda packages are read as they are, for any prefix
    _reading: str = ""
    _scripts: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Entry]:
        for package in self.packages:
            self._reading = package.filename
            archive = self.cache.path(package.sha256)
            if package.source == "debian":
                self._scripts.append(deb.install_script(archive))
                yield from deb.read(archive)
            elif package.source == "conda":
                yield from conda.read(archive, self.python)
            else:
                assert self.python is not None
                yield from wheel.read(archive, package, self.python)

    def as_system(self, platform: str) -> Iterator[Entry]:
        """Yield the Debian packages' entries, and the files that installing them would add."""
        setup = Setup(platform)
        yield from setup.initial_entries()
        yield from map(setup.record, self)
        yield from setup.final_entries(self._scripts)

    @contextmanager
    def explain_errors(self) -> Iterator[None]:
        """Name the current package in read errors, which occur as its content is consumed."""
        try:
            yield
        except entries.READ_ERRORS as error:
            raise entries.unusable(self._reading, error) from None
