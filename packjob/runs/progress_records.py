"""Read how far the units have got that have not ended. A damaged record is read as None."""

import re
from collections.abc import Sequence
from pathlib import Path

from packjob import records
from packjob.agent.records import Progress
from packjob.backends.job_status import JobStatus, State
from packjob.runs.exit_records import read_each
from packjob.runs.layout import RunLayout
from packjob.runs.unit import Phase, RunUnit, UnitStatus
from packjob.transport.base import Transport
from packjob.transport.local import LocalTransport

ByUnit = dict[str, Progress | None]


def in_place(transport: Transport, folder: str, units: Sequence[RunUnit]) -> ByUnit:
    """Return the records of jobs that work in the run's folder."""
    return _parsed(read_each(transport, folder, units, RunLayout().progress))


def uploaded(
    transport: Transport, folder: str, units: Sequence[RunUnit], jobs: Sequence[JobStatus]
) -> ByUnit:
    """Only a job with GPUs uploads its record, and an earlier attempt's may still be there."""
    started = [
        (unit, job)
        for unit, job in zip(units, jobs, strict=True)
        if job.state == State.RUNNING and any(it.resources.gpus for it in unit.planned.requesters)
    ]
    found = _parsed(read_each(transport, folder, [unit for unit, _ in started], Progress.UPLOADED))
    return {
        unit.name: own
        for unit, job in started
        if (own := found.get(unit.name)) and own.attempt >= unit.attempt.number + job.starts - 1
    }


def note_sending(run: Path, units: Sequence[UnitStatus]) -> None:
    text = LocalTransport().read(str(run), RunLayout.SENDING)
    for unit in units:
        unit.phase, unit.percent = Phase.SENDING, int(text) if text.isdigit() else None


def note_unpacking(transport: Transport, folder: str, units: Sequence[UnitStatus]) -> None:
    running = {unit.name: unit for unit in units if unit.state == State.RUNNING}
    wanted = [unit.run_unit for unit in running.values()]
    for run_unit, text in read_each(transport, folder, wanted, RunLayout.UNPACKING):
        unit, line = running[run_unit.name], re.fullmatch(rb"(\d{1,9}) (\d{1,3})\n", text)
        if line and int(line[1]) >= unit.attempts:  # an earlier one may have been killed meanwhile
            unit.phase, unit.percent = Phase.UNPACKING, int(line[2])


def _parsed(texts: list[tuple[RunUnit, bytes]]) -> ByUnit:
    return {unit.name: records.validated(Progress.parse(text)) for unit, text in texts}
