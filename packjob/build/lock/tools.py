"""Install the conda packages that packjob itself runs. They are never part of an image."""

import functools
import shutil
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packjob import folders, platforms, records
from packjob.build.archives import unpack
from packjob.build.archives.entries import PREFIX, Entry, as_tree
from packjob.build.lock import package_files
from packjob.build.sandbox.bubblewrap import how_to_allow, why_unavailable
from packjob.errors import PackjobError
from packjob.pins import Environment, Package
from packjob.store.cache import Blob, Cache

Fetch = Callable[[Sequence[Package]], None]

SOLVED = "solved"  # in the cache: the packages of each tool that is not pinned
_ANY_LINUX = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}


def python(locked: Environment, cache: Cache, fetch: Fetch) -> Path:
    """Return the environment's Python, or the same CPython version built for this machine."""
    return _installed(cache, _interpreter(locked, cache), fetch) / "bin/python"


def installed_python(locked: Environment, cache: Cache) -> Path | None:
    """Return the environment's own Python, if a build on this machine has installed it."""
    path = cache.root / "tools" / records.fingerprint(locked.interpreter) / PREFIX / "bin/python"
    return path if path.exists() else None


def bubblewrap(cache: Cache, fetch: Fetch | None = None) -> Path:
    """Return packjob's bubblewrap, or the system's if AppArmor allows only that one."""
    own, system = _installed(cache, _pinned("isolate"), fetch) / "bin/bwrap", shutil.which("bwrap")
    return (
        Path(system)
        if system and why_unavailable(own) and not why_unavailable(Path(system))
        else own
    )


def for_nodes(name: str, cache: Cache) -> Blob:
    """Return a set of pinned programs as a .tar.gz for a node to unpack."""
    packages = _pinned(name)
    return cache.derived(
        "archives", records.fingerprint(packages), lambda: archive(cache, packages)
    )


def mksquashfs(cache: Cache) -> Path:
    """Return the pinned mksquashfs. A SIF's bytes depend on this program and on its zlib."""
    packages = _pinned("sif")
    if not platforms.runs_here(platforms.DEFAULT):
        same = [
            f"{p.name} =={p.version}" for p in packages if p.name in ("squashfs-tools", "libzlib")
        ]
        packages = solved(cache, same, "Write the SIF on x86-64 Linux, or use --runtime isolate.")
    return _installed(cache, packages, None) / "bin/mksquashfs"


def program(cache: Cache, spec: str, name: str) -> Path:
    """Install a program that the user lacks from the package `spec`, and return its path."""
    return _installed(cache, solved(cache, [spec], f"Install {name}."), None) / "bin" / name


def for_running(cache: Cache) -> list[Package]:
    """Download the packages that are needed to enter an image, and return them."""
    packages = [*_pinned("isolate"), *_pinned("sif")]
    _from_forge(cache, packages)
    return packages


def archive(cache: Cache, packages: Sequence[Package], prefix: str = PREFIX) -> Blob:
    from packjob.build.archives.layer import LayerStream

    with _files(cache, packages, None) as files:
        moved = (replace(file, path=prefix + file.path.removeprefix(PREFIX)) for file in files)
        return cache.add(LayerStream(as_tree(moved)))


def solved(cache: Cache, specs: list[str], remedy: str, subdir: str | None = None) -> list[Package]:
    """Solve from conda-forge, for `subdir` or else this machine. The result is cached."""
    import rattler

    from packjob.build.lock.conda.channels import Channels
    from packjob.build.lock.conda.solver import Solver, UnsolvableError

    here = subdir is None
    subdir = subdir or str(rattler.Subdir.current())
    if known := cache.get_json(SOLVED, key := records.fingerprint([subdir, specs])):
        return [Package(**fields) for fields in known]
    found = (package.into_generic() for package in rattler.VirtualPackage.detect())
    machine = {p.name.normalized: str(p.version) for p in found} if here else _ANY_LINUX
    solver = Solver(Channels(), subdir, machine, cache)
    try:
        answer = solver.solve(list(map(rattler.MatchSpec, specs)), [])
    except UnsolvableError:
        raise PackjobError(
            f"conda-forge has no {' with '.join(specs)} for {subdir}. {remedy}"
        ) from None
    cache.put_json(SOLVED, key, packages := sorted(map(solver.pin, answer)))
    return packages


def has_clock(locked: Environment) -> bool:
    """Return whether libfaketime can be used.

    With it, a Python that was built against a newer glibc than conda's hangs in timed waits.
    """
    return platforms.runs_here(platforms.DEFAULT) and not locked.python.kept


def clock(locked: Environment, cache: Cache) -> Path | None:
    """Return libfaketime, which shows a program another date, or None if it cannot be used."""
    library = "lib/faketime/libfaketimeMT.so.1"
    return _installed(cache, _pinned("clock"), None) / library if has_clock(locked) else None


def packages(locked: Environment, cache: Cache) -> list[Package]:
    """Return the tools that run on this machine while the environment is built."""
    needs_sandbox = locked.builds and platforms.runs_here(platforms.DEFAULT)
    pythons = [each for each in (locked, locked.agent_environment) if each]
    interpreters = [package for each in pythons for package in _interpreter(each, cache)]
    return interpreters + (_pinned("isolate") if needs_sandbox else [])


def why_no_sandbox(platform: str, cache: Cache, fetch: Fetch | None = None) -> str | None:
    """Return why this machine cannot run a sandbox for the platform, or None if it can."""
    if not platforms.runs_here(platform):
        return f"the image is for {platform}, and this machine is {platforms.here()}"
    if platform != platforms.DEFAULT:
        return f"packjob has a sandbox only for {platforms.DEFAULT}"
    if cause := why_unavailable(bubblewrap(cache, fetch)):
        return f"it needs user namespaces, {how_to_allow()} ({cause})"
    return None


def _interpreter(locked: Environment, cache: Cache) -> list[Package]:
    if platforms.runs_here(locked.platform) and locked.interpreter:
        return locked.interpreter
    # This is not locked, or the lock would differ by host. The bytecode is the same on every host.
    remedy = "Choose another environment.python, or build on the image's own platform."
    return solved(cache, [f"python =={locked.python.version}"], remedy)


def _pinned(name: str) -> list[Package]:
    pinned = tomllib.loads((folders.IMAGES / name / "packages.toml").read_text())
    return [Package(**fields) for fields in pinned["packages"]]


def _from_forge(cache: Cache, packages: Sequence[Package]) -> None:
    from packjob.build.lock.conda.channels import Channels

    package_files.fetch(cache, packages, Channels().locate)


def _installed(cache: Cache, packages: Sequence[Package], fetch: Fetch | None) -> Path:
    def install(folder: Path) -> None:
        with _files(cache, packages, fetch) as files:
            unpack.write(files, folder)

    return cache.folder("tools", records.fingerprint(list(packages)), install) / PREFIX


@contextmanager
def _files(
    cache: Cache, packages: Sequence[Package], fetch: Fetch | None
) -> Iterator[Iterator[Entry]]:
    from packjob.build.archives.contents import Contents

    (fetch or functools.partial(_from_forge, cache))(packages)
    contents = Contents(cache, packages)
    with contents.explain_errors():
        yield (entry for entry in contents if not entry.path.startswith(f"{PREFIX}/share/"))
