"""Turn the state in squeue, or Slurm's notice in a job's stderr, into a job status."""

import re

from packjob.backends.job_status import FailureReason, JobStatus, State

_WAITING = {"PENDING", "REQUEUED", "REQUEUE_FED", "CONFIGURING"}
_HELD = {"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}
_ORDINARY_WAITS = {"", "None", "Priority", "Resources", "BeginTime"}
# A job that Slurm stopped has failed, even if its handler then exited with 0.
# Run folders store these texts, and `failure_reason` looks them up, so they must not change.
_STOPPED = {
    "TIMEOUT": "Slurm stopped it at its time limit. Ask for more with --time.",
    "OUT_OF_MEMORY": "it ran out of memory. Ask for more with --memory.",
    "PREEMPTED": "Slurm preempted it. Start it again with `packjob retry`.",
    "NODE_FAIL": "its node failed. Start it again with `packjob retry`.",
    "BOOT_FAIL": "its node did not start. Start it again with `packjob retry`.",
    "DEADLINE": "it could not end before its deadline. Set a later one.",
}
_FAILURE_REASONS = {
    "TIMEOUT": FailureReason.TIME,
    "OUT_OF_MEMORY": FailureReason.MEMORY,
    **dict.fromkeys(("PREEMPTED", "NODE_FAIL", "BOOT_FAIL"), FailureReason.NODE),
}
_NOTICES = {"TIME LIMIT": "TIMEOUT", "PREEMPTION": "PREEMPTED", "NODE FAILURE": "NODE_FAIL"}


def from_queue(state: str, reason: str) -> JobStatus:
    if state in _HELD or (state == "PENDING" and "held" in reason.lower()):
        return JobStatus(State.HELD, reason)
    if state in _WAITING:
        return JobStatus(State.QUEUED, None if reason in _ORDINARY_WAITS else reason)
    if state in _STOPPED:
        return JobStatus(State.FAILED, _STOPPED[state], _FAILURE_REASONS.get(state))
    if state == "CANCELLED":
        return JobStatus(State.CANCELLED)
    if state in ("COMPLETED", "FAILED"):
        return JobStatus(State.LOST, f"Slurm has it as {state} ({reason})".removesuffix(" (None)"))
    return JobStatus(State.RUNNING)


def failure_reason(detail: str) -> FailureReason | None:
    return next(
        (_FAILURE_REASONS.get(state) for state, text in _STOPPED.items() if text == detail), None
    )


def notice_pattern(job_id: str) -> str:
    """Return a grep pattern for the line that slurmstepd writes when it stops a job."""
    return rf"\*\*\* JOB {job_id} ON .* CANCELLED AT "


def from_notice(line: str) -> JobStatus:
    cause = next((state for text, state in _NOTICES.items() if re.search(text, line)), "CANCELLED")
    return from_queue(cause, "")
