"""One unit of a run, and how it stands."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from packjob.agent.records import Exit, Progress
from packjob.backends.job_status import JobStatus, State
from packjob.errors import InputError, suggestion
from packjob.runs.layout import RunLayout
from packjob.runs.record import Attempt, RunRecord, UnitRecord
from packjob.spec.units import Unit

MOST_SUGGESTED = 10

_PUBLIC = (
    *("name", "state", "exit_code", "attempts", "job_id", "host"),
    *("seconds", "memory_mib", "peak_memory_mib", "detail"),
)


@dataclass(slots=True)
class RunUnit:
    """At its latest attempt."""

    run: Path
    name: str
    record: UnitRecord
    attempt: Attempt
    planned: Unit
    layout: RunLayout

    @classmethod
    def every(cls, run: Path, receipt: RunRecord) -> list[Self]:
        members = []
        for own, planned in zip(receipt.units, receipt.plan.units, strict=True):
            last = own.attempts[-1]
            layout = RunLayout.of_unit(own.name, len(receipt.units) > 1)
            members.append(cls(run, own.name, own, last, last.unit or planned, layout))
        return members

    @property
    def prefix(self) -> str:
        return self.layout.prefix

    @property
    def path(self) -> Path:
        return self.run / self.prefix

    @property
    def as_argument(self) -> str:
        """What names it after a command."""
        return f"{self.run.name} --unit {shlex.quote(self.name)}" if self.prefix else self.run.name


@dataclass(slots=True)
class UnitStatus:
    name: str
    state: State
    exit_code: int | None
    attempts: int
    job_id: str | None
    host: str | None
    seconds: float | None
    memory_mib: int
    peak_memory_mib: int | None
    detail: str | None
    # What it was made from.
    run_unit: RunUnit
    job_status: JobStatus
    exit_record: Exit | None

    @classmethod
    def of(
        cls,
        member: RunUnit,
        job_id: str | None,
        seen: JobStatus,
        record: Exit | None,
        progress: Progress | None,
    ) -> Self:
        state, detail = seen.state, seen.detail
        if record and state == State.LOST:
            state, detail = State.DONE if record.succeeded else State.FAILED, record.problem
        elif state == State.LOST:
            detail = "it ended without an exit record" + (f": {detail}" if detail else "")
        told = record or progress
        started = told.started if told else seen.started
        ended = record.ended if record else time.time() if state == State.RUNNING else None
        starts = member.attempt.number + max(seen.starts - 1, 0)
        asked_mib = member.planned.resources.memory_mib
        return cls(
            name=member.name,
            state=state,
            exit_code=record.exit_code if record else None,
            attempts=max(starts, told.attempt if told else 0),
            job_id=seen.job_id or job_id,
            host=seen.host or (told.host if told else None),
            seconds=round(max(ended - started, 0), 3) if started and ended else None,
            memory_mib=(told and told.memory_mib) or seen.memory_mib or asked_mib,
            peak_memory_mib=max(seen.peak_memory_mib or 0, (told and told.peak_memory_mib) or 0)
            or None,
            detail=detail,
            run_unit=member,
            job_status=seen,
            exit_record=record,
        )

    @property
    def has_surely_ended(self) -> bool:
        """A job that its scheduler has only failed to list may be running."""
        return self.state.is_final and bool(self.exit_record or not self.job_status.is_unlisted)

    def document(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in _PUBLIC}


def chosen(members: list[RunUnit], wanted: Sequence[str]) -> list[RunUnit]:
    """By a name, by some of its K=V parts, or by a pattern. With none, all."""
    names = {member.name for member in members}
    picked = names & {*wanted}
    for text in {*wanted} - names:
        parts = set(text.split(","))
        found = {name for name in names if parts <= {*name.split(",")} or fnmatchcase(name, text)}
        if not found:
            near = sorted(names, key=lambda name: -len(parts & {*name.split(",")}))[:MOST_SUGGESTED]
            raise InputError(f'--unit: the run has no unit "{text}". {suggestion(text, near)}')
        picked |= found
    return [member for member in members if member.name in picked] if wanted else members
