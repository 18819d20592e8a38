"""Read the status of a batch's units from their scheduler and their records."""

from packjob.backends import submit_once
from packjob.backends.job_status import JobStatus, State
from packjob.errors import PackjobError
from packjob.runs import exit_records, progress_records
from packjob.runs.stored_run import StoredRun
from packjob.runs.unit import RunUnit, UnitStatus

BEING_SUBMITTED = JobStatus(State.QUEUED, "it is being submitted")
_NEVER_SUBMITTED = JobStatus(State.LOST, "the scheduler has no trace of it")


def read(run: StoredRun, units: list[RunUnit]) -> list[UnitStatus]:
    """The units belong to one batch, and are either all fetched or all on the site."""
    jobs, where = _job_statuses(run, units), run.locate(units[0])
    job_id = run.record.batches[units[0].attempt.batch].job_id
    ended = [unit for unit, job in zip(units, jobs, strict=True) if job.state.is_final]
    exits = exit_records.exits(*where, ended)
    if run.backend.capabilities.shares_folder:
        notes = progress_records.in_place(*where, [u for u in units if u.name not in exits])
    else:
        notes = progress_records.uploaded(*where, units, jobs)
    statuses = [
        UnitStatus.of(
            unit, job_id, job, exits.get(unit.name), notes.get(unit.name), bool(run.removal)
        )
        for unit, job in zip(units, jobs, strict=True)
    ]
    if jobs[0] is BEING_SUBMITTED:
        progress_records.note_sending(run.path, statuses)
    elif run.backend.capabilities.has_nodes:
        progress_records.note_unpacking(*where, statuses)
    return statuses


def _job_statuses(run: StoredRun, units: list[RunUnit]) -> list[JobStatus]:
    if run.site_folder and not run.is_in_place and run.is_fetched(units[0]):
        return list(map(run.job_when_fetched, units))
    try:
        jobs = _ask_backend(run, units)
    except PackjobError as error:
        # Only an error that names the run's folder is worth another call to the site.
        if run.path.name not in str(error):
            raise
        if run.removal_note():
            jobs = None
        elif run.is_missing_on_site():
            raise PackjobError(
                f"run {run.path.name}: its site cannot open {run.site_folder}. If the site "
                "has purged it or was replaced, `packjob rm --force` removes the run here."
            ) from None
        else:
            raise
    if not jobs and (note := run.removal_note()):
        return [JobStatus(State.LOST, note)] * len(units)
    return jobs or [_NEVER_SUBMITTED] * len(units)


def _ask_backend(run: StoredRun, units: list[RunUnit]) -> list[JobStatus] | None:
    batch_folder, handles = run.handles(units)
    has_id = run.record.batches[units[0].attempt.batch].job_id
    if has_id and (jobs := run.backend.status(batch_folder, handles)):
        return jobs
    with run.lock_if_unchanged() as is_unchanged:
        if not is_unchanged or (
            run.site_folder and submit_once.is_under_way(run.transport, batch_folder)
        ):
            return [BEING_SUBMITTED] * len(units)
        return run.backend.status(batch_folder, handles) if run.site_folder else None
