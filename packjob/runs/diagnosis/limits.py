"""Advise on the limit or the fault for which a job was stopped or held."""

import math

from packjob.backends.job_status import BY_POLICY, FailureReason, State
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec.parsing.quantities import size_text, time_text
from packjob.spec.resources import Resources

MAX_MEMORY_MIB = 2 << 20  # hardly any cluster has a node with more than 2 TiB


def finding(
    reason: FailureReason,
    run: Run,
    unit: UnitStatus,
    asked: Resources,
    lines: list[str],
    allocation_mib: float,
) -> Finding:
    """Return the advice for a reason. `allocation_mib` is the size of a failed allocation, or 0."""
    retry = f"packjob retry {unit.run_unit.as_argument}"
    is_by_policy = BY_POLICY in (unit.detail or "")
    was_evicted = unit.job_status.reason in (FailureReason.DISK, FailureReason.NODE)
    shows_detail = (
        unit.state == State.HELD or unit.run_unit.planned.roles or was_evicted or is_by_policy
    )
    evidence = lines or [*filter(None, [unit.detail if shows_detail else None])]
    match reason:
        case FailureReason.MEMORY if allocation_mib > MAX_MEMORY_MIB:
            summary = "It tried to allocate more memory at once than a machine has."
            advice = (
                "Asking for more will not help. Check the array's shape, or work on it in parts, "
                "and run `packjob submit` again."
            )
        case FailureReason.MEMORY:
            needed_gib = math.ceil((asked.memory_mib + allocation_mib) / 1024)
            is_large = allocation_mib > asked.memory_mib
            more = size_text(needed_gib * 1024 if is_large else 2 * asked.memory_mib)
            summary = f"It ran out of memory, having asked for {size_text(unit.memory_mib)}."
            advice = f"Ask for more: `{retry} --memory {more}`."
        case FailureReason.TIME if is_by_policy:
            summary = "It ran for longer than the pool allows."
            advice = (
                f"Resume from its checkpoint: `{retry}`."
                if run.record.plan.checkpoint
                else "Set `checkpoint:` and a `time` within the pool's limit, and submit again."
            )
        case FailureReason.POLICY:
            summary = "The pool's own policy stopped it."
            advice = f"Follow the rule that it names, or ask the pool's admin. Then `{retry}`."
        case FailureReason.TIME:
            more = time_text(2 * asked.time_s) if asked.time_s else "TIME"
            has_saved = unit.exit_record and unit.exit_record.goes_on
            summary = "It was stopped at its time limit" + (
                ", with no new checkpoint." if run.record.plan.checkpoint and not has_saved else "."
            )
            advice = f"Ask for more: `{retry} --time {more}`."
        case FailureReason.DISK:
            more = size_text(2 * asked.disk_mib) if asked.disk_mib else "SIZE"
            summary = "It ran out of disk space."
            advice = (
                f"Free some space in the site's store or the job's mounts, then `{retry}`."
                if run.backend.capabilities.shares_folder and not was_evicted
                else f"Ask for more: `{retry} --disk {more}`."
            )
        case FailureReason.IMAGE:
            summary = "The node could not pull or start the image."
            advice = f"Check that the nodes may reach the registry, then push it again: `{retry}`."
        case FailureReason.INPUT:
            summary = "An input did not reach the node."
            advice = f"Correct `inputs:` and submit again; or, if its server was down, `{retry}`."
        case FailureReason.NODE:
            summary = "Its node failed, or was taken for another job."
            advice = f"Start it again: `{retry}`. With `retries:` set, this is automatic."
    return Finding(reason, summary, advice, evidence)
