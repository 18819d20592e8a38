"""A submitted run. Its state is read from its files and its scheduler, and stored nowhere else."""

import copy
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from packjob import progress
from packjob.agent.protocol import SECRETS
from packjob.backends import registry, submit_once
from packjob.backends.job_status import JobHandle, JobStatus, State
from packjob.errors import InputError, PackjobError
from packjob.runs import (
    backoff,
    blockers,
    exit_records,
    fetched,
    folder,
    location,
    progress_records,
    site_files,
)
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord
from packjob.runs.unit import RunUnit, UnitStatus, select_units
from packjob.spec.site import Site
from packjob.spec.step_graph import Graph
from packjob.transport.base import Transport
from packjob.transport.local import LocalTransport

_BEING_SUBMITTED = JobStatus(State.QUEUED, "it is being submitted")
_NEVER_SUBMITTED = JobStatus(State.LOST, "the scheduler has no trace of it")


class Run:
    """`units` are the units that were selected. Each is read on the site until it is fetched."""

    transport: Transport
    removal: str | None  # how it left its site, once `status` has found that it was removed

    def __init__(
        self, path: Path, units: Sequence[str] = (), record: RunRecord | None = None
    ) -> None:
        """A caller that has just written the `record` need not have it read again."""
        self.path, self._wanted = path, units
        self._versioned = path / RunLayout.RECORD, path / RunLayout.FETCHED
        self._is_locked = False
        self._read(record)

    @property
    def is_in_place(self) -> bool:
        """Whether the scheduler works in this very folder."""
        return self.record.login is None and self.site_folder == str(self.path)

    @property
    def is_copy(self) -> bool:
        """Whether the scheduler works in another folder on this machine, which was copied here."""
        return self.record.login is None and not self.is_in_place

    @property
    def project(self) -> Path:
        return self.path.parents[1]

    @property
    def is_sweep(self) -> bool:
        return self.record.is_sweep

    def select(self, names: Sequence[str]) -> "Run":
        """Return the same run with only some units, or all if none is named. It shares the lock."""
        other = copy.copy(self)
        other._wanted, other.units = names, select_units(self._all_units, names)
        return other

    def with_skipped(self) -> Iterator[tuple["Run", dict[str, str]]]:
        """Yield the runs that did the skipped or reused units, and then this one.

        With each comes a map from its units' names to their names in this run.
        """
        earlier: dict[str, dict[str, str]] = defaultdict(dict)
        for skipped in self.record.skipped:
            earlier[skipped.run][skipped.name_there] = skipped.name
        for unit in self.units:
            if origin := unit.record.reused:
                earlier[origin.run][origin.unit] = unit.name
        for name, units in earlier.items():
            if (self.path.with_name(name) / RunLayout.RECORD).exists():
                yield Run(self.path.with_name(name), list(units)), units
            else:
                count = progress.counted(len(units), "unit")
                progress.say(f"Run {name}, which did {count}, is gone.")
        if own := [unit.name for unit in self.units if not unit.record.reused]:
            yield (
                self.select(own) if len(own) < len(self.units) else self,
                dict(zip(own, own, strict=True)),
            )

    def is_fetched(self, unit: RunUnit) -> bool:
        """Whether the site has nothing of this unit's last attempt that this folder lacks."""
        batch, _ = self._fetched.get(unit.name, (None, None))
        is_here = self.is_in_place or self.site_folder is None or bool(unit.record.reused)
        return is_here or batch == unit.attempt.batch

    def is_pending(self, unit: RunUnit) -> bool:
        """Whether a unit has results on the site or in its scratch folder, for `fetch` to move."""
        if self.is_in_place and not unit.record.reused:
            return (self.path / unit.layout.staged_results).exists()
        return not self.is_fetched(unit)

    def check_on_site(self) -> None:
        """Refuse to read a run that another machine has removed from its site."""
        if note := self._removal_note():
            raise PackjobError(f"run {self.path.name} cannot be read: {note}.")

    def locate(self, unit: RunUnit) -> tuple[Transport, str]:
        """Return the transport that reads a unit's files, and the run's folder there."""
        if self.is_fetched(unit):
            return LocalTransport(), str(self.path)
        return self.transport, self.site_folder or ""

    def handle(self, unit: RunUnit) -> tuple[str, JobHandle]:
        """Return the folder of a unit's batch on the site, and the unit's handle in that batch."""
        batch = self.record.batches[unit.attempt.batch].folder
        batch_folder, unit_folder = f"{self.site_folder}", unit.prefix.removesuffix("/") or "."
        if batch != ".":
            batch_folder, unit_folder = f"{batch_folder}/{batch}", f"../{unit_folder}"
        replicas = () if self.backend.capabilities.shares_folder else unit.planned.replicas
        return batch_folder, JobHandle(unit.attempt.position, unit_folder, replicas)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other commands from changing the run."""
        was_locked = self._is_locked
        with nullcontext() if was_locked else folder.lock(self.path):
            self._is_locked = True
            try:
                self._refresh()
                yield
            finally:
                self._is_locked = was_locked

    def status(self) -> list[UnitStatus]:
        self._refresh()
        found: dict[str, UnitStatus] = {}
        wanted = self._all_units if self.graph else self.units  # each may depend on any other
        for batch in _by_batch(unit for unit in wanted if unit.name not in self._ended):
            here = [unit for unit in batch if self.is_fetched(unit)]
            on_site = [unit for unit in batch if not self.is_fetched(unit)]
            for units in filter(None, [here, on_site]):
                found |= {unit.name: unit for unit in self._statuses(units)}
        self._ended |= {name: unit for name, unit in found.items() if unit.exit_record}
        found = (
            self._with_blockers(self.graph, self._ended | found)
            if self.graph
            else self._ended | found
        )
        statuses = [found[unit.name] for unit in self.units]
        if self.record.plan.secrets:
            self._remove_secrets({unit.name for unit in statuses if unit.has_surely_ended})
        return statuses

    def follow(
        self,
        until: Callable[[UnitStatus], bool],
        on_status: Callable[[list[UnitStatus]], None] = lambda _: None,
    ) -> list[UnitStatus]:
        """Poll the status until `until` holds for every unit."""

        def is_final(units: list[UnitStatus]) -> bool:
            on_status(units)
            return all(map(until, units))

        return backoff.poll(self.status, is_final)

    def cancel(self) -> list[UnitStatus]:
        """Cancel the units, and return their status before that. Wait for a submission to end."""
        with self.locked():
            found = self.follow(lambda unit: unit.job_status != _BEING_SUBMITTED)
            live = [unit.run_unit for unit in found if not unit.state.is_final]
            self._cancel(live, {unit.name for unit in found})
            if self.graph and len(found) == len(self._all_units):
                self.backend.cancel_steps([self._handles(batch)[0] for batch in _by_batch(live)])
            return found

    def mark_fetched(self, units: Iterable[UnitStatus]) -> None:
        self._fetched |= {u.name: (u.run_unit.attempt.batch, u.job_status) for u in units}
        fetched.write(self.path, self._fetched)
        self._version = self._version_on_disk()

    def _cancel(self, units: list[RunUnit], over: Container[str]) -> None:
        """Cancel jobs, the last steps first. `over` has these units, and any that have ended."""
        kept = {unit.attempt.batch for unit in self._all_units if unit.name not in over}
        for batch in reversed(_by_batch(units)):
            self.backend.cancel(*self._handles(batch), batch[0].attempt.batch not in kept)

    def _with_blockers(self, graph: Graph, jobs: dict[str, UnitStatus]) -> dict[str, UnitStatus]:
        """A scheduler may keep a job behind a failure until all that it waits for have ended."""
        found = blockers.applied(graph, jobs)
        over = {name for name, unit in found.items() if unit.state.is_final}
        if needless := {name for name in over - self._removed if not jobs[name].state.is_final}:
            with self._lock_if_unchanged() as is_unchanged:
                if is_unchanged:
                    self._cancel([u for u in self._all_units if u.name in needless], over)
                    self._removed |= needless
        return found

    def _removal_note(self) -> str | None:
        self.removal = self.removal or site_files.removal_note(self.transport, self.record)
        return self.removal

    def _version_on_disk(self) -> list[tuple[int, int]]:
        stats = []
        for path in self._versioned:
            with suppress(FileNotFoundError, NotADirectoryError):
                stats.append(path.stat())
        return [(stat.st_ino, stat.st_mtime_ns) for stat in stats]

    def _refresh(self) -> None:
        if self._version != self._version_on_disk():
            self._read()

    def _read(self, record: RunRecord | None = None) -> None:
        # Another command may have changed a given record since, so it counts as out of date.
        self._version = [] if record else self._version_on_disk()
        self.record = record or folder.read_record(self.path)
        self._all_units = RunUnit.all_of(self.path, self.record)
        for skipped in (each for each in self.record.skipped if each.name in self._wanted):
            raise InputError(f"--unit: run {skipped.run} did {skipped.name}. Name that run.")
        self.units = select_units(self._all_units, self._wanted)
        self._fetched: fetched.Units = fetched.read(self.path)
        self.graph = Graph(self.record.plan) if self.record.plan.steps else None
        self._ended = {u.name: UnitStatus.of_reused(u) for u in self._all_units if u.record.reused}
        self._removed: set[str] = set()  # the units whose jobs were cancelled behind a failure
        self._without_secrets: set[str] = set()
        self.removal = None
        kind = registry.load(self.record.scheduler, is_remote=self.record.login is not None)
        self.transport = kind.reconnect(_current_login(self.record))
        self.backend = kind(self.transport)
        layouts = (unit.layout for unit in self._all_units if not unit.record.reused)
        in_place = str(location.of_jobs(self.path, layouts))
        self.site_folder = self.record.folder if self.record.login else in_place

    def _handles(self, batch: Sequence[RunUnit]) -> tuple[str, list[JobHandle]]:
        pairs = list(map(self.handle, batch))
        return pairs[0][0], [handle for _, handle in pairs]

    def _statuses(self, units: list[RunUnit]) -> list[UnitStatus]:
        """The units belong to one batch, and are either all fetched or all on the site."""
        jobs, where = self._job_statuses(units), self.locate(units[0])
        job_id = self.record.batches[units[0].attempt.batch].job_id
        ended = [unit for unit, job in zip(units, jobs, strict=True) if job.state.is_final]
        exits = exit_records.exits(*where, ended)
        if self.backend.capabilities.shares_folder:
            notes = progress_records.in_place(*where, [u for u in units if u.name not in exits])
        else:
            notes = progress_records.uploaded(*where, units, jobs)
        statuses = [
            UnitStatus.of(
                unit, job_id, job, exits.get(unit.name), notes.get(unit.name), bool(self.removal)
            )
            for unit, job in zip(units, jobs, strict=True)
        ]
        if jobs[0] is _BEING_SUBMITTED:
            progress_records.note_sending(self.path, statuses)
        elif self.backend.capabilities.has_nodes:
            progress_records.note_unpacking(*where, statuses)
        return statuses

    def _job_statuses(self, units: list[RunUnit]) -> list[JobStatus]:
        if self.site_folder and not self.is_in_place and self.is_fetched(units[0]):
            return [self._fetched[unit.name][1] for unit in units]
        try:
            jobs = self._ask_backend(units)
        except PackjobError as error:
            # Only an error that names the run's folder is worth another call to the site.
            if self.path.name not in str(error) or not self._removal_note():
                raise
            jobs = None
        if not jobs and (note := self._removal_note()):
            return [JobStatus(State.LOST, note)] * len(units)
        return jobs or [_NEVER_SUBMITTED] * len(units)

    def _ask_backend(self, units: list[RunUnit]) -> list[JobStatus] | None:
        batch_folder, handles = self._handles(units)
        has_id = self.record.batches[units[0].attempt.batch].job_id
        if has_id and (jobs := self.backend.status(batch_folder, handles)):
            return jobs
        with self._lock_if_unchanged() as is_unchanged:
            if not is_unchanged or (
                self.site_folder and submit_once.is_under_way(self.transport, batch_folder)
            ):
                return [_BEING_SUBMITTED] * len(units)
            return self.backend.status(batch_folder, handles) if self.site_folder else None

    @contextmanager
    def _lock_if_unchanged(self) -> Iterator[bool]:
        """Yield whether no other command holds the run, or has changed it since it was read."""
        with folder.try_lock(self.path) as is_free:
            yield (is_free or self._is_locked) and self._version == self._version_on_disk()

    def _remove_secrets(self, ended: set[str]) -> None:
        """Remove those of the batches that have ended. Without the lock, they may be a retry's."""
        batches = self.record.batches
        live = {
            batches[u.attempt.batch].folder
            for u in self._all_units
            if u.name not in ended and not u.record.reused
        }
        over = {batch.folder for batch in batches} - live - self._without_secrets
        is_done_with_site = not self.is_in_place and all(map(self.is_fetched, self._all_units))
        if over and self.site_folder and not is_done_with_site:
            with self._lock_if_unchanged() as is_unchanged:
                if is_unchanged:
                    files = [f"{RunLayout.submitted(batch)}/{SECRETS}" for batch in over]
                    self.transport.run(self.site_folder, ["rm", "-f", *files])
                    self._without_secrets |= over


def _by_batch(units: Iterable[RunUnit]) -> list[list[RunUnit]]:
    batches = defaultdict(list)
    for unit in units:
        batches[unit.attempt.batch].append(unit)
    return list(batches.values())


def _current_login(record: RunRecord) -> Mapping[str, object] | None:
    """A site may rename a module while a job waits, so the setup lines are read from its file."""
    login = record.login
    if login and login.get("setup") and record.site:
        with suppress(InputError):  # the file is gone
            if (site := Site.load(record.site).file).ssh == login["ssh"]:
                return {**login, "setup": site.setup.login}
    return login
