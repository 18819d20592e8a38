"""Read and write the records in which the agent reports on a job."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from enum import Enum
from pathlib import Path
from typing import ClassVar


class Cause(str, Enum):
    """Why a job was stopped, if it did not end by itself."""

    MEMORY = "memory"
    SIGNAL = "signal"  # it was cancelled, evicted, preempted or interrupted
    TIME = "time"


@dataclass(frozen=True)
class Progress:
    """The state of a running job, as its first task reports it."""

    attempt: int
    host: str
    started: float
    memory_mib: int
    peak_memory_mib: int | None = None

    @classmethod
    def parse(cls, text: bytes) -> Progress | None:
        try:
            return cls(**json.loads(text))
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
            return cls(**{each.name: data[each.name] for each in fields(cls) if each.name in data})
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
    )


def _save(path: Path, data: dict[str, object]) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_text(json.dumps(data, indent=2) + "\n")
    draft.replace(path)
