"""The submit file's lines that have HTCondor start a job again."""

from packjob.agent import protocol
from packjob.backends.job_template import JobTemplate

OUT_OF_RESOURCES, OF_DISK = 34, 104

_MEMORY_HOLDS = "(NumHoldsByReason.JobOutOfResources ?: 0)"


def variables(job: JobTemplate) -> list[str]:
    """Words for `environment`, which HTCondor fills in at each start."""
    filled = {protocol.RESTARTS_VARIABLE: "MY.NumJobStarts?:0"}
    if job.plan.retries:
        filled[protocol.MEMORY_VARIABLE] = "MY.RequestMemory"
    return [f"{name}=$$([{expression}])" for name, expression in filled.items()]


def memory(job: JobTemplate) -> str:
    asked = job.unit.resources.memory_mib
    return f"{asked} * pow(2, {_MEMORY_HOLDS})" if job.plan.retries else f"{asked}MB"


def lines(job: JobTemplate) -> dict[str, object]:
    plan, found = job.plan, dict[str, object]()
    if plan.restarts:
        codes = (protocol.AGAIN, protocol.AGAIN_WITH_MORE_MEMORY)
        found["on_exit_remove"] = " && ".join(f"ExitCode =!= {code}" for code in codes)
    if plan.retries:
        found["periodic_release"] = (
            f"HoldReasonCode == {OUT_OF_RESOURCES} && HoldReasonSubCode =!= {OF_DISK} "
            f"&& {_MEMORY_HOLDS} <= {plan.retries}"
        )
    return found
