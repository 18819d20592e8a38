"""Read and write the records in which the agent reports on a job."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from enum import Enum
from pathlib import Path
from typing import Any, ClassVar, Sequence


class Cause(str, Enum):
    """Why a job was stopped, if it did not end by itself."""

    MEMORY = "memory"
    SIGNAL = "signal"  # it was cancelled, evicted, preempted or interrupted
    TIME = "time"


@dataclass(frozen=True)
class Usage:
    """What a job has used besides memory. A figure is None if it was not measured."""

    busy_cpus: float | None = None  # CPU time over wall time, of the busiest task
    gpu_percent: int | None = None  # the time in which a kernel ran, as the mean of all GPUs
    idle_gpus: int | None = None  # of one task
    peak_gpu_memory_mib: int | None = None  # of the fullest GPU
    gpu_memory_mib: int | None = None  # all that the fullest GPU has

    @classmethod
    def merged(cls, parts: Sequence[Usage]) -> Usage:
        """Return the usage of several tasks or repeats. A GPU is idle only if it is so in all."""
        cpus = [each.busy_cpus for each in parts if each.busy_cpus is not None]
        percents = [each.gpu_percent for each in parts if each.gpu_percent is not None]
        idle = [each.idle_gpus for each in parts if each.idle_gpus is not None]
        fullest = max(parts, key=lambda each: each.peak_gpu_memory_mib or 0)
        return cls(
            max(cpus, default=None),
            round(sum(percents) / len(percents)) if percents else None,
            min(idle, default=None),
            fullest.peak_gpu_memory_mib,
            fullest.gpu_memory_mib,
        )

    @classmethod
    def of(cls, record: Exit | Progress) -> Usage:
        return cls(**{each.name: getattr(record, each.name) for each in fields(cls)})


@dataclass(frozen=True)
class Progress:
    """The state of a running job, as its first task reports it."""

    # Its name in the unit's folder, if the job has to upload it.
    UPLOADED: ClassVar[str] = ".progress"

    attempt: int
    host: str
    started: float
    memory_mib: int
    peak_memory_mib: int | None = None
    # These are the fields of Usage.
    busy_cpus: float | None = None
    gpu_percent: int | None = None
    idle_gpus: int | None = None
    peak_gpu_memory_mib: int | None = None
    gpu_memory_mib: int | None = None

    @classmethod
    def parse(cls, text: bytes) -> Progress | None:
        try:
            return cls(**_known(cls, json.loads(text)))
        except (ValueError, TypeError):
            return None

    def save(self, path: Path) -> None:
        with suppress(OSError):  # the job does not depend on it
            _save(path, vars(self))


@dataclass(frozen=True)
class Exit:
    """The exit record, which is the only evidence on which a task counts as done."""

    VERSION: ClassVar[int] = 1

    unit: str
    attempt: int
    exit_code: int  # 128 + N after signal N
    problem: str | None  # a failure that the exit code alone does not show
    host: str
    started: float
    ended: float
    repeat: int = 0
    task: int = 0
    cause: Cause | None = None
    memory_mib: int | None = None  # as requested
    peak_memory_mib: int | None = None  # on the node that used the most
    failures: int = 0  # counted over this attempt and the scheduler's earlier ones
    goes_on: bool = False  # whether it asked the scheduler for another attempt
    outputs: str | None = None  # a hash of their names, sizes and dates, if they stay in place
    # These are the fields of Usage.
    busy_cpus: float | None = None
    gpu_percent: int | None = None
    idle_gpus: int | None = None
    peak_gpu_memory_mib: int | None = None
    gpu_memory_mib: int | None = None

    @property
    def succeeded(self) -> bool:
        """Return whether the job finished. One that was stopped has not, whatever its exit code."""
        return self.exit_code == 0 and self.problem is None and self.cause is None

    @classmethod
    def parse(cls, text: bytes) -> Exit | None:
        """Return the record, or None if the text is not a complete one."""
        try:
            data = json.loads(text.decode(errors="replace"))
            data["cause"] = data.get("cause") and Cause(data["cause"])
            return cls(**_known(cls, data))
        except (ValueError, AttributeError, TypeError):
            return None

    @classmethod
    def load(cls, path: Path) -> Exit | None:
        return cls.parse(path.read_bytes()) if path.exists() else None

    def save(self, path: Path) -> None:
        _save(path, {"version": self.VERSION, **vars(self)})


def summary(records: list[Exit], is_group: bool) -> Exit:
    """Merge the records of all tasks. The first failure counts, since it stopped the others."""
    records = sorted(records, key=lambda record: record.ended)
    failed = [record for record in records if record.exit_code or record.problem]
    chosen = (failed or [each for each in records if each.cause] or records[-1:])[0]
    if failed and is_group:
        cause = chosen.problem or f"exit code {chosen.exit_code}"
        chosen = replace(chosen, problem=f"task {chosen.task} on {chosen.host}: {cause}")
    peaks: Counter[str] = Counter()
    for each in records:
        peaks[each.host] += each.peak_memory_mib or 0
    return replace(
        chosen,
        started=min(each.started for each in records),
        ended=records[-1].ended,
        peak_memory_mib=max(peaks.values()) or None,
        **vars(Usage.merged(list(map(Usage.of, records)))),
    )


def with_earlier_repeats(last: Exit, earlier: Exit | None) -> Exit:
    """Return the last repeat's record with the figures of all. `earlier` has all the others'."""
    if earlier is None:
        return last
    peak = max(each.peak_memory_mib or 0 for each in (earlier, last)) or None
    weight = min(last.repeat, 100)  # a mean in whole percent does not move after that
    usage = Usage.merged([*[Usage.of(earlier)] * weight, Usage.of(last)])
    return replace(last, peak_memory_mib=peak, **vars(usage))


def _known(kind: type[Exit | Progress], data: dict[str, Any]) -> dict[str, Any]:
    """Leave out the keys that a later version has added."""
    return {each.name: data[each.name] for each in fields(kind) if each.name in data}


def _save(path: Path, data: dict[str, object]) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_text(json.dumps(data, indent=2) + "\n")
    draft.replace(path)
