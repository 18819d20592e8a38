"""Read a run's rows together with what it ran. Those of an ended run are kept in its folder."""

import hashlib
import json
import os
import shlex
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packjob import atomic, records
from packjob.agent.protocol import EXIT_RECORD
from packjob.backends.job_status import State
from packjob.pins import LOCK_FILE, Environment
from packjob.runs.layout import RunLayout
from packjob.runs.results import rows, unit_files
from packjob.runs.results.problems import Problems
from packjob.runs.results.rows import Row
from packjob.runs.results.unit_files import UnitFiles
from packjob.runs.run import Run
from packjob.version import __version__

CODE_DIGITS = 8

_CODE_HASHES: dict[str, str] = {}  # by the hash of the whole snapshot


@dataclass(frozen=True)
class Summary:
    rows: list[Row]  # each has its commit, code and command
    packages: list[dict[str, str]]  # the versions in each of the run's environments
    environments: list[int]  # for each row, an index into `packages`


def of_run(path: Path, metrics: Sequence[str], problems: Problems) -> Summary:
    """`metrics` has more patterns. What is kept counts only while no file that it read changes."""
    if not metrics and (kept := _kept(path)):
        return kept
    run, before = Run(path), problems.count
    units = unit_files.of_run(run)
    stamps = {name: _stamp(path, name) for name in _sources(path, units)}
    summary = _summary(run, units, rows.gather(units, metrics, problems))
    has_ended = all(State(unit.state).is_final and unit.state != State.LOST for unit in units)
    if has_ended and not metrics and problems.count == before:
        with suppress(OSError):  # it only saves time
            content = {"packjob": __version__, "stamps": stamps, **vars(summary)}
            atomic.write(path / RunLayout.SUMMARY, records.dumps(content, is_large=True))
    return summary


def _summary(run: Run, units: list[UnitFiles], found: list[Row]) -> Summary:
    record, own = run.record, {unit.name: unit for unit in run.units}
    commit = record.git_commit and record.git_commit[:CODE_DIGITS] + "+" * bool(record.git_dirty)
    shared = {"commit": commit or "", "code": _code(run)[:CODE_DIGITS]}
    # A skipped unit had the same image and code as the run's own units.
    of_rows = [own.get(unit.name) for unit in units for _ in range(unit.repeats)]
    return Summary(
        [
            replace(row, origin=shared | {"command": shlex.join(it.planned.command) if it else ""})
            for row, it in zip(found, of_rows, strict=True)
        ],
        list(map(_versions, record.locks)),
        [it.record.lock if it else 0 for it in of_rows],
    )


def _code(run: Run) -> str:
    """Hash the snapshot without the lock, which a project's first run lacks."""
    if (snapshot := run.record.snapshot) not in _CODE_HASHES:
        digest = hashlib.sha256()
        try:
            with tarfile.open(run.path / RunLayout.CODE) as tar:
                for member in (each for each in tar if each.name != LOCK_FILE):
                    file = tar.extractfile(member) if member.isfile() else None
                    digest.update(ascii([member.name, member.linkname, member.size]).encode())
                    digest.update(file.read() if file else b"")
        except (OSError, EOFError, tarfile.TarError, zlib.error):
            return snapshot
        _CODE_HASHES[snapshot] = digest.hexdigest()
    return _CODE_HASHES[snapshot]


def _versions(locked: Environment) -> dict[str, str]:
    own = (it for it in locked.of("conda") if it.name not in locked.python.packages)
    packages = {it.name: it.version for it in (*own, *locked.distributions)}
    return packages | {"python": locked.python.version}


def _sources(run: Path, units: list[UnitFiles]) -> Iterator[str]:
    yield RunLayout.RECORD
    for repeat in (repeat for unit in units for repeat in unit.each_repeat()):
        for path in (repeat.metrics_file, repeat.folder / EXIT_RECORD, *repeat.logs()):
            yield os.path.relpath(path, run)


def _stamp(run: Path, name: str) -> list[int] | None:
    try:
        found = (run / name).stat()
    except OSError:
        return None
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def _kept(path: Path) -> Summary | None:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        kept: dict[str, Any] = json.loads((path / RunLayout.SUMMARY).read_bytes())
        is_fresh = all(_stamp(path, name) == stamp for name, stamp in kept["stamps"].items())
        if is_fresh and kept["packjob"] == __version__:
            found = [Row(**each) for each in kept["rows"]]
            return Summary(found, kept["packages"], kept["environments"])
    return None
