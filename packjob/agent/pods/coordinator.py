"""Start a step's Jobs when the units that they wait for are done, and delete them if one fails.

Kubernetes cannot make one Job wait for another. So those Jobs have a parallelism of 0, and take up
no quota, until this pod raises it. It keeps no state, and may be started again.
"""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..protocol import EXIT_RECORD, warn
from ..records import Exit
from .jobs_api import Job, JobsApi, ended_indexes

FILE = "coordinator.json"  # among the batch's submitted files
MAX_PAUSE_S = 30
# How long an exit record may take to show on this node, once its pod has ended.
RECORD_DELAY_S = 5


@dataclass(frozen=True)
class Awaited:
    """A unit of an earlier step."""

    folder: str
    job: str  # the Job of its first pod
    index: int


@dataclass(frozen=True)
class Gate:
    """Jobs that start together."""

    jobs: dict[str, int]  # the parallelism that each gets, by name
    after: list[Awaited]


@dataclass(frozen=True)
class Gates:
    selector: str  # of the run's Jobs
    after: list[Awaited]  # what every gate waits for, besides its own
    gates: list[Gate]
    at_once: int  # how many gates' Jobs may run at a time

    @classmethod
    def load(cls, path: Path) -> Gates:
        data = json.loads(path.read_bytes())
        for each in (data, *data["gates"]):
            each["after"] = [Awaited(**unit) for unit in each["after"]]
        return cls(**{**data, "gates": [Gate(**gate) for gate in data["gates"]]})


def main(submitted: Path) -> int:
    coordinator, started = _Coordinator(Gates.load(submitted / FILE), JobsApi()), time.monotonic()
    while True:
        try:
            if not coordinator.advance():
                return 0
        except OSError as error:
            warn(f"the Jobs cannot be listed or changed: {error}")
        time.sleep(min(1 + (time.monotonic() - started) / 50, MAX_PAUSE_S))


class _Coordinator:
    def __init__(self, gates: Gates, api: JobsApi) -> None:
        self._gates, self._api = gates, api
        self._has_succeeded: dict[Awaited, bool] = {}
        self._ended_since: dict[Awaited, float] = {}
        self._ended: dict[str, set[int]] = {}  # the indexes, by the names of the Jobs that exist

    def advance(self) -> bool:
        """Open or remove the gates whose outcome is known, and return whether any is left."""
        jobs = self._api.by_name(self._gates.selector)
        self._ended = {name: ended_indexes(job) for name, job in jobs.items()}
        listed = [gate for gate in self._gates.gates if gate.jobs.keys() & jobs.keys()]
        closed = [gate for gate in listed if _closed_jobs(gate, jobs)]
        room = self._gates.at_once - sum(self._is_running(gate, jobs) for gate in listed)
        common, is_waiting = set(map(self._outcome, self._gates.after)), False
        for gate in closed:
            outcomes = common | set(map(self._outcome, gate.after))
            if False in outcomes:
                for name in _closed_jobs(gate, jobs):
                    self._api.delete(name)
            elif None in outcomes or room <= 0:
                is_waiting = True
            else:
                room -= 1
                for name in _closed_jobs(gate, jobs):
                    self._api.set_parallelism(name, gate.jobs[name])
        return is_waiting

    def _is_running(self, gate: Gate, jobs: dict[str, Job]) -> bool:
        first = next(name for name in gate.jobs if name in jobs)
        is_over = len(self._ended[first]) == jobs[first]["spec"]["completions"]
        return not (is_over or _closed_jobs(gate, jobs))

    def _outcome(self, unit: Awaited) -> bool | None:
        """Return whether a unit has succeeded, or None if it has not ended."""
        has_ended = unit.job not in self._ended or unit.index in self._ended[unit.job]
        if has_ended and unit not in self._has_succeeded:
            since = self._ended_since.setdefault(unit, time.monotonic())
            with suppress(OSError):
                os.listdir(unit.folder)  # noqa: PTH208 (it makes NFS look for new files)
            record = Exit.load(Path(unit.folder, EXIT_RECORD))
            if record or time.monotonic() > since + RECORD_DELAY_S:
                self._has_succeeded[unit] = bool(record and record.succeeded)
        return self._has_succeeded.get(unit)


def _closed_jobs(gate: Gate, jobs: dict[str, Job]) -> list[str]:
    return [name for name in gate.jobs if name in jobs and not jobs[name]["spec"]["parallelism"]]
