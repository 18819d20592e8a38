"""Choose where a source build runs: in the environment's root, if this machine can enter it."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from packjob import records
from packjob.agent.protocol import PREFIX, PYTHON
from packjob.build.archives import overlay, unpack
from packjob.build.archives.contents import Contents
from packjob.build.lock import tools
from packjob.build.lock.sources import Sources
from packjob.build.sandbox.view import Bind, View
from packjob.errors import PackjobError
from packjob.pins import Build, Environment

INSIDE = "/build"
USED = "used"  # in the build's folder: a link to the environment's packages that it can import
# No network, and a user and a host name that are the same everywhere.
_ANONYMOUS = (
    *("--unshare-net", "--unshare-uts", "--hostname", "build", "--uid", "65534", "--gid", "65534"),
    *("--die-with-parent", "--new-session"),
)
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
# Accepts what gcc did before versions 10 and 14: variables that are defined in several files,
# implicit declarations, and incompatible pointers.
_AS_OLDER_GCC = "-fcommon -fpermissive"


@dataclass(frozen=True)
class BuildEnvironment:
    folder: str  # the build's folder, as the build sees it
    python: Path
    env: dict[str, str]
    wrap: Callable[[Path, list[str]], list[str]]  # wraps a command to run in a subfolder of it


def can_build(sources: Sources, build: Build) -> bool:
    return _is_portable(sources.locked, build) or _why_no_sandbox(sources) is None


def choose(sources: Sources, build: Build, folder: Path, used: Path | None) -> BuildEnvironment:
    locked = sources.locked
    cause = _why_no_sandbox(sources)
    if cause is None:
        return _in_root(sources, build, folder, used)
    if not _is_portable(locked, build):
        raise PackjobError(
            f"{build.package} has no wheel and cannot be compiled here: {cause}. Build on the "
            "cluster's login node, pin a version that has a wheel, or use environment.conda."
        )
    python = tools.python(locked, sources.cache, sources.fetch)
    if used:
        (folder / USED).symlink_to(used)
    env = {"PATH": _SYSTEM_PATH, "LANG": "C.UTF-8"}
    return BuildEnvironment(str(folder), python, env, lambda _, command: command)


def _is_portable(locked: Environment, build: Build) -> bool:
    wheels = [*build.tools, *(package for package in locked.used_by(build) if package.is_wheel)]
    is_pure = all(wheel.file.endswith("-any.whl") for wheel in wheels)
    return is_pure and not (build.compiles or locked.uses_system(build))


def _why_no_sandbox(sources: Sources) -> str | None:
    return tools.why_no_sandbox(sources.locked.platform, sources.cache, sources.fetch)


def _in_root(sources: Sources, build: Build, folder: Path, used: Path | None) -> BuildEnvironment:
    locked, cache = sources.locked, sources.cache
    toolchain = locked.debian.toolchain if locked.debian and build.compiles else []
    system = sorted(locked.of("debian") + toolchain)
    conda = (
        locked.of("conda") if build.compiles or locked.uses_system(build) else locked.interpreter
    )
    base = sources.base()

    def fill(root: Path) -> None:
        sources.fetch(system + conda)
        debian, prefix = Contents(cache, system), Contents(cache, conda, locked.python)
        with debian.explain_errors():
            files = overlay.merged(cache, base.layers) if base else debian.as_system_of(locked)
            unpack.write(files, root)
        with prefix.explain_errors():
            unpack.write(prefix, root)

    rules = [locked.layer_format, locked.debian and locked.debian.parts]
    root = cache.folder("benches", records.fingerprint([rules, locked.base, system, conda]), fill)
    env = {"PATH": _SYSTEM_PATH, "LANG": "C.UTF-8"} | (base.env(cache) if base else {})
    env["PATH"] = f"{PREFIX}/bin:{env['PATH']}"
    if toolchain and locked.layer_format > 1:
        env["CPPFLAGS"] = _AS_OLDER_GCC  # CFLAGS would replace Python's own
    binds = [Bind(folder, INSIDE, True), Bind(folder / "tmp", "/tmp", True)]
    if used:
        binds.append(Bind(used, f"/{USED}"))
        (folder / USED).symlink_to(f"/{USED}")
    bwrap = tools.bubblewrap(cache, sources.fetch)
    return BuildEnvironment(
        INSIDE,
        Path(locked.python.kept or PYTHON),
        env,
        functools.partial(_sandboxed, bwrap, root, binds),
    )


def _sandboxed(
    bwrap: Path, root: Path, binds: list[Bind], home: Path, command: list[str]
) -> list[str]:
    view = View(root, f"{INSIDE}/{home}", binds)
    return [str(bwrap), *view.arguments(), *_ANONYMOUS, "--", *command]
