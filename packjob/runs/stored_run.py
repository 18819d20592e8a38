"""An open run folder: its record, its lock, and where the files of each unit are."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Self

from packjob.backends import registry
from packjob.backends.job_status import JobHandle, JobStatus
from packjob.errors import InputError, PackjobError
from packjob.runs import fetched, folder, location, site_files
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord, Skipped
from packjob.runs.unit import RunUnit, UnitStatus, select_units, selects, within_steps
from packjob.spec.site import Site
from packjob.transport.base import Transport
from packjob.transport.local import LocalTransport


class StoredRun:
    """`units` are the units that were selected. Each is read on the site until it is fetched."""

    transport: Transport
    removal: str | None  # how it left its site, once `removal_note` has found that it was removed

    def __init__(
        self, path: Path, units: Sequence[str] = (), record: RunRecord | None = None
    ) -> None:
        """A caller that has just written the `record` need not have it read again."""
        self.path, self.selection = path, units
        self._versioned = path / RunLayout.RECORD, path / RunLayout.FETCHED
        self._is_locked = False
        self._read(record)

    @classmethod
    def open(cls, path: Path, units: Sequence[str], steps: Sequence[str]) -> Self:
        """Select the `units` of some steps, or of the whole run if no step is named."""
        run = cls(path, () if steps else units)
        return run.select(within_steps(run.record, steps, units)) if steps else run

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

    @property
    def skipped(self) -> list[Skipped]:
        """Those of the units that `--skip-done` left out which fit the selection."""
        texts = self.selection or ["*"]
        return [it for it in self.record.skipped if any(selects(text, it.name) for text in texts)]

    def select(self, names: Sequence[str]) -> Self:
        """Return the same run with only some units, or all if none is named. It shares the lock."""
        other = copy.copy(self)
        other.selection, other.units = names, select_units(self._all_units, names)
        return other

    def is_fetched(self, unit: RunUnit) -> bool:
        """Whether the site has nothing of this unit's last attempt that this folder lacks."""
        batch, _ = self._fetched.get(unit.name, (None, None))
        is_here = self.is_in_place or self.site_folder is None or bool(unit.record.reused)
        return is_here or batch == unit.attempt.batch

    def job_when_fetched(self, unit: RunUnit) -> JobStatus:
        """Return the last that the scheduler said of a fetched unit's job."""
        return self._fetched[unit.name][1]

    def is_pending(self, unit: RunUnit) -> bool:
        """Whether a unit has results on the site or in its scratch folder, for `fetch` to move."""
        if self.is_in_place and not unit.record.reused:
            return (self.path / unit.layout.staged_results).exists()
        return not self.is_fetched(unit)

    def check_on_site(self) -> None:
        """Refuse to read a run that another machine has removed from its site."""
        if note := self.removal_note():
            raise PackjobError(f"run {self.path.name} cannot be read: {note}.")

    def removal_note(self) -> str | None:
        self.removal = self.removal or site_files.removal_note(self.transport, self.record)
        return self.removal

    def is_missing_on_site(self) -> bool:
        """Ask whether the run's folder is gone from a site that answers."""
        folder = self.site_folder
        return bool(self.record.login and folder and not self.transport.has_folder(folder))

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

    def handles(self, batch: Sequence[RunUnit]) -> tuple[str, list[JobHandle]]:
        """Return the folder of a batch on the site, and the handles of some of its units."""
        pairs = list(map(self.handle, batch))
        return pairs[0][0], [handle for _, handle in pairs]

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

    @contextmanager
    def lock_if_unchanged(self) -> Iterator[bool]:
        """Yield whether no other command holds the run, or has changed it since it was read."""
        with folder.try_lock(self.path) as is_free:
            yield (is_free or self._is_locked) and self._version == self._version_on_disk()

    def mark_fetched(self, units: Iterable[UnitStatus]) -> None:
        self._fetched |= {u.name: (u.run_unit.attempt.batch, u.job_status) for u in units}
        fetched.write(self.path, self._fetched)
        self._version = self._version_on_disk()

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
        for skipped in (each for each in self.record.skipped if each.name in self.selection):
            raise InputError(f"--unit: run {skipped.run} did {skipped.name}. Name that run.")
        self.units = select_units(self._all_units, self.selection)
        self._fetched: fetched.Units = fetched.read(self.path)
        self.removal = None
        kind = registry.load(self.record.scheduler, is_remote=self.record.login is not None)
        self.transport = kind.reconnect(_current_login(self.record))
        self.backend = kind(self.transport)
        layouts = (unit.layout for unit in self._all_units if not unit.record.reused)
        in_place = str(location.of_jobs(self.path, layouts))
        self.site_folder = self.record.folder if self.record.login else in_place


def _current_login(record: RunRecord) -> Mapping[str, object] | None:
    """A site may rename a module while a job waits, so the setup lines are read from its file."""
    login = record.login
    if login and login.get("setup") and record.site:
        with suppress(InputError):  # the file is gone
            if (site := Site.load(record.site).file).ssh == login["ssh"]:
                return {**login, "setup": site.setup.login}
    return login
