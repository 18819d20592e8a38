"""Gather a run's outputs and metrics for an export."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pathspec import PathSpec

from packjob import progress
from packjob.agent.protocol import OUTPUTS
from packjob.backends.job_status import State
from packjob.errors import InputError
from packjob.runs.fetch import fetcher
from packjob.runs.layout import RunLayout
from packjob.runs.output_changes import OutputChanges
from packjob.runs.record import RunRecord
from packjob.runs.results import curves, rows, unit_files
from packjob.runs.results.problems import Problems
from packjob.runs.results.published import Published, Result
from packjob.runs.results.unit_files import UnitFiles
from packjob.runs.run import Run
from packjob.runs.unit import tally
from packjob.spec.plan import Plan
from packjob.text import without_controls


@dataclass(frozen=True)
class Outputs:
    published: Published
    files: dict[str, Path]  # by their names in the export, which are those in a run's folder
    plans: list[Plan]  # of the runs that wrote them, which may have had other secrets


def gather(run: Run, exported: RunRecord, excluded: Sequence[str]) -> Outputs:
    """Fetch the outputs of the exported units, except those that match a pattern."""
    names = {unit.name for unit in exported.units}
    _matcher(excluded)  # so that a wrong pattern is refused before the fetch
    plans = [exported.plan]
    for part, there in run.with_skipped():
        if own := [name for name, here in there.items() if here in names]:
            _fetch(part.select(own), excluded)
            plans.append(part.record.plan)
    units = [unit for unit in unit_files.of_run(run) if unit.name in names]
    found, links = {}, []
    for unit in units:
        prefix = RunLayout.of_unit(unit.name, exported.is_sweep).prefix
        for name, path in of_unit(unit, excluded):
            if is_regular(path):
                found[prefix + name] = path
            else:
                links.append(prefix + name)
    if links:
        named = without_controls(progress.listed(links))
        progress.say(f"Warning: the export holds only regular files, and leaves out {named}.")
    return Outputs(Published(results(units), list(excluded)), found, plans)


def of_unit(unit: UnitFiles, excluded: Sequence[str]) -> Iterator[tuple[str, Path]]:
    """Yield a unit's outputs, with their names within its folder. No link is followed."""
    is_excluded = _matcher(excluded).match_file

    def fail(error: OSError) -> None:
        raise error

    for top in (repeat.folder / OUTPUTS for repeat in unit.each_repeat()):
        is_folder = top.is_dir() and not top.is_symlink()
        for parent, folders, files in os.walk(top, onerror=fail) if is_folder else ():
            folders.sort()
            links = [name for name in folders if Path(parent, name).is_symlink()]
            for path in (Path(parent, name) for name in sorted(files + links)):
                if not is_excluded(path.relative_to(top)):
                    yield path.relative_to(unit.folder).as_posix(), path


def is_regular(path: Path) -> bool:
    """A link may lead to any of the user's files."""
    return path.is_file() and not path.is_symlink()


def results(units: Sequence[UnitFiles]) -> list[Result]:
    found = rows.gather(units, (), problems := Problems())
    series: dict[tuple[str | None, str, int], dict[str, list[float]]] = {}
    for unit in units:
        for it in curves.read(unit, "", None, (), problems):
            series.setdefault((unit.step, unit.unit, it.repeat), {})[it.metric] = it.values
    problems.report()
    return [
        Result(row.unit, row.step, number, State(row.state), row.seconds, row.metrics, own)
        for row in found
        for number in [row.repeat or 0]
        for own in [series.get((row.step, row.unit, number), {})]
    ]


def _fetch(run: Run, excluded: Sequence[str]) -> None:
    statuses = run.status()
    if live := [unit for unit in statuses if not unit.state.is_final]:
        raise InputError(
            f"--with-outputs: run {run.path.name} has not ended ({tally(live)}). Wait for it with "
            f"`packjob status {run.path.name} --watch`, or choose units that have with --unit."
        )
    if any(run.is_pending(unit.run_unit) for unit in statuses):
        with suppress(fetcher.NoMatchError):
            fetcher.fetch(run, ["*", *map(_negated, excluded)] if excluded else ())
    done = [unit for unit in statuses if unit.state == State.DONE]
    for name, cause in [*OutputChanges(run).of_units(done).items()][:1]:
        progress.say(
            without_controls(f"Warning: in {name}, {cause}. The export has what is there now.")
        )


def _negated(pattern: str) -> str:
    return pattern[1:] if pattern.startswith("!") else f"!{pattern}"


def _matcher(patterns: Sequence[str]) -> "PathSpec[Any]":
    try:
        return PathSpec.from_lines("gitignore", patterns)
    except ValueError as error:
        raise InputError(f"--exclude: {error}. Write a pattern like '*.pt' or wandb/.") from None
