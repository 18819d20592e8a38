"""Read the entries of any pinned package."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from packjob.build.archives import conda, entries, wheel
from packjob.build.archives.debian import deb
from packjob.build.archives.debian.system import Setup
from packjob.build.archives.entries import Entry
from packjob.pins import Environment, Package, Python
from packjob.store.cache import Cache


@dataclass
class Contents:
    """Iterates over the entries of several packages. Python packages must be wheels."""

    cache: Cache
    packages: Iterable[Package]
    python: Python | None = None  # without one, conda packages are read as they are, for any prefix
    omitted: Mapping[str, Collection[str]] = field(default_factory=dict)  # paths, by wheel
    _parts: dict[str, list[str]] = field(default_factory=dict)
    _reading: str = ""
    _scripts: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Entry]:
        for package in self.packages:
            self._reading = package.filename
            archive = self.cache.path(package.sha256)
            if package.source == "debian" and package.name in self._parts:
                yield from deb.read_part(archive, self._parts[package.name])
            elif package.source == "debian":
                self._scripts.append(deb.install_script(archive))
                yield from deb.read(archive)
            elif package.source == "conda":
                yield from conda.read(conda.archive_of(self.cache, package.sha256), self.python)
            else:
                assert self.python is not None
                site = f"{entries.PREFIX}/{self.python.site_packages}/"
                gone = {site + path for path in self.omitted.get(package.name, ())}
                read = wheel.read(archive, package, self.python)
                yield from (entry for entry in read if entry.path not in gone)

    def as_system(self, platform: str, layer_format: int = 1) -> Iterator[Entry]:
        """Yield the Debian packages' entries, and the files that installing them would add."""
        setup = Setup(platform, layer_format)
        yield from setup.initial_entries()
        yield from map(setup.record, self)
        yield from setup.final_entries(self._scripts)

    def as_system_of(self, locked: Environment, is_base: bool = False) -> Iterator[Entry]:
        """Like `as_system`, by a lock's rules. The base leaves out what the layer above adds."""
        if debian := locked.debian:
            self._parts = {
                k: v for k, v in debian.parts.items() if is_base or k not in debian.extra
            }
        return self.as_system(locked.platform, locked.layer_format)

    def on_system(self, locked: Environment, below: Iterable[Entry]) -> Iterator[Entry]:
        """Yield what installing the Debian packages adds to the system with the entries `below`."""
        setup = Setup(locked.platform, locked.layer_format)
        for entry in below:
            setup.record(entry)
        yield from setup.added(self)
        yield from setup.final_entries(self._scripts)

    @contextmanager
    def explain_errors(self) -> Iterator[None]:
        """Name the current package in read errors, which occur as its content is consumed."""
        try:
            yield
        except entries.READ_ERRORS as error:
            raise entries.unusable(self._reading, error) from None
