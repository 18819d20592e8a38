"""A submitted run. Its state is read from its files and its scheduler, and kept nowhere else."""

import copy
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from packjob import progress
from packjob.agent.protocol import EXIT_RECORD, SECRETS
from packjob.backends import registry, submit_once
from packjob.backends.job_status import JobHandle, JobStatus, State
from packjob.backends.job_template import SUBMITTED
from packjob.errors import InputError
from packjob.runs import backoff, exit_records, fetched, folder, location
from packjob.runs import unit as member
from packjob.runs.layout import RunLayout
from packjob.runs.unit import RunUnit, UnitStatus
from packjob.transport.base import Transport
from packjob.transport.local import LocalTransport

_BEING_SUBMITTED = JobStatus(State.QUEUED, "it is being submitted")
_NEVER_SUBMITTED = JobStatus(State.LOST, "the scheduler has no trace of it")


class Run:
    """`members` are the units that were asked for. Each is read on the site until it is fetched."""

    def __init__(self, path: Path, units: Sequence[str] = ()) -> None:
        self.path, self._wanted = path, units
        self._has_turn = False
        self._read()

    @property
    def is_in_place(self) -> bool:
        """Whether its scheduler works in this very folder."""
        return self.record.login is None and self.site_folder == str(self.path)

    @property
    def project(self) -> Path:
        return self.path.parents[1]

    @property
    def is_sweep(self) -> bool:
        return len(self.record.units) > 1

    def select(self, names: Sequence[str]) -> "Run":
        """The same run, with only some units and with any turn that this has."""
        other = copy.copy(self)
        other._wanted, other.units = names, member.chosen(self._everyone, names)
        return other

    def with_skipped(self) -> Iterator[tuple["Run", dict[str, str]]]:
        """The runs that did some of its units, and then itself, with the units' names here."""
        earlier: dict[str, dict[str, str]] = defaultdict(dict)
        for skipped in self.record.skipped:
            earlier[skipped.run][skipped.name_there] = skipped.name
        for name, units in earlier.items():
            if (self.path.with_name(name) / RunLayout.RECORD).exists():
                yield Run(self.path.with_name(name), list(units)), units
            else:
                progress.say(
                    f"Run {name}, which did {progress.counted(len(units), 'unit')}, is gone."
                )
        yield self, {unit.name: unit.name for unit in self.units}

    def is_fetched(self, unit: RunUnit) -> bool:
        batch, _ = self._fetched.get(unit.name, (None, None))
        return self.is_in_place or self.site_folder is None or batch == unit.attempt.batch

    def locate(self, unit: RunUnit) -> tuple[Transport, str]:
        """The host to read a unit on, and the run's folder there."""
        if self.is_fetched(unit):
            return LocalTransport(), str(self.path)
        return self.transport, self.site_folder or ""

    def handle(self, unit: RunUnit) -> tuple[str, JobHandle]:
        """With the folder of its batch on the site."""
        batch = self.record.batches[unit.attempt.batch].folder
        there, own = f"{self.site_folder}", unit.prefix.removesuffix("/") or "."
        if batch != ".":  # a sweep's retry
            there, own = f"{there}/{batch}", f"../{own}"
        replicas = () if self.backend.capabilities.shares_folder else unit.planned.replicas
        return there, JobHandle(unit.attempt.position, own, replicas)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other commands from changing the run."""
        had_turn = self._has_turn
        with nullcontext() if had_turn else folder.turn(self.path):
            self._has_turn = True
            try:
                self._refresh()
                yield
            finally:
                self._has_turn = had_turn

    def status(self) -> list[UnitStatus]:
        self._refresh()
        unknown = [unit for unit in self.units if unit.name not in self._ended]
        found: dict[str, UnitStatus] = {}
        for batch in _by_batch(unknown):
            home = [unit for unit in batch if self.is_fetched(unit)]
            away = [unit for unit in batch if not self.is_fetched(unit)]
            for units in filter(None, [home, away]):
                found |= {unit.name: unit for unit in self._statuses(units)}
        self._ended |= {name: unit for name, unit in found.items() if unit.exit_record}
        statuses = [found.get(unit.name) or self._ended[unit.name] for unit in self.units]
        if self.record.plan.secrets:
            self._forget_secrets([unit.run_unit for unit in statuses if unit.has_surely_ended])
        return statuses

    def follow(
        self,
        until: Callable[[UnitStatus], bool],
        look: Callable[[list[UnitStatus]], None] = lambda _: None,
    ) -> list[UnitStatus]:
        """Calls `look` with each answer, until all units are as wanted."""

        def is_enough(units: list[UnitStatus]) -> bool:
            look(units)
            return all(map(until, units))

        return backoff.insist(self.status, is_enough)

    def cancel(self) -> list[UnitStatus]:
        """Gives the units as it found them. A job that is being submitted is waited for."""
        with self.locked():
            found = self.follow(lambda unit: unit.job_status != _BEING_SUBMITTED)
            asked = {unit.name for unit in found}
            spared = {unit.attempt.batch for unit in self._everyone if unit.name not in asked}
            for batch in _by_batch(unit.run_unit for unit in found if not unit.state.is_final):
                there, tickets = self._tickets(batch)
                self.backend.cancel(there, tickets, batch[0].attempt.batch not in spared)
            return found

    def mark_fetched(self, units: Iterable[UnitStatus]) -> None:
        self._fetched |= {
            unit.name: (unit.run_unit.attempt.batch, unit.job_status) for unit in units
        }
        fetched.write(self.path, self._fetched)
        self._version = self._on_disk()

    def _on_disk(self) -> list[tuple[int, int]]:
        paths = (self.path / RunLayout.RECORD, self.path / RunLayout.FETCHED)
        stats = [path.stat() for path in paths if path.exists()]
        return [(stat.st_ino, stat.st_mtime_ns) for stat in stats]

    def _refresh(self) -> None:
        if self._version != self._on_disk():
            self._read()

    def _read(self) -> None:
        self._version = self._on_disk()
        self.record = folder.read_record(self.path)
        self._everyone = RunUnit.every(self.path, self.record)
        for skipped in (each for each in self.record.skipped if each.name in self._wanted):
            raise InputError(f"--unit: run {skipped.run} did {skipped.name}. Name that run.")
        self.units = member.chosen(self._everyone, self._wanted)
        self._fetched: fetched.Units = fetched.read(self.path)
        self._ended: dict[str, UnitStatus] = {}
        self._without_secrets: set[str] = set()
        kind = registry.load(self.record.scheduler)
        self.transport = kind.reconnect(self.record.login)
        original = location.original(self.path)
        self.site_folder = self.record.folder if self.record.login else self._place(original)
        self.backend = kind(self.transport)

    def _place(self, original: Path) -> str:
        """The jobs of a run that was copied before its files were all in place work elsewhere."""
        is_whole = original == self.path or not (
            self._fetched
            or any(
                (unit.path / "scratch").exists() or not (unit.path / EXIT_RECORD).exists()
                for unit in self._everyone
            )
        )
        return str(self.path if is_whole else original)

    def _tickets(self, batch: Sequence[RunUnit]) -> tuple[str, list[JobHandle]]:
        """Of units that have one batch."""
        pairs = list(map(self.handle, batch))
        return pairs[0][0], [ticket for _, ticket in pairs]

    def _statuses(self, units: list[RunUnit]) -> Iterator[UnitStatus]:
        """Of units that have one batch, and are read on one host."""
        sightings, (host, there) = self._observe(units), self.locate(units[0])
        job_id = self.record.batches[units[0].attempt.batch].job_id
        ended = [u for u, seen in zip(units, sightings, strict=True) if seen.state.is_final]
        ends = exit_records.exits(host, there, ended)
        silent = [
            u for u in units if u.name not in ends and self.backend.capabilities.shares_folder
        ]
        notes = exit_records.progress(host, there, silent)
        for unit, seen in zip(units, sightings, strict=True):
            yield UnitStatus.of(unit, job_id, seen, ends.get(unit.name), notes.get(unit.name))

    def _observe(self, units: list[RunUnit]) -> list[JobStatus]:
        first = units[0]
        if self.site_folder and not self.is_in_place and self.is_fetched(first):
            return [self._fetched[unit.name][1] for unit in units]
        there, tickets = self._tickets(units)
        has_id = self.record.batches[first.attempt.batch].job_id
        if has_id and (seen := self.backend.status(there, tickets)):
            return seen
        with self._undisturbed() as is_settled:
            if not is_settled or (
                self.site_folder and submit_once.is_under_way(self.transport, there)
            ):
                return [_BEING_SUBMITTED] * len(units)
            seen = self.backend.status(there, tickets) if self.site_folder else None
            return seen or [_NEVER_SUBMITTED] * len(units)

    @contextmanager
    def _undisturbed(self) -> Iterator[bool]:
        """Whether no other command is at the run, or has changed it since it was read."""
        with folder.turn_if_free(self.path) as is_free:
            yield (is_free or self._has_turn) and self._version == self._on_disk()

    def _forget_secrets(self, ended: list[RunUnit]) -> None:
        """Of the batches that have ended. Under the run's lock, or they might be a retry's."""
        names, batches = {unit.name for unit in ended}, self.record.batches
        live = {batches[u.attempt.batch].folder for u in self._everyone if u.name not in names}
        over = {batch.folder for batch in batches} - live - self._without_secrets
        is_left_alone = not self.is_in_place and all(map(self.is_fetched, self._everyone))
        if over and self.site_folder and not is_left_alone:
            with self._undisturbed() as is_settled:
                if is_settled:
                    files = [posixpath.join(batch, SUBMITTED, SECRETS) for batch in over]
                    self.transport.run(self.site_folder, ["rm", "-f", *files])
                    self._without_secrets |= over


def _by_batch(units: Iterable[RunUnit]) -> list[list[RunUnit]]:
    batches = defaultdict(list)
    for unit in units:
        batches[unit.attempt.batch].append(unit)
    return list(batches.values())
