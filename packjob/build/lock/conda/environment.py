"""Lock the conda packages of an environment, including Python."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path

from rattler import MatchSpec, RepoDataRecord

from packjob import progress
from packjob.build.lock.conda import exports
from packjob.build.lock.conda.channels import FORGE, Channels
from packjob.build.lock.conda.solver import Solver, UnsolvableError, closure
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.build.lock.target import Target
from packjob.errors import InputError
from packjob.pins import Package, Python
from packjob.platforms import PLATFORMS
from packjob.store.cache import Cache

# Recent CUDA builds can be chosen only on a machine with a driver. Which GPUs fit the chosen
# ones is computed afterwards, so the solver is given the newest driver.
_MACHINE = {"__unix": "0", "__linux": "4.18", "__cuda": "99"}
# Some packages are built only for processors with AVX2. The agent checks a node for that.
_PROCESSORS = {"linux-64": "x86_64_v3", "linux-aarch64": "aarch64"}
_LATER_DAYS = (0, 180, 365, 730)
_TOO_OLD = re.compile(r"=*(2|3\.[0-5])\b")


def resolve(
    requested: Requirements,
    pythons: Sequence[str],
    target: Target,
    keep: Sequence[Package],
    folder: Path,
    cache: Cache,
    day: date | None = None,
) -> tuple[Python, list[Package]]:
    """Solve the environment. `pythons` are Python version ranges, which are tried in order.

    Packages are from `day` or before, or else from as soon after as gives a solution.
    """
    channels = Channels(folder, requested.channels)
    if channels.replaces_defaults:
        progress.say(f'  the channel "defaults" is read as {FORGE}')
    subdir = PLATFORMS[target.platform].conda
    machine = _MACHINE | {"__glibc": target.libc, "__archspec": f"1={_PROCESSORS[subdir]}"}
    solver = Solver(channels, subdir, machine, cache)
    with progress.waiting("resolving conda packages"):
        records = _solve(requested, pythons, solver, keep, target, None if keep else day)

    python = next(record for record in records if record.name.normalized == "python")
    minor = ".".join(str(python.version).split(".")[:2])
    site = python.python_site_packages_path or f"lib/python{minor}/site-packages"
    packages = [solver.pin(record) for record in records]
    return Python(str(python.version), site, closure("python", records)), packages


def _solve(
    requested: Requirements,
    pythons: Sequence[str],
    solver: Solver,
    keep: Sequence[Package],
    target: Target,
    day: date | None,
) -> list[RepoDataRecord]:
    for line in requested.conda:
        spec = solver.spec(line)
        if line.name == "python" and _TOO_OLD.match(spec.version or ""):
            raise InputError(
                f"{line}: packjob needs Python 3.6 or later. "
                'Set environment.python in packjob.yaml, such as "3.6".'
            )
    reports = [""]
    for lines, repairs in _versions(requested, solver, lambda: reports[-1]):
        for python, limit in itertools.product(pythons, _limits(day)):
            try:
                records = solver.solve([*map(solver.spec, lines), MatchSpec(python)], keep, limit)
            except UnsolvableError as error:
                reports.append(str(error))
            else:
                if limit != day:
                    repairs = [*repairs, f"conda has no solution before {limit or 'today'}"]
                for repair in repairs:
                    progress.say(f"  {repair}")
                return records
    report = reports[-1]
    python_line = f"\n  {requested.python}" if requested.python else ""
    raise InputError(
        f"conda cannot meet the pins on {target.platform}: {report[:3000]}\n"
        f"They come from:{requested.mentioned_lines(report)}{python_line}\n"
        "Change them, or choose another environment.python in packjob.yaml."
    )


def _limits(day: date | None) -> list[date | None]:
    later = [day + timedelta(days=count) for count in _LATER_DAYS] if day else []
    return [*(each for each in later if each < date.today()), None]


def _versions(
    requested: Requirements, solver: Solver, last_report: Callable[[], str]
) -> Iterator[tuple[list[Line], list[str]]]:
    yield requested.conda, []
    if requested.is_export and requested.conda:
        yield from exports.repairs(requested.conda, solver, last_report)
