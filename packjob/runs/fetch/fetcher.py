"""Decide which of a run's files to fetch, and mark the units that are then complete."""

import fnmatch
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pathspec import PathSpec

from packjob import progress
from packjob.agent import files
from packjob.agent.protocol import CHECKPOINT_TIMES, METRICS, OPENED, attempt_folder
from packjob.backends.job_status import State
from packjob.errors import InputError, PackjobError
from packjob.runs.fetch.downloads import Downloads
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.fetch.listing import JobFile
from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit, UnitStatus

_Filter = Callable[[list[JobFile]], list[JobFile]]
_Located = dict[str, tuple[JobFiles, JobFile]]  # by the file's name in the run's folder


class NoMatchError(InputError):
    """No file matches the patterns that were asked for."""


def fetch(run: Run, only: Sequence[str] = (), max_bytes: int | None = None) -> tuple[Path, int]:
    """Fetch logs and records, and the outputs that match `only` unless they exceed `max_bytes`.

    Return the folder that has the files, and the size of the outputs that were too large.
    """
    if any(unit.record.reused for unit in run.units):
        return run.path, _fetch_each_run(run, only, max_bytes)
    with run.locked():
        units = run.status()
        if run.removal:
            run.check_on_site()
        choose = partial(_matching, only=only)
        shares_folder = run.backend.capabilities.shares_folder
        # Reaching a job's node takes a second or two, which is too long for each job of a sweep.
        if not shares_folder and [unit.state for unit in units] == [State.RUNNING]:
            try:
                on_node = _list_node(run, units[0])
            except PackjobError:
                if run.status()[0].state == State.RUNNING:
                    raise
                return fetch(run, only, max_bytes)  # it has just ended
            return _fetch(run, units, on_node, choose, max_bytes)
        if run.is_in_place and not shares_folder:
            held = [unit for unit in units if unit.state == State.HELD]
            of_held = _fetch(run, held, {}, choose, max_bytes)
            if not (units := [unit for unit in units if unit.state.is_final]):
                return of_held
        return _fetch(run, units, None, choose, max_bytes)


def _fetch_each_run(run: Run, only: Sequence[str], max_bytes: int | None) -> int:
    """A reused unit's folder is a link into the run that did it, so that run is fetched too."""
    runs, sizes, errors = [each for each, _ in run.with_skipped()], [], []
    for each in runs:
        try:
            sizes.append(fetch(each, only, max_bytes)[1])
        except NoMatchError as error:
            errors.append(error)
    if errors and not sizes:
        raise errors[-1]
    return sum(sizes)


def fetch_metrics(run: Run) -> list[UnitStatus]:
    """Fetch only logs, records and metrics, and not those of a job that runs in this folder."""

    def small(found: list[JobFile]) -> list[JobFile]:
        return [each for each in found if each.output in (None, METRICS)]

    with run.locked():
        units = run.status()
        wanted = [
            unit
            for unit in units
            if (unit.state.is_final if run.is_in_place else not run.is_fetched(unit.run_unit))
        ]
        if run.removal:
            progress.say(f"Run {run.path.name} cannot be read: {run.removal}.")
        else:
            _fetch(run, wanted, None, small, None)
        return units


def _list_node(run: Run, unit: UnitStatus) -> _Located:
    folder, handle = run.handle(unit.run_unit)
    node = JobFiles.on_node(run.transport, folder, run.backend.exec_command(folder, handle))
    return {each.name: (node, each) for each in node.of_sandbox(unit, run.record)}


def _fetch(
    run: Run,
    units: list[UnitStatus],
    on_node: _Located | None,  # not None if the scheduler may still write into the units' folders
    choose: _Filter,
    max_bytes: int | None,
) -> tuple[Path, int]:
    if run.is_in_place:
        units = [unit for unit in units if not unit.exit_record or _has_staged_files(unit.run_unit)]
    if run.site_folder is None or not units:
        return run.path, 0
    is_complete = not run.is_in_place and all(run.is_fetched(unit.run_unit) for unit in units)
    if is_complete and run.is_missing_on_site():
        return run.path, 0  # `gc --site` or the site's own purge has removed its copy
    site = JobFiles.within(run.transport, run.site_folder)
    found = {each.name: (site, each) for each in site.of_run(units, run.record)} | (on_node or {})
    if run.is_in_place:
        found = {name: pair for name, pair in found.items() if pair[1].source != name}

    folders = [each for _, each in found.values() if each.is_folder and each.output]
    found = {name: pair for name, pair in found.items() if not pair[1].is_folder}
    is_early = on_node is not None and run.is_in_place
    destination = run.path / RunLayout.SO_FAR if is_early else run.path
    downloads = Downloads(destination, Path(run.site_folder) if run.is_copy else None)
    chosen = choose([each for _, each in found.values()])
    wanted = [each for each in chosen if downloads.needs(each)]
    too_large = [each for each in wanted if each.output]
    if max_bytes is None or sum(each.size for each in too_large) <= max_bytes or run.is_in_place:
        too_large = []
    else:
        wanted = [each for each in wanted if not each.output]
    ended = {unit.run_unit.prefix: unit for unit in units if unit.has_surely_ended}
    if run.is_copy:
        _set_aside_copied_scratch(run, [unit.run_unit for unit in ended.values()])
    for source in {found[each.name][0] for each in wanted}:
        downloads.fetch(source, [each for each in wanted if found[each.name][0] is source], ended)

    pending = {prefix for prefix, unit in ended.items() if run.is_pending(unit.run_unit)}
    downloads.set_aside_all_but(set(found), pending)
    downloads.set_times(folders)
    for name in (found.keys() - {each.name for each in chosen}) | {it.name for it in too_large}:
        ended.pop(RunLayout.prefix_of(name), None)
    _mark_complete(run, downloads, list(ended.values()))
    if len(ended) == sum(not unit.reused for unit in run.record.units):
        downloads.clean_up()
    return destination, sum(each.size for each in too_large)


def _set_aside_copied_scratch(run: Run, ended: list[RunUnit]) -> None:
    """A scratch folder that was copied while its job ran would pass for the job's last state."""
    run.mark_fetched([])  # from now on, only fetching can make the copy complete
    for scratch in (unit.layout.scratch for unit in ended):
        if (run.path / scratch).exists() and not (run.path / RunLayout.SO_FAR / scratch).exists():
            os.renames(run.path / scratch, run.path / RunLayout.SO_FAR / scratch)


def _mark_complete(run: Run, downloads: Downloads, complete: list[UnitStatus]) -> None:
    pending = [unit for unit in complete if run.is_pending(unit.run_unit)]
    if not run.is_in_place:
        if pending:
            run.mark_fetched(pending)
        return
    for layout in (unit.run_unit.layout for unit in pending):
        if (run.path / layout.exit_record).exists() and layout.prefix not in downloads.edited:
            is_ungathered = (run.path / layout.scratch / OPENED).exists()
            files.remove(run.path / (layout.staged_results if is_ungathered else layout.scratch))


def _has_staged_files(unit: RunUnit) -> bool:
    """Whether a unit has files in scratch folders or archives, and not in their final places."""
    try:
        names = os.listdir(unit.path)  # noqa: PTH208 (`results --all` does this for every run)
    except OSError:
        return False
    attempts = fnmatch.filter(names, attempt_folder("*"))
    uploads = fnmatch.filter(names, RunLayout.CHECKPOINT_ARCHIVES)
    return (
        not {RunLayout.SCRATCH, CHECKPOINT_TIMES}.isdisjoint(names)
        or any(name.endswith(".tar") for name in attempts)
        or any((unit.path / name / RunLayout.SCRATCH).exists() for name in attempts)
        or any((unit.path / name).stat().st_size for name in uploads)
    )


def _matching(found: list[JobFile], only: Sequence[str]) -> list[JobFile]:
    if not only:
        return found
    try:
        matches = PathSpec.from_lines("gitignore", only).match_file
    except ValueError as error:
        raise InputError(f"--only: {error}. Write a pattern like '*.json' or logs/.") from None
    if not any(matches(each.output or each.name) or matches(each.name) for each in found):
        some = ", ".join([each.output for each in found if each.output][:5]) or "none yet"
        raise NoMatchError(
            f"--only: no file fits {' or '.join(only)}. Its outputs include: {some}."
        )
    return [each for each in found if not each.output or matches(each.output) or matches(each.name)]
