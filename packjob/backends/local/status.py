"""Read the status of a batch's units from the locks and markers of their workers."""

from collections.abc import Sequence
from pathlib import Path

from packjob.backends.job_status import JobHandle, JobStatus, State
from packjob.backends.local import pid_lock

_FOLDER_DELETED = (
    "the folder that it works in was deleted, so it can write only to its mounts. To go on from "
    "the files in this copy, run `packjob cancel` and then `packjob retry`."
)


def of_units(batch: Path, handles: Sequence[JobHandle]) -> list[JobStatus]:
    if (batch / pid_lock.CANCELLED).exists():
        waiting = JobStatus(State.CANCELLED)
    else:
        waiting = JobStatus(State.QUEUED if pid_lock.is_alive(batch) else State.LOST)
    is_sweep = any(handle.folder != "." for handle in handles)
    taken = {path.name for path in batch.glob(f"{pid_lock.WORKERS}/*")} if is_sweep else set()
    return [
        _of_unit(pid_lock.state_folder(batch, handle), waiting)
        if handle.folder == "." or str(handle.position) in taken
        else waiting
        for handle in handles
    ]


def _of_unit(state: Path, waiting: JobStatus) -> JobStatus:
    if pid_lock.is_alive(state):
        if not (state / pid_lock.STARTED).exists():
            return JobStatus(State.QUEUED)
        host, _ = pid_lock.read_pid(state) or (None, None)
        detail = _FOLDER_DELETED if pid_lock.has_lost_its_folder(state) else None
        return JobStatus(State.RUNNING, detail, host=host)
    if (state / pid_lock.CANCELLED).exists():
        return JobStatus(State.CANCELLED)
    return JobStatus(State.LOST) if (state / pid_lock.STARTED).exists() else waiting
