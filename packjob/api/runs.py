"""Look at runs, wait for them and fetch their files. A Run has `status` and `cancel` itself."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from packjob import parallel, progress
from packjob.backends.job_status import State
from packjob.errors import InputError, PackjobError
from packjob.runs import backoff, folder
from packjob.runs.run import Run
from packjob.runs.unit import Phase, UnitStatus, tally

if TYPE_CHECKING:
    from packjob.runs.diagnosis.error_patterns import Finding

READ_AT_ONCE = 4  # sshd allows ten sessions on a connection

OnStatus = Callable[[list[UnitStatus]], None]


@dataclass(frozen=True)
class Fetched:
    units: list[UnitStatus]
    folder: Path  # where the files are
    skipped_bytes: int = 0  # of the outputs that stayed on the site because of their size


@dataclass
class RunStatus:
    """The last status that could be read, and the error if the latest attempt to read it failed."""

    path: Path
    run: Run | None = None
    units: list[UnitStatus] = field(default_factory=list)
    error: PackjobError | None = None

    @property
    def has_ended(self) -> bool:
        return all(unit.state.is_final for unit in self.units)

    @property
    def needs_fetch(self) -> bool:
        """Whether the run has ended with results that only `fetch` will put in their places."""
        return self.has_ended and any(
            self.run is not None and self.run.is_pending(unit.run_unit) for unit in self.units
        )


def open_run(
    project: Path, name: str = "latest", units: Sequence[str] = (), steps: Sequence[str] = ()
) -> Run:
    """Open a run by its name, or by the start or the end of it. The lists choose some units."""
    return Run.open(folder.find(project, name), units, steps)


def find_all(project: Path, names: Sequence[str], tags: Sequence[str] = ()) -> list[Path]:
    """Return the named runs and those that have one of the tags, or else all runs."""
    if not (names or tags):
        return folder.every(project)
    named = [folder.find(project, name) for name in names]
    return list(dict.fromkeys([*named, *(folder.tagged(project, tags) if tags else ())]))


def on_site(project: Path, site: str) -> list[Path]:
    """Return the user's runs on a site. From then on, each can be named as the project's can."""
    from packjob.runs import site_listing
    from packjob.spec.site import Site

    return site_listing.runs_on(project, Site.load(site))


def remove(project: Path, names: Sequence[str], force: bool = False) -> Iterator[str]:
    """Remove runs here and on their sites, the newest first, and yield each one's name.

    A run that is refused does not keep the others from being removed.
    """
    from packjob.runs import removal

    refusals = []
    for path in sorted(find_all(project, names), reverse=True) if names else ():
        try:
            removal.remove(Run(path), force)
        except InputError as error:
            refusals.append(str(error))
        else:
            yield path.name
    if refusals:
        raise InputError("\n  ".join(refusals))


def watch(
    project: Path,
    name: str | None,
    units: Sequence[str] = (),
    steps: Sequence[str] = (),
    tags: Sequence[str] = (),
    site: str | None = None,
) -> Iterator[list[RunStatus]]:
    """Yield the status of one run, or of all if `name` is None, until all have ended.

    With a `site`, the runs are all that the user has there, whichever machine submitted them.
    """

    def read(status: RunStatus) -> None:
        try:
            status.run = status.run or Run.open(status.path, units, steps)
            status.units, status.error = status.run.status(), None
        except PackjobError as error:
            if name is not None and not status.units:
                raise
            status.error = error

    paths = on_site(project, site) if site is not None else None
    if paths is None or name is not None:
        paths = find_all(project, [] if name is None else [name], tags)
    elif tags:
        paths = folder.with_tags(paths, tags)
    statuses = [RunStatus(path) for path in paths]
    for _ in backoff.ticks(0.5):
        live = [each for each in statuses if not (each.units and each.has_ended)]
        if site and name is None:  # the listing has logged in, so no two threads ask for a password
            parallel.each(read, live, READ_AT_ONCE)
        else:
            for status in live:
                read(status)
        yield statuses
        if all(status.has_ended for status in statuses):
            return


def follow(run: Run, on_status: OnStatus | None = None) -> list[UnitStatus]:
    """Poll until each unit has ended or is held, and report each change as progress."""
    last = ""

    def report(units: list[UnitStatus]) -> None:
        nonlocal last
        now = _describe(units)
        if now != last and any(unit.state in (State.QUEUED, State.RUNNING) for unit in units):
            progress.say(now)
        last = now
        if on_status:
            on_status(units)

    with progress.if_interrupted(f"Run {run.path.name} goes on. `packjob cancel` stops it."):
        return run.follow(lambda unit: unit.needs_the_user, report)


def _describe(units: list[UnitStatus]) -> str:
    percents = [unit.percent or 0 for unit in units if unit.phase == Phase.UNPACKING]
    if len(units) > 1:
        return tally(units) + (
            f" ({len(percents)} unpacking: {max(percents)}%)" if percents else ""
        )
    state = f"unpacking its image: {percents[0]}%" if percents else units[0].state
    return f"Job {units[0].job_id} is {state}"


def wait(run: Run, on_status: OnStatus | None = None) -> Fetched:
    """Follow a run until it has ended or is held, and then fetch it."""
    return fetch_ended(run, follow(run, on_status))


def fetch_ended(run: Run, units: list[UnitStatus]) -> Fetched:
    """Fetch if any of the units has ended. Outputs larger than `fetch_limit` stay on the site."""
    from packjob.runs.fetch import fetcher
    from packjob.spec.settings import Settings

    if not any(unit.state.is_final for unit in units):
        return Fetched(units, run.path)
    return Fetched(units, *fetcher.fetch(run, max_bytes=Settings.load().fetch_limit << 20))


def fetch(run: Run, only: Sequence[str] = ()) -> Fetched:
    """Fetch logs and outputs, also of a running job. Outputs must match a pattern of `only`."""
    from packjob.runs import site_listing
    from packjob.runs.fetch import fetcher

    site_listing.update(run)
    destination, _ = fetcher.fetch(run, only)
    return Fetched(run.status(), destination)


def why(run: Run) -> "list[tuple[UnitStatus, Finding]]":
    """Explain why each unit waits or has failed."""
    from packjob.runs.diagnosis import explain

    return list(explain.explain_all(run, run.status()))
