"""Remove a run from this machine and from its site."""

from collections.abc import Iterator
from contextlib import suppress

from packjob import progress
from packjob.agent import files
from packjob.errors import InputError, PackjobError
from packjob.runs import bisections, folder, site_listing
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.gc import site_store
from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.spec.site import path_of

_ONLY_HERE = "To remove it only here, pass --force."


def remove(run: Run, force: bool) -> None:
    """With `force`, its jobs are cancelled first, and a site that does not answer is left alone."""
    name = run.path.name
    with suppress(PackjobError):  # the checks below report a site that does not answer
        site_listing.update(run)
    with run.locked():
        if not force:
            _check(run)
        try:
            if not (run.is_copy or all(unit.state.is_final for unit in run.status())):
                run.cancel()
                run.follow(lambda unit: unit.state.is_final)
            if run.record.login and run.site_folder:
                site_store.remove_run(run.transport, run.site_folder)
        except PackjobError as error:
            if (site := run.record.site) and not path_of(site).exists():
                progress.say(f"The site {site} is gone, so run {name} is removed only here.")
            elif force:
                progress.say(f"Run {name} stays on its site, where its jobs may go on: {error}")
            else:
                raise PackjobError(f"{error}\n{_ONLY_HERE}") from None
        # It is renamed first, so that a half-deleted folder is never taken for a run's.
        renamed = run.path.rename(run.path.with_name(f".{name}"))
    files.remove(renamed)
    folder.remove(run.path)


def _check(run: Run) -> None:
    try:
        objection = next(_objections(run), None)
    except PackjobError as error:
        raise PackjobError(f"{error}\n{_ONLY_HERE}") from None
    if objection:
        raise InputError(f"run {run.path.name} {objection}, or pass --force.")


def _objections(run: Run) -> Iterator[str]:
    name, units = run.path.name, run.status()
    if not all(unit.has_surely_ended for unit in units):
        yield f"has not ended. Stop it with `packjob cancel {name}`"
    left = [unit for unit in units if not run.is_fetched(unit.run_unit)]
    if run.record.login and left and not run.removal:
        site = JobFiles.within(run.transport, run.site_folder or "")
        outputs = (it for it in site.of_run(left, run.record) if it.output and not it.is_folder)
        if not all(_is_here(run, it.name, it.size) for it in outputs) or site.has_ungathered():
            yield f"has outputs that were never fetched. Get them with `packjob fetch {name}`"
    for other in _reusing(run):
        yield f"has results that run {other} reuses. Remove that one first"
    for pair in bisections.of_run(run.path):
        yield f"has a bisection. Remove that with `packjob bisect {' '.join(pair)} --reset`"


def _is_here(run: Run, name: str, size: int) -> bool:
    return (path := run.path / name).is_file() and path.stat().st_size == size


def _reusing(run: Run) -> Iterator[str]:
    name = run.path.name
    for other in (path for path in folder.every(run.project) if path.name != name):
        with suppress(PackjobError, OSError):
            is_mentioned = name.encode() in (other / RunLayout.RECORD).read_bytes()
            if is_mentioned and name in folder.read_record(other).reused_runs:
                yield other.name
