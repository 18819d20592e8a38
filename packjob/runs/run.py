"""A submitted run. Its state is read from its files and its scheduler, and kept nowhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import progress, records
from packjob.errors import InputError, PackjobError, suggestion
from packjob.node.protocol import EXIT_RECORD, PROGRESS, SECRETS, Exit, Progress
from packjob.runs import folder, receipt
from packjob.runs.receipt import Login
from packjob.schedulers import handover, scheduler
from packjob.schedulers.hosts.here import Here
from packjob.schedulers.hosts.host import MOST_READ, Host
from packjob.schedulers.hosts.remote import Remote
from packjob.schedulers.hosts.ssh import Connection
from packjob.schedulers.scheduler import SUBMITTED, Sighting, State

# Marks a run whose folder holds all that the site's does, with the scheduler's last word.
FETCHED = ".fetched"
LONGEST_PAUSE_S = 10
# How long a run is still followed when its site stops answering.
PATIENCE_S = 600

_BEING_SUBMITTED = Sighting(State.QUEUED, "it is being submitted")
_NEVER_SUBMITTED = Sighting(State.LOST, "the scheduler has no trace of it")


@dataclass(frozen=True)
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


def host_of(login: Login | None, store: str | None = None) -> Host:
    """`store` is for a cluster whose login node this machine is."""
    if login is None:
        return Here(store, SUBMITTED)
    return Remote(Connection(login.ssh, login.options), login.store, SUBMITTED)


class Run:
    """`host` and `folder` are where it is read: on its site until it is fetched, and then here."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sighting = _BEING_SUBMITTED  # these two are what the last status was made from
        self.record: Exit | None = None
        self._has_turn = False
        self._logged: dict[tuple[int, str], int] = {}
        self._read()

    @property
    def is_in_place(self) -> bool:
        """Whether its scheduler works in this very folder."""
        return self.receipt.login is None

    @property
    def is_home(self) -> bool:
        return self.folder == str(self.path)

    def check_units(self, names: list[str]) -> None:
        known = [unit.name for unit in self.receipt.units]
        for name in set(names) - {*known}:
            raise InputError(f'--unit: the run has no unit "{name}". {suggestion(name, known)}')

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keeps other commands from changing the run, which is read afresh."""
        had_turn = self._has_turn
        with nullcontext() if had_turn else folder.turn(self.path):
            self._has_turn = True
            try:
                self._read()
                yield
            finally:
                self._has_turn = had_turn

    def status(self) -> UnitStatus:
        if self._version != self._on_disk():
            self._read()
        seen = self.sighting = self._observe()
        is_final = seen.state.is_final
        record = Exit.parse(self.host.read(self.folder, EXIT_RECORD)) if is_final else None
        state, detail, self.record = seen.state, seen.detail, record
        if record and state == State.LOST:
            state, detail = State.DONE if record.succeeded else State.FAILED, record.problem
        elif state == State.LOST:
            detail = "it ended without an exit record" + (f": {detail}" if detail else "")
        if is_final:
            self._forget_secrets()

        told = record or self._progress()
        started = told.started if told else seen.started
        ended = record.ended if record else time.time() if state == State.RUNNING else None
        peaks = [each.peak_memory_mib or 0 for each in (told, seen) if each]
        starts = self.attempt.number + max(seen.starts - 1, 0)
        return UnitStatus(
            name=self.receipt.units[0].name,
            state=state,
            exit_code=record.exit_code if record else None,
            attempts=max(starts, told.attempt if told else 0),
            job_id=self.attempt.job_id,
            host=seen.host or (told.host if told else None),
            seconds=round(max(ended - started, 0), 3) if started and ended else None,
            memory_mib=(told and told.memory_mib) or seen.memory_mib or self.asked.memory_mib,
            peak_memory_mib=max(peaks) or None,
            detail=detail,
        )

    def new_output(self, log: str) -> Iterator[bytes]:
        """What a log has gained since the last call."""
        key = (self.attempt.number, log)
        while data := self.host.read(self.folder, log, self._logged.get(key, 0)):
            self._logged[key] = self._logged.get(key, 0) + len(data)
            yield data
            if len(data) < MOST_READ:
                break

    def follow(
        self, look: Callable[[UnitStatus], None], until: Callable[[State], bool]
    ) -> UnitStatus:
        """Call `look` at growing intervals. A site that has answered once may fail for a while."""
        started, answered, is_failing = time.monotonic(), None, False
        while True:
            try:
                look(status := self.status())
            except PackjobError as error:
                if answered is None or time.monotonic() - answered > PATIENCE_S:
                    raise
                if not is_failing:
                    progress.say(f"Still trying, after this: {error}")
                is_failing = True
            else:
                if until(status.state):
                    return status
                answered, is_failing = time.monotonic(), False
            time.sleep(min(0.1 + (time.monotonic() - started) / 20, LONGEST_PAUSE_S))

    def cancel(self) -> State:
        """Gives the state that it found. A job that is being submitted is waited for."""
        with self.turn():
            found = self.follow(lambda _: None, lambda _: self.sighting != _BEING_SUBMITTED).state
            if not found.is_final:
                self.scheduler.cancel(self.folder)
            return found

    def mark_fetched(self) -> None:
        records.write(self.path / FETCHED, self.sighting, 1)
        self._read()

    def _on_disk(self) -> tuple[int, bool]:
        return (self.path / receipt.FILE).stat().st_mtime_ns, (self.path / FETCHED).exists()

    def _read(self) -> None:
        self._version, self._has_forgotten_secrets = self._on_disk(), False
        self.receipt = folder.read_receipt(self.path)
        self.attempt = self.receipt.units[0].attempts[-1]
        self.asked = self.attempt.resources or self.receipt.plan.units[0].resources
        self.site_host = host_of(self.receipt.login)
        self.site_folder = str(self.path) if self.is_in_place else self.attempt.folder
        if self._version[1] or self.site_folder is None:
            self.host, self.folder = host_of(None), str(self.path)
        else:
            self.host, self.folder = self.site_host, self.site_folder
        self.scheduler = scheduler.find(self.receipt.scheduler, self.host)

    def _observe(self) -> Sighting:
        if self._version[1]:
            return records.read(self.path / FETCHED, Sighting, 1, "Remove that file.")
        if self.attempt.job_id and (seen := self.scheduler.observe(self.folder)):
            return seen
        with self._undisturbed() as is_settled:
            if not is_settled:
                return _BEING_SUBMITTED
            if self.site_folder is None:
                return _NEVER_SUBMITTED
            if handover.is_under_way(self.host, self.folder):
                return _BEING_SUBMITTED
            return self.scheduler.observe(self.folder) or _NEVER_SUBMITTED

    @contextmanager
    def _undisturbed(self) -> Iterator[bool]:
        """Whether no other command is at the run, or has changed it since it was read."""
        with folder.turn_if_free(self.path) as is_free:
            yield (is_free or self._has_turn) and self._version == self._on_disk()

    def _progress(self) -> Progress | None:
        if not self.scheduler.works_in_place:
            return None
        told = Progress.parse(self.host.read(self.folder, f"scratch/{PROGRESS}"))
        is_between = told and self.sighting.state in (State.QUEUED, State.HELD)
        return replace(told, started=0) if told and is_between else told

    def _forget_secrets(self) -> None:
        """Under the run's lock, or they might be those of a retry."""
        if self.receipt.plan.secrets and not self._has_forgotten_secrets:
            with self._undisturbed() as is_settled:
                if is_settled:
                    self.host.run(self.folder, ["rm", "-f", f"{SUBMITTED}/{SECRETS}"])
                    self._has_forgotten_secrets = True
