"""Conda packages that are run on this machine, and so are never part of an image."""

import functools
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path

from packjob import folders, platforms, records
from packjob.archives import unpack
from packjob.archives.entries import PREFIX
from packjob.errors import PackjobError
from packjob.pins import Environment, Package
from packjob.sandbox import bubblewrap as sandbox
from packjob.store.cache import Cache

Fetch = Callable[[Sequence[Package]], None]

PYTHONS = "pythons"  # in the cache: the packages of each CPython as built for this machine


def python(locked: Environment, cache: Cache, fetch: Fetch) -> Path:
    """The environment's Python, or the same CPython as it was built for this machine."""
    return _installed(cache, _interpreter(locked, cache), fetch) / "bin/python"


def bubblewrap(cache: Cache, fetch: Fetch | None = None) -> Path:
    return _installed(cache, _pinned("isolate"), fetch) / "bin/bwrap"


def has_clock(locked: Environment) -> bool:
    """A Python that was built against a newer glibc than conda's would hang in a timed wait."""
    return platforms.runs_here(platforms.DEFAULT) and not locked.python.kept


def clock(locked: Environment, cache: Cache) -> Path | None:
    """A library that shows a program another date."""
    library = "lib/faketime/libfaketimeMT.so.1"
    return _installed(cache, _pinned("clock"), None) / library if has_clock(locked) else None


def packages(locked: Environment, cache: Cache) -> list[Package]:
    """Those that building the environment runs on this machine."""
    needs_sandbox = locked.builds and platforms.runs_here(platforms.DEFAULT)
    return _interpreter(locked, cache) + (_pinned("isolate") if needs_sandbox else [])


def sandbox_obstacle(platform: str, cache: Cache, fetch: Fetch | None = None) -> str | None:
    """Why this machine cannot enter a root of the platform, if it cannot."""
    if not platforms.runs_here(platform):
        return f"the image is for {platform}, and this machine is {platforms.here()}"
    if platform != platforms.DEFAULT:
        return f"packjob has a sandbox only for {platforms.DEFAULT}"
    if cause := sandbox.obstacle(bubblewrap(cache, fetch)):
        return f"it needs user namespaces, which the admin can allow ({cause})"
    return None


def _interpreter(locked: Environment, cache: Cache) -> list[Package]:
    if platforms.runs_here(locked.platform) and locked.interpreter:
        return locked.interpreter
    return _built_for_here(locked.python.version, cache)


def _pinned(name: str) -> list[Package]:
    pinned = tomllib.loads((folders.IMAGES / name / "packages.toml").read_text())
    return [Package(**fields) for fields in pinned["packages"]]


def _from_forge(cache: Cache, packages: Sequence[Package]) -> None:
    from packjob.lock import supply
    from packjob.lock.conda.channels import Channels

    supply.fetch(cache, packages, Channels().locate)


def _installed(cache: Cache, packages: Sequence[Package], fetch: Fetch | None) -> Path:
    def install(folder: Path) -> None:
        from packjob.archives.contents import Contents

        (fetch or functools.partial(_from_forge, cache))(packages)
        contents = Contents(cache, packages)
        with contents.blamed():
            unpack.write((e for e in contents if not e.path.startswith(f"{PREFIX}/share/")), folder)

    return cache.folder("tools", records.fingerprint(list(packages)), install) / PREFIX


def _built_for_here(version: str, cache: Cache) -> list[Package]:
    """Not in the lock, which would otherwise differ by host; what it makes does not."""
    import rattler

    from packjob.lock.conda.channels import Channels
    from packjob.lock.conda.solver import Solver, UnsolvableError

    subdir = str(rattler.Subdir.current())
    if known := cache.recall(PYTHONS, key := f"{subdir}-{version}"):
        return [Package(**fields) for fields in known]
    found = (package.into_generic() for package in rattler.VirtualPackage.detect())
    solver = Solver(Channels(), subdir, {p.name.normalized: str(p.version) for p in found}, cache)
    try:
        solved = solver.solve([rattler.MatchSpec(f"python =={version}")], [])
    except UnsolvableError:
        raise PackjobError(
            f"conda-forge has no Python {version} for this machine ({subdir}) to compile bytecode "
            "with. Choose another environment.python, or build on the image's own platform."
        ) from None
    cache.remember(PYTHONS, key, packages := sorted(map(solver.pin, solved)))
    return packages
