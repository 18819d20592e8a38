"""Compare what finished jobs have used with what they asked for, and advise the next request."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from packjob import progress
from packjob.agent.records import Usage
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.runs.unit import UnitStatus
from packjob.spec.parsing.quantities import size_text, time_text
from packjob.spec.resources import Resources

# Samples can miss a spike, and the next node may be slower.
MEMORY_MARGIN, GPU_MEMORY_MARGIN, CPU_MARGIN, TIME_MARGIN = 1.25, 1.1, 1.25, 1.5
LEAST_MEMORY_MIB, LEAST_TIME_S = 512, 600
# A request is left as it is while the job uses less than FULL of it, and needs over AMPLE of it.
FULL, AMPLE = 0.9, 0.5
LOW_GPU_PERCENT = 30


@dataclass(frozen=True)
class _Line:
    """One resource: what was used of it, and the flag's value that would suit it better."""

    text: str
    flag: str = ""
    value: str | None = None


def finding(units: Sequence[UnitStatus], resumes: bool) -> Finding:
    """Advise on done units with equal requests, by the most that any of them has used.

    A job that `resumes` from checkpoints may have had several attempts, so its time says little.
    """
    first, used = units[0], Usage.merged([unit.usage for unit in units])
    planned = first.run_unit.planned
    asked = planned.requesters[0].resources
    time = _time(max(unit.seconds or 0 for unit in units), asked)
    is_partial = resumes and any(unit.attempts > 1 for unit in units)
    lines = [
        *_memory(max(unit.peak_memory_mib or 0 for unit in units), asked),
        _Line(f"{time.text}, in its last attempt") if is_partial else time,
        *_cpus(used, asked, planned.has_all_cpus),
        *_gpus(used, asked),
    ]
    # A flag would change every role.
    request = {} if planned.roles else {line.flag: line.value for line in lines if line.value}
    flags = " ".join(f"--{flag.replace('_', '-')} {value}" for flag, value in request.items())
    remarks = [*_gpu_advice(used, asked), *([f"Next time, ask for `{flags}`."] if flags else [])]
    summary = _idleness(used, asked.gpus) or "Nothing is wrong."
    evidence = [line.text for line in lines]
    return Finding("done", summary, " ".join(remarks) or None, evidence, request)


def with_idleness(found: Finding, unit: UnitStatus) -> Finding:
    """Add to the finding on a job that was stopped, since idle GPUs may be why it took so long."""
    verdict = _idleness(unit.usage, unit.gpus)
    return replace(found, summary=f"{found.summary} {verdict}") if verdict else found


def _idleness(used: Usage, gpus: int) -> str | None:
    if used.gpu_percent is None:
        return None
    if _are_all_idle(used):
        return f"Its GPU{'s' * (gpus > 1)} sat idle."
    if used.idle_gpus:
        return f"{used.idle_gpus} of its {gpus} GPUs sat idle."
    if used.gpu_percent < LOW_GPU_PERCENT:
        return f"Its GPU{'s' * (gpus > 1)} sat idle for {100 - used.gpu_percent}% of the time."
    return None


def _are_all_idle(used: Usage) -> bool:
    return used.gpu_percent == 0


def _gpu_advice(used: Usage, asked: Resources) -> Iterator[str]:
    if used.gpu_percent is None or not _idleness(used, asked.gpus):
        return
    if _are_all_idle(used):
        yield "Check that the code puts its model on the GPU. If it needs none, pass `--gpus 0`."
    elif used.idle_gpus:
        yield "To use them all, start a process for each, as torchrun does."
    elif _waits_for_cpus(used, asked):
        yield "Its CPUs were busy all the time, so load the data with more workers."
    else:
        yield "It may wait for its data, or need a larger batch."


def _waits_for_cpus(used: Usage, asked: Resources) -> bool:
    is_low = 0 < (used.gpu_percent or 0) < LOW_GPU_PERCENT and not used.idle_gpus
    return is_low and (used.busy_cpus or 0) >= FULL * asked.cpus


def _is_worth_changing(used: float, needed: float, asked: float | None) -> bool:
    return not asked or needed <= AMPLE * asked or (used >= FULL * asked and needed > asked)


def _rounded_up(value: float, step: int) -> int:
    return math.ceil(value / step) * step


def _memory(peak_mib: int, asked: Resources) -> Iterator[_Line]:
    if peak_mib:
        needed = max(peak_mib * MEMORY_MARGIN, LEAST_MEMORY_MIB)
        needed = _rounded_up(needed, 1024 if needed > 2048 else 256)
        is_off = _is_worth_changing(peak_mib, needed, asked.memory_mib)
        text = f"memory: {_size(peak_mib)} of {_size(asked.memory_mib)} at its peak"
        yield _Line(text, "memory", size_text(needed) if is_off else None)


def _time(seconds: float, asked: Resources) -> _Line:
    needed = max(seconds * TIME_MARGIN, LEAST_TIME_S)
    needed = _rounded_up(needed, 3600 if needed > 2 * 3600 else 600)
    limit = f" of {timedelta(seconds=asked.time_s)}" if asked.time_s else ""
    value = time_text(needed) if _is_worth_changing(seconds, needed, asked.time_s) else None
    return _Line(f"time: {timedelta(seconds=round(seconds))}{limit}", "time", value)


def _cpus(used: Usage, asked: Resources, has_all: bool) -> Iterator[_Line]:
    if used.busy_cpus is None:
        return
    if has_all:
        yield _Line(f"CPUs: {used.busy_cpus:.1f} busy on average")
        return
    needed = max(round(used.busy_cpus * CPU_MARGIN), math.ceil(used.busy_cpus * FULL), 1)
    value = str(needed) if needed <= AMPLE * asked.cpus else None
    text = f"CPUs: {used.busy_cpus:.1f} of {asked.cpus} busy on average"
    yield _Line(text, "cpus", str(2 * asked.cpus) if _waits_for_cpus(used, asked) else value)


def _gpus(used: Usage, asked: Resources) -> Iterator[_Line]:
    if not asked.gpus:
        return
    if used.gpu_percent is None:
        yield _Line("GPU use: not measured")
    else:
        busy = asked.gpus - (used.idle_gpus or 0)
        value = str(busy) if 0 < busy < asked.gpus and not _are_all_idle(used) else None
        yield _Line(f"GPU use: {used.gpu_percent}% on average", "gpus", value)
    if (peak := used.peak_gpu_memory_mib) is not None and (total := used.gpu_memory_mib):
        # A larger value than the GPU had would rule out the model on which the job has just run.
        needed = min(_rounded_up(peak * GPU_MEMORY_MARGIN, 1024), total // 1024 * 1024)
        is_off = _is_worth_changing(peak, needed, asked.gpu_memory_mib)
        value = size_text(needed) if needed and is_off and not _are_all_idle(used) else None
        yield _Line(f"GPU memory: {_size(peak)} of {_size(total)} at its peak", "gpu_memory", value)


def _size(mib: int) -> str:
    return progress.size(mib << 20)
