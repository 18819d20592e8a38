"""Relax a conda export until another platform or channel can satisfy it."""

import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase

from rattler import MatchSpec

from packjob.build.lock.conda.solver import Solver
from packjob.build.lock.files.requirements import Line

# The solver adds whichever of these the other packages need.
_SYSTEM_LIBRARIES = (
    *("_*", "lib*", "ld_impl_*", "ca-certificates", "openssl", "bzip2", "xz", "xz-*", "zlib"),
    *("zstd", "lz4-c", "ncurses", "readline", "sqlite", "tk", "tzdata", "expat", "icu", "yaml"),
    *("blas", "blas-devel", "openblas", "mkl", "mkl-*", "mkl_*", "*-openmp", "tbb", "jpeg"),
    *("python_abi", "pytorch-mutex", "pthread-stubs", "xorg-*", "python.app", "appnope"),
    *("vc", "vc1*", "vs20*", "ucrt", "m2w64-*", "msys2-*", "win*", "pywin*", "pyobjc*"),
)
_NOT_SYSTEM_LIBRARIES = ("librosa", "libcst", "libsass", "libtorch", "window*")
_FRAMEWORKS = ("pytorch", "pytorch-gpu", "tensorflow", "tensorflow-gpu", "jax", "jaxlib")
# The requested packages, which are at the top level of the solver's report.
_BLAMED = re.compile(
    r"(?:^[├└]─ (?:\(\w+\) )?|because of: |conflicts with )([\w.-]+) [=*<>\d]", re.M
)

MAX_ROUNDS = 100


def repairs(
    lines: list[Line], solver: Solver, last_report: Callable[[], str]
) -> Iterator[tuple[list[Line], list[str]]]:
    """Yield increasingly relaxed versions of the export, each with a list of its changes.

    `last_report` gives the solver's reason for refusing the previous version.
    """
    name = lines[0].file
    dropped = [line for line in lines if _is_system_library(solver.spec(line).name.normalized)]
    changes = [f"{name}: dropped the build strings, which belong to one platform and channel"]
    if dropped:
        names = ", ".join(solver.spec(line).name.normalized for line in dropped)
        changes.append(f"{name}: dropped the pins of system libraries: {names}")

    kept = []
    for line in (line for line in lines if line not in dropped):
        spec = solver.spec(line)
        text = _nearest(spec, solver)
        if text is None:
            changes.append(
                f"{name}: dropped {spec.name.normalized}, which the channels lack on Linux"
            )
            continue
        if not text.startswith(f"{spec.name.normalized} {spec.version or '*'}"):
            changes.append(
                f"{name}: changed {line.text} to {text}, as the channels lack that version"
            )
        kept.append((Line(name, text), _is_python(spec, solver)))
    yield (loose := [line for line, _ in kept]), changes

    if freed := [line.text.split()[0] for line, is_python in kept if not is_python]:
        changes = [*changes, f"{name}: left these free to fit the others: {', '.join(freed)}"]
        loose = [
            line if is_python else Line(name, line.text.split()[0]) for line, is_python in kept
        ]
        yield loose, changes

    for _ in range(MAX_ROUNDS):
        if not (blamed := _in_conflict(loose, last_report())):
            return
        # pip adds what the job imports of those that are dropped.
        pins = {line: Line(name, _name(line)) for line in blamed if line.text != _name(line)}
        names = ", ".join(map(_name, pins or blamed))
        change = f"the versions of {names}" if pins else names
        changes = [*changes, f"{name}: dropped {change} to resolve a conflict"]
        loose = [pins.get(line, line) for line in loose if pins or line not in blamed]
        yield loose, changes


def _in_conflict(lines: list[Line], report: str) -> list[Line]:
    """Return the lines that a report blames, and a framework's only if there are no others."""
    names = set(_BLAMED.findall(report)) - {"python"}
    blamed = [line for line in lines if _name(line) in names]
    return [line for line in blamed if _name(line) not in _FRAMEWORKS] or blamed


def _name(line: Line) -> str:
    return line.text.split()[0]


def _is_system_library(name: str) -> bool:
    def fits(patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    return fits(_SYSTEM_LIBRARIES) and not fits(_NOT_SYSTEM_LIBRARIES)


def _nearest(spec: MatchSpec, solver: Solver) -> str | None:
    """Find the same version, else the same minor version, else any. Prefer to keep a CPU build."""
    name, version = spec.name.normalized, spec.version or "*"
    minor = ".".join(version.lstrip("=").removesuffix(".*").split(".")[:2])
    versions = [version, *([f"{minor}.*"] if minor[0].isdigit() else []), "*"]
    builds = [" *cpu*", ""] if "cpu" in (spec.build or "") else [""]
    texts = (f"{name} {version}{build}" for version in versions for build in builds)
    return next((text for text in texts if solver.offers([MatchSpec(text)])), None)


def _is_python(spec: MatchSpec, solver: Solver) -> bool:
    name = spec.name.normalized
    depends = (d for record in solver.offers([MatchSpec(name)])[-1:] for d in record.depends)
    return name == "python" or any(each.split()[0] == "python" for each in depends)
