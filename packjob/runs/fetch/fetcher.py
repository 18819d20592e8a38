"""Which of a run's files come home, and what that settles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pathspec import PathSpec

from packjob.agent import files
from packjob.agent.protocol import CHECKPOINT_TIMES, EXIT_RECORD, METRICS, OPENED, RESULTS
from packjob.backends.job_status import State
from packjob.errors import InputError, PackjobError
from packjob.runs.fetch.downloads import Downloads
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.fetch.listing import JobFile
from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit, UnitStatus
from packjob.spec.settings import Settings

_Choice = Callable[[list[JobFile]], list[JobFile]]


@dataclass(frozen=True)
class Fetched:
    folder: Path
    left_bytes: int = 0  # of the outputs that stayed on the site for their size


def fetch(run: Run, only: Sequence[str] = (), most_bytes: int | None = None) -> Fetched:
    """Logs and records always come. Outputs do if they fit `only`, and together `most_bytes`."""
    with run.locked():
        units = run.status()
        choose = partial(_fitting, only=only)
        running = [unit for unit in units if unit.state == State.RUNNING]
        # Entering a job takes a second or two, which is too long for each of a sweep's.
        if run.backend.capabilities.shares_folder or not running or len(units) > 1:
            if run.is_in_place and not run.backend.capabilities.shares_folder:
                held = [unit for unit in units if unit.state == State.HELD]
                early = _bring(run, held, {}, choose, most_bytes)
                if not (units := [unit for unit in units if unit.state.is_final]):
                    return early
            return _bring(run, units, None, choose, most_bytes)
        there, ticket = run.handle(running[0].run_unit)
        node = JobFiles.beside(run.transport, there, run.backend.exec_command(there, ticket))
        try:
            inside = {each.name: (node, each) for each in node.of_sandbox(running[0], run.record)}
        except PackjobError:
            if run.status()[0].state == State.RUNNING:
                raise
            return fetch(run, only, most_bytes)  # it has just ended
        return _bring(run, units, inside, choose, most_bytes)


def fetch_unasked(run: Run) -> Fetched:
    """At the end of a wait or a shell: outputs come only within the user's `fetch_limit`."""
    return fetch(run, most_bytes=Settings.load().fetch_limit << 20)


def fetch_metrics(run: Run) -> list[UnitStatus]:
    """Logs, records and metrics. A job that is at work in this very folder is left to it."""

    def light(found: list[JobFile]) -> list[JobFile]:
        return [each for each in found if each.output in (None, METRICS)]

    with run.locked():
        units = run.status()
        away = [
            u
            for u in units
            if (u.state.is_final if run.is_in_place else not run.is_fetched(u.run_unit))
        ]
        _bring(run, away, None, light, None)
        return units


def _bring(
    run: Run,
    units: list[UnitStatus],
    inside: dict[str, tuple[JobFiles, JobFile]] | None,  # a job's that may still write here
    choose: _Choice,
    most_bytes: int | None,
) -> Fetched:
    if run.is_in_place:
        units = [
            unit for unit in units if not unit.exit_record or _is_unsettled(unit.run_unit.path)
        ]
    if run.site_folder is None or not units:
        return Fetched(run.path)
    own = JobFiles.within(run.transport, run.site_folder)
    found = {each.name: (own, each) for each in own.of_run(units, run.record)} | (inside or {})
    if run.is_in_place:
        found = {name: pair for name, pair in found.items() if pair[1].source != name}

    folders = [each for _, each in found.values() if each.is_folder and each.output]
    found = {name: pair for name, pair in found.items() if not pair[1].is_folder}
    home = run.path / RunLayout.SO_FAR if inside is not None and run.is_in_place else run.path
    arrivals = Downloads(home)
    chosen = choose([each for _, each in found.values()])
    wanted = [each for each in chosen if arrivals.lacks(each)]
    left = [each for each in wanted if each.output]
    if most_bytes is None or sum(each.size for each in left) <= most_bytes or run.is_in_place:
        left = []
    else:
        wanted = [each for each in wanted if not each.output]
    ended = {unit.run_unit.prefix: unit for unit in units if unit.has_surely_ended}
    for source in {found[each.name][0] for each in wanted}:
        arrivals.take(source, [each for each in wanted if found[each.name][0] is source], ended)

    arriving = {prefix for prefix, unit in ended.items() if _is_arriving(run, unit.run_unit)}
    arrivals.set_aside_all_but(set(found), arriving)
    arrivals.set_times(folders)
    behind = (found.keys() - {each.name for each in chosen}) | {each.name for each in left}
    for name in behind:
        ended.pop(RunLayout.prefix_of(name), None)
    _finish(run, arrivals, list(ended.values()))
    if len(ended) == len(run.record.units):
        arrivals.tidy()
    return Fetched(home, sum(each.size for each in left))


def _finish(run: Run, arrivals: Downloads, whole: list[UnitStatus]) -> None:
    if not run.is_in_place:
        if new := [unit for unit in whole if not run.is_fetched(unit.run_unit)]:
            run.mark_fetched(new)
        return
    for unit in (unit.run_unit for unit in whole if _is_arriving(run, unit.run_unit)):
        if (unit.path / EXIT_RECORD).exists() and unit.prefix not in arrivals.kept:
            scratch = unit.path / "scratch"
            files.remove(scratch / RESULTS if (scratch / OPENED).exists() else scratch)


def _is_arriving(run: Run, unit: RunUnit) -> bool:
    """Whether its results have yet to take the place of what was fetched while it ran."""
    return (
        (unit.path / "scratch" / RESULTS).exists() if run.is_in_place else not run.is_fetched(unit)
    )


def _is_unsettled(unit: Path) -> bool:
    """Whether it has files that are not in their places yet."""
    names = ("scratch", "attempt-*/scratch", "attempt-*.tar", CHECKPOINT_TIMES)
    uploads = (path.stat().st_size for path in unit.glob("baggage*.tar"))
    return any(any(unit.glob(name)) for name in names) or any(uploads)


def _fitting(found: list[JobFile], only: Sequence[str]) -> list[JobFile]:
    if not only:
        return found
    try:
        fits = PathSpec.from_lines("gitignore", only).match_file
    except ValueError as error:
        raise InputError(f"--only: {error}. Write a pattern like '*.json' or logs/.") from None
    if not any(fits(each.output or each.name) or fits(each.name) for each in found):
        some = ", ".join([each.output for each in found if each.output][:5]) or "none yet"
        raise InputError(f"--only: no file fits {' or '.join(only)}. Its outputs include: {some}.")
    return [each for each in found if not each.output or fits(each.output) or fits(each.name)]
