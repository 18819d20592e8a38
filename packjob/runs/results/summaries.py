"""Read a run's rows together with what it ran. Those of an ended run are kept in its folder."""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packjob import atomic, records
from packjob.agent.protocol import EXIT_RECORD
from packjob.backends.job_status import State
from packjob.pins import Environment
from packjob.runs import snapshots
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord
from packjob.runs.results import rows, unit_files
from packjob.runs.results.problems import Problems
from packjob.runs.results.rows import Row
from packjob.runs.results.unit_files import UnitFiles
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit
from packjob.version import __version__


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
    if run.record.plan.is_shell:  # a shell or a notebook is no experiment
        return Summary([], [], [])
    units = unit_files.of_run(run)
    stamps = {name: _stamp(path, name) for name in _sources(path, units)}
    summary = of_rows(path, run.record, rows.gather(units, metrics, problems))
    has_ended = all(State(unit.state).is_final and unit.state != State.LOST for unit in units)
    if has_ended and not metrics and problems.count == before:
        content = {"packjob": __version__, "stamps": stamps, **vars(summary)}
        # It only saves time, and a damaged one is made again.
        with suppress(OSError), atomic.writing(path / RunLayout.SUMMARY, is_durable=False) as file:
            file.write(records.dumps(content, is_large=True).encode())
    return summary


def of_rows(path: Path, record: RunRecord, found: Sequence[Row]) -> Summary:
    """Add what each row's unit ran. A skipped unit had the code with which the run began."""
    units = {(it.planned.step, it.planned.short_name): it for it in RunUnit.all_of(path, record)}
    own = [units.get((row.step, row.unit)) for row in found]
    codes = [
        {"commit": snapshots.short_commit(code), "code": snapshots.short_hash(path, code)}
        for code in record.codes
    ]

    def origin(unit: RunUnit | None) -> dict[str, str]:
        command = shlex.join(unit.planned.command) if unit else ""
        return codes[unit.record.code if unit else 0] | {"command": command}

    return Summary(
        [replace(row, origin=origin(unit)) for row, unit in zip(found, own, strict=True)],
        list(map(_versions, record.locks)),
        [unit.record.lock if unit else 0 for unit in own],
    )


def _versions(locked: Environment) -> dict[str, str]:
    own = (it for it in locked.of("conda") if it.name not in locked.python.packages)
    packages = {it.name: it.version for it in (*own, *locked.distributions)}
    return packages | {"python": locked.python.version}


def _sources(run: Path, units: list[UnitFiles]) -> Iterator[str]:
    """Yield the files that a summary depends on. That of a reused unit is in another run."""
    yield RunLayout.RECORD
    top = f"{run}/"
    for repeat in (repeat for unit in units for repeat in unit.each_repeat()):
        for path in (repeat.metrics_file, repeat.folder / EXIT_RECORD, *repeat.logs()):
            name = str(path)
            yield name.removeprefix(top) if name.startswith(top) else os.path.relpath(name, run)


def _stamp(run: Path, name: str) -> list[int] | None:
    try:
        found = os.stat(f"{run}/{name}")  # noqa: PTH116 (a Path takes longer to make than this call)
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
