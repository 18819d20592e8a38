"""One unit of a run, and its status."""

import shlex
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from packjob.agent.protocol import task_folder
from packjob.agent.records import Exit, Progress, Usage
from packjob.backends.job_status import JobStatus, State
from packjob.errors import InputError, suggestion
from packjob.runs.layout import RunLayout
from packjob.runs.record import Attempt, RunRecord, UnitRecord
from packjob.spec.units import Unit

MAX_SUGGESTED = 10

_NO_ATTEMPT = Attempt(number=0, batch=-1, position=0, disk_mib=0)  # of a reused unit
_NO_USAGE = Usage()


@dataclass(slots=True)
class RunUnit:
    """A unit at its latest attempt."""

    run: Path
    name: str
    record: UnitRecord
    attempt: Attempt
    planned: Unit
    layout: RunLayout

    @classmethod
    def all_of(cls, run: Path, record: RunRecord) -> list[Self]:
        units = []
        for own, planned in zip(record.units, record.plan.units, strict=True):
            last = own.attempts[-1] if own.attempts else _NO_ATTEMPT
            layout = RunLayout.of_unit(own.name, record.is_sweep)
            units.append(cls(run, own.name, own, last, last.unit or planned, layout))
        return units

    @property
    def prefix(self) -> str:
        return self.layout.prefix

    @property
    def path(self) -> Path:
        return self.run / self.prefix

    @property
    def as_argument(self) -> str:
        """The words that select this unit in a command such as `packjob retry`."""
        return f"{self.run.name} --unit {shlex.quote(self.name)}" if self.prefix else self.run.name

    def rank_of(self, task: str) -> int:
        """Return the rank of the task or replica that `--task` names."""
        planned = self.planned
        ranks = [task_folder("task", n) for n in range(planned.tasks) if planned.tasks > 1]
        if task not in (known := planned.replicas or ranks):
            remedy = suggestion(task, known) if known else "It has one task: leave --task out."
            raise InputError(f'--task: {self.name} has no task "{task}". {remedy}')
        return known.index(task)


class Phase(StrEnum):
    """What a unit that is queued or running is waiting for or doing."""

    SENDING = "sending"
    QUEUED = "queued"
    UNPACKING = "unpacking"
    RUNNING = "running"


_PHASES = {State.QUEUED: Phase.QUEUED, State.RUNNING: Phase.RUNNING}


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
    # The fields above are derived from these.
    run_unit: RunUnit
    job_status: JobStatus
    exit_record: Exit | None
    phase: Phase | None = None
    percent: int | None = None  # of sending or unpacking
    # In a pipeline, the unit that this one waits for, or because of which it was not started.
    blocker: "UnitStatus | None" = None
    progress: Progress | None = None

    @classmethod
    def of_reused(cls, unit: RunUnit) -> Self:
        return replace(cls.of(unit, None, JobStatus(State.DONE), None, None), exit_code=0)

    @classmethod
    def of(
        cls,
        unit: RunUnit,
        job_id: str | None,
        job: JobStatus,
        record: Exit | None,
        progress: Progress | None,
        is_removed: bool = False,  # from the site, which is all that the job's detail then says
    ) -> Self:
        state, detail = job.state, job.detail
        if record and state == State.LOST:
            state, detail = State.DONE if record.succeeded else State.FAILED, record.problem
        elif state == State.LOST and not is_removed:
            detail = "it ended without an exit record" + (f": {detail}" if detail else "")
        latest = record or progress
        started = latest.started if latest else job.started
        ended = record.ended if record else time.time() if state == State.RUNNING else None
        starts = unit.attempt.number + max(job.starts - 1, 0)
        asked_mib = unit.planned.resources.memory_mib
        return cls(
            name=unit.name,
            state=state,
            exit_code=record.exit_code if record else None,
            attempts=max(starts, latest.attempt if latest else 0),
            job_id=job.job_id or job_id,
            host=job.host or (latest.host if latest else None),
            seconds=round(max(ended - started, 0), 3) if started and ended else None,
            memory_mib=(latest and latest.memory_mib) or job.memory_mib or asked_mib,
            peak_memory_mib=max(job.peak_memory_mib or 0, (latest and latest.peak_memory_mib) or 0)
            or None,
            detail=detail,
            run_unit=unit,
            job_status=job,
            exit_record=record,
            phase=_PHASES.get(state),
            progress=progress,
        )

    @property
    def usage(self) -> Usage:
        latest = self.exit_record or self.progress
        return Usage.of(latest) if latest else _NO_USAGE

    @property
    def gpus(self) -> int:
        """How many GPUs it has asked for on each node. With roles, they are the main role's."""
        return self.run_unit.planned.requesters[0].resources.gpus

    @property
    def identity(self) -> dict[str, object]:
        """The keys by which JSON names a unit."""
        planned, origin = self.run_unit.planned, self.run_unit.record.reused
        name = planned.short_name
        return {"name": name, "step": planned.step, "reused_from": origin and origin.run}

    def as_json(self) -> dict[str, object]:
        return {
            **self.identity,
            "state": str(self.state),
            "phase": self.phase and str(self.phase),
            "percent": self.percent,
            "exit_code": self.exit_code,
            "attempts": self.attempts,
            "job_id": self.job_id,
            "host": self.host,
            "seconds": self.seconds,
            "memory_mib": self.memory_mib,
            "peak_memory_mib": self.peak_memory_mib,
            **vars(self.usage),
            "detail": self.detail,
        }

    @property
    def needs_the_user(self) -> bool:
        """Whether it has ended, or will not go on until someone acts."""
        return self.state.is_final or State.HELD in (
            self.state,
            self.blocker and self.blocker.state,
        )

    @property
    def has_surely_ended(self) -> bool:
        """A job that its scheduler has only failed to list may be running."""
        return self.state.is_final and bool(self.exit_record or not self.job_status.is_unlisted)


def select_units(units: list[RunUnit], wanted: Sequence[str]) -> list[RunUnit]:
    """Select by name, by some of a name's K=V parts, or by a pattern. Nothing selects all."""
    names = {unit.name for unit in units}
    short = {unit.name: unit.planned.short_name for unit in units} if wanted else {}
    picked = names & {*wanted}
    for text in {*wanted} - names:
        found = {name for name in names if selects(text, name) or fnmatchcase(short[name], text)}
        if not found:
            parts = set(text.split(","))
            near = sorted(names, key=lambda name: -len(parts & {*name.split(",")}))[:MAX_SUGGESTED]
            raise InputError(f'--unit: the run has no unit "{text}". {suggestion(text, near)}')
        picked |= found
    return [unit for unit in units if unit.name in picked] if wanted else units


def selects(text: str, name: str) -> bool:
    return {*text.split(",")} <= {*name.split(",")} or fnmatchcase(name, text)


def within_steps(record: RunRecord, steps: Sequence[str], units: Sequence[str]) -> list[str]:
    """Return what selects the `units` of some steps, or all of their units if none is named."""
    known = [plan.step.name for plan in record.plan.steps if plan.step]
    for name in (name for name in steps if name not in known):
        remedy = suggestion(name, known) if known else "It has no steps: leave the flag out."
        raise InputError(f'--step: run {record.run} has no step "{name}". {remedy}')
    if not steps:
        return list(units)
    own = [unit for unit in RunUnit.all_of(Path(), record) if unit.planned.step in steps]
    return [unit.name for unit in select_units(own, units)]


def tally(units: Sequence[UnitStatus]) -> str:
    """Count units by their state, as in "2 done, 1 failed"."""
    counts = sorted(Counter(unit.state for unit in units).items())
    return ", ".join(f"{count} {state}" if len(units) > 1 else state for state, count in counts)
