"""Write the submit file's lines that make HTCondor restart a job."""

from packjob.agent import protocol
from packjob.backends.job_template import JobTemplate

OUT_OF_RESOURCES, DISK_SUBCODE = 34, 104  # a hold's code, and its subcode for disk space

# The codes of a hold by a machine's policy or the schedd's, and the stock subcode for memory.
POLICY_HOLDS, MEMORY_SUBCODE = (21, 26), 102

_HOLD_NAMES = ("JobOutOfResources", "StartdHeldJob", "SystemPolicy")  # of those three codes
_MEMORY_HOLDS = f"({' + '.join(f'(NumHoldsByReason.{name} ?: 0)' for name in _HOLD_NAMES)})"
_IS_FOR_MEMORY = (
    f"((HoldReasonCode == {OUT_OF_RESOURCES} && HoldReasonSubCode =!= {DISK_SUBCODE}) || "
    f"(member(HoldReasonCode, {{{POLICY_HOLDS[0]}, {POLICY_HOLDS[1]}}}) && "
    f"HoldReasonSubCode =?= {MEMORY_SUBCODE}))"
)


def variables(job: JobTemplate, max_starts: int | None) -> list[str]:
    """Return entries for `environment` that HTCondor evaluates at each start."""
    expressions = {protocol.RESTARTS_VARIABLE: "MY.NumJobStarts?:0"}
    if job.plan.retries:
        expressions[protocol.MEMORY_VARIABLE] = "MY.RequestMemory"
    if job.plan.restarts and max_starts:
        expressions[protocol.MAX_STARTS_VARIABLE] = str(max_starts)
    return [f"{name}=$$([{expression}])" for name, expression in expressions.items()]


def memory(job: JobTemplate) -> str:
    """Return request_memory. With retries, it doubles after each hold for memory."""
    requested = job.unit.resources.memory_mib
    return f"{requested} * pow(2, {_MEMORY_HOLDS})" if job.plan.retries else f"{requested}MB"


def lines(job: JobTemplate, may_start_again: bool) -> dict[str, object]:
    plan, found = job.plan, dict[str, object]()
    if plan.restarts or may_start_again:
        codes = (protocol.AGAIN, protocol.AGAIN_WITH_MORE_MEMORY)
        found["on_exit_remove"] = " && ".join(f"ExitCode =!= {code}" for code in codes)
    if plan.retries:
        found["periodic_release"] = f"{_IS_FOR_MEMORY} && {_MEMORY_HOLDS} <= {plan.retries}"
    return found
