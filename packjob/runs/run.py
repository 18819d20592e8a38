"""A submitted run. Its state is read from its files and its scheduler, and kept nowhere else."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packjob.node.protocol import EXIT_RECORD, Exit
from packjob.runs import folder
from packjob.runs.receipt import Login
from packjob.schedulers import scheduler
from packjob.schedulers.hosts.here import Here
from packjob.schedulers.hosts.host import MOST_READ, Host
from packjob.schedulers.hosts.remote import Remote
from packjob.schedulers.hosts.ssh import Connection
from packjob.schedulers.scheduler import SUBMITTED, State

# Marks a run whose folder holds all that the site's does.
FETCHED = ".fetched"
LONGEST_PAUSE_S = 10


@dataclass(frozen=True)
class UnitStatus:
    name: str
    state: State
    exit_code: int | None
    attempts: int
    job_id: str | None
    host: str | None
    seconds: float | None
    detail: str | None


def host_of(login: Login | None, store: str | None = None) -> Host:
    """`store` is for a cluster whose login node this machine is."""
    if login is None:
        return Here(store, SUBMITTED)
    return Remote(Connection(login.ssh, login.options), login.store, SUBMITTED)


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.receipt = folder.read_receipt(path)
        self._unit = self.receipt.units[0]
        self._attempt = self._unit.attempts[-1]
        self._logged: dict[str, int] = {}
        self._look_at(None if (path / FETCHED).exists() else self._attempt.folder)

    @property
    def is_home(self) -> bool:
        return self._folder == str(self.path)

    def status(self) -> UnitStatus:
        sighting = self._scheduler.observe(self._folder)
        record = self._exit_record() if sighting.state.is_final else None
        state, detail = sighting.state, sighting.detail
        if record and state == State.LOST:
            state, detail = State.DONE if record.succeeded else State.FAILED, record.problem
        elif state == State.LOST:
            detail = "it ended without an exit record" + (f": {detail}" if detail else "")
        return UnitStatus(
            name=self._unit.name,
            state=state,
            exit_code=record.exit_code if record else None,
            attempts=len(self._unit.attempts),
            job_id=self._attempt.job_id,
            host=record.host if record else None,
            seconds=round(record.ended - record.started, 3) if record else None,
            detail=detail,
        )

    def new_output(self, log: str) -> Iterator[bytes]:
        """What a log has gained since the last call."""
        while data := self._host.read(self._folder, log, self._logged.get(log, 0)):
            self._logged[log] = self._logged.get(log, 0) + len(data)
            yield data
            if len(data) < MOST_READ:
                break

    def follow(self, look: Callable[[UnitStatus], None]) -> UnitStatus:
        """Call `look` at growing intervals, until the job has ended or is held."""
        started = time.monotonic()
        while True:
            look(status := self.status())
            if status.state.is_final or status.state == State.HELD:
                return status
            time.sleep(min(0.1 + (time.monotonic() - started) / 20, LONGEST_PAUSE_S))

    def fetch(self) -> None:
        """Bring an ended run's logs and outputs home."""
        if not self.is_home:
            self._host.collect(self._folder, self.path)
            (self.path / FETCHED).touch()
            self._look_at(None)

    def cancel(self) -> None:
        self._scheduler.cancel(self._folder)

    def _look_at(self, site_folder: str | None) -> None:
        self._host = host_of(self.receipt.login if site_folder else None)
        self._folder = site_folder or str(self.path)
        self._scheduler = scheduler.find(self.receipt.scheduler, self._host)

    def _exit_record(self) -> Exit | None:
        return Exit.parse(self._host.read(self._folder, EXIT_RECORD))
