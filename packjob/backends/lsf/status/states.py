"""Turn a job's row in bjobs, or LSF's report at its end, into a job status."""

import json
import re
from dataclasses import dataclass

from packjob.backends.job_status import UNLISTED, FailureReason, JobStatus, State

FIELDS = "jobid jobindex stat exit_reason pend_reason sub_cwd"
REASON = "TERM_[A-Z_]*"  # also for grep

_RETRY = "Start it again with `packjob retry`."
# A job that LSF stopped has failed, even if its handler then exited with 0.
# Run folders store these texts, and `failure_reason` looks them up, so they must not change.
_STOPPED = {
    "TERM_RUNLIMIT": (
        "LSF stopped it at its time limit. Ask for more with --time.",
        FailureReason.TIME,
    ),
    "TERM_MEMLIMIT": ("it ran out of memory. Ask for more with --memory.", FailureReason.MEMORY),
    "TERM_PREEMPT": (f"LSF preempted it. {_RETRY}", FailureReason.NODE),
    "TERM_ZOMBIE": (f"its host was out of reach. {_RETRY}", FailureReason.NODE),
    "TERM_CWD_NOTEXIST": (
        "its host does not see the run's folder. Set the site's `store` to a shared folder.",
        None,
    ),
}
_CANCELLED = ("TERM_OWNER", "TERM_FORCE_OWNER", "TERM_ADMIN", "TERM_FORCE_ADMIN")
# These tell nothing that the exit record would not.
_UNINFORMATIVE = ("", "TERM_UNKNOWN", "TERM_EXTERNAL_SIGNAL")
_ORDINARY_WAITS = ("", "New job is waiting for scheduling")
_LIVE = {
    "PSUSP": JobStatus(State.HELD, "it was suspended while it waited; bresume lets it go"),
    "USUSP": JobStatus(State.HELD, "it was suspended while it ran; bresume lets it go on"),
    "SSUSP": JobStatus(State.RUNNING, "LSF has suspended it for now"),
    "UNKWN": JobStatus(State.RUNNING, "LSF is out of contact with its host"),
}


@dataclass(frozen=True)
class ListedJob:
    array: str  # the id of its array, or its own
    id: str
    stat: str
    reason: str  # why it is pending, or why it has ended
    folder: str


def rows(output: str) -> list[ListedJob] | None:
    """Parse the output of bjobs, or return None if it is not a listing.

    The exit code of bjobs does not show that, and sites print notices before the listing.
    """
    if (start := output.find("{")) < 0:
        return [] if re.search(r"No .*job found|is not found", output) else None
    try:
        listing, _ = json.JSONDecoder(strict=False).raw_decode(output, start)
        return [_row(record) for record in listing.get("RECORDS", []) if "ERROR" not in record]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def from_queue(row: ListedJob) -> JobStatus:
    if row.stat in ("PEND", "WAIT", "PROV"):
        return JobStatus(State.QUEUED, None if row.reason in _ORDINARY_WAITS else row.reason)
    if row.stat == "ZOMBI":
        return from_exit_reason("TERM_ZOMBIE")
    if row.stat not in ("DONE", "EXIT", "POST_DONE", "POST_ERR"):
        return _LIVE.get(row.stat, JobStatus(State.RUNNING))
    if "TERM_REQUEUE" in row.reason:
        return JobStatus(State.QUEUED)
    return from_exit_reason(row.reason, f"LSF has it as {row.stat}")


def from_exit_reason(reason: str, otherwise: str = f"LSF {UNLISTED}") -> JobStatus:
    name = found[0] if (found := re.search(REASON, reason)) else ""
    if name in _STOPPED:
        return JobStatus(State.FAILED, *_STOPPED[name])
    if name in _CANCELLED:
        return JobStatus(State.CANCELLED)
    if name in _UNINFORMATIVE or name.startswith("TERM_REQUEUE"):
        return JobStatus(State.LOST, otherwise)
    return JobStatus(State.FAILED, f"LSF stopped it: {reason}")


def failure_reason(detail: str) -> FailureReason | None:
    return dict(_STOPPED.values()).get(detail)


def _row(record: dict[str, str]) -> ListedJob:
    array, index, stat = record["JOBID"].partition("[")[0], record["JOBINDEX"], record["STAT"]
    job_id = array if index in ("", "0") else f"{array}[{index}]"
    reason = record["PEND_REASON" if stat == "PEND" else "EXIT_REASON"]
    return ListedJob(array, job_id, stat, " ".join(reason.split()).rstrip(";."), record["SUB_CWD"])
