"""What LSF says of a job, in bjobs and in the report at its end."""

import json
import re
from dataclasses import dataclass

from packjob.backends.job_status import UNLISTED, FailureReason, JobStatus, State

FIELDS = "jobid jobindex stat exit_reason pend_reason sub_cwd"
REASON = "TERM_[A-Z_]*"  # also for grep

_AGAIN = "Start it again with `packjob retry`."
# A job that LSF stopped has failed, even if its handler then exited with 0.
_STOPPED = {
    "TERM_RUNLIMIT": (
        "LSF stopped it at its time limit. Ask for more with --time.",
        FailureReason.TIME,
    ),
    "TERM_MEMLIMIT": ("it ran out of memory. Ask for more with --memory.", FailureReason.MEMORY),
    "TERM_PREEMPT": (f"LSF preempted it. {_AGAIN}", FailureReason.NODE),
    "TERM_ZOMBIE": (f"its host was out of reach. {_AGAIN}", FailureReason.NODE),
    "TERM_CWD_NOTEXIST": ("its host does not see the run's folder. Mend the site's `store`.", None),
}
_CANCELLED = ("TERM_OWNER", "TERM_FORCE_OWNER", "TERM_ADMIN", "TERM_FORCE_ADMIN")
# These tell nothing that the exit record would not.
_SILENT = ("", "TERM_UNKNOWN", "TERM_EXTERNAL_SIGNAL")
_ORDINARY_WAITS = ("", "New job is waiting for scheduling")
_LIVE = {
    "PSUSP": JobStatus(State.HELD, "it was suspended while it waited; bresume lets it go"),
    "USUSP": JobStatus(State.HELD, "it was suspended while it ran; bresume lets it go on"),
    "SSUSP": JobStatus(State.RUNNING, "LSF has suspended it for now"),
    "UNKWN": JobStatus(State.RUNNING, "LSF is out of contact with its host"),
}


@dataclass(frozen=True)
class Row:
    array: str  # the id of its array, or its own
    id: str
    stat: str
    reason: str  # for which it waits, or has ended
    folder: str


def rows(answer: str) -> list[Row] | None:
    """None if it is no listing. Its exit code is no guide, and sites print notices before it."""
    if (start := answer.find("{")) < 0:
        return [] if re.search(r"No .*job found|is not found", answer) else None
    try:
        listing, _ = json.JSONDecoder(strict=False).raw_decode(answer, start)
        return [_row(record) for record in listing.get("RECORDS", []) if "ERROR" not in record]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def of_queue(row: Row) -> JobStatus:
    if row.stat in ("PEND", "WAIT", "PROV"):
        return JobStatus(State.QUEUED, None if row.reason in _ORDINARY_WAITS else row.reason)
    if row.stat == "ZOMBI":
        return of_ending("TERM_ZOMBIE")
    if row.stat not in ("DONE", "EXIT", "POST_DONE", "POST_ERR"):
        return _LIVE.get(row.stat, JobStatus(State.RUNNING))
    if "TERM_REQUEUE" in row.reason:
        return JobStatus(State.QUEUED)
    return of_ending(row.reason, f"LSF has it as {row.stat}")


def of_ending(reason: str, otherwise: str = f"LSF {UNLISTED}") -> JobStatus:
    name = found[0] if (found := re.search(REASON, reason)) else ""
    if name in _STOPPED:
        return JobStatus(State.FAILED, *_STOPPED[name])
    if name in _CANCELLED:
        return JobStatus(State.CANCELLED)
    if name in _SILENT or name.startswith("TERM_REQUEUE"):
        return JobStatus(State.LOST, otherwise)
    return JobStatus(State.FAILED, f"LSF stopped it: {reason}")


def trouble_of(detail: str) -> FailureReason | None:
    return dict(_STOPPED.values()).get(detail)


def _row(record: dict[str, str]) -> Row:
    array, index, stat = record["JOBID"].partition("[")[0], record["JOBINDEX"], record["STAT"]
    own = array if index in ("", "0") else f"{array}[{index}]"
    reason = record["PEND_REASON" if stat == "PEND" else "EXIT_REASON"]
    return Row(array, own, stat, " ".join(reason.split()).rstrip(";."), record["SUB_CWD"])
