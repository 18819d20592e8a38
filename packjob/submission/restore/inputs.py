"""Find the inputs of a past run again, by their hashes."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packjob import progress
from packjob.build.lock.inputs import files as pinned_files
from packjob.errors import InputError, PackjobError
from packjob.runs import folder
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord
from packjob.runs.run import Run
from packjob.spec import paths
from packjob.store import input_archives
from packjob.store.cache import Blob, Cache, chunks
from packjob.submission.target import Target
from packjob.transport.base import BLOBS
from packjob.transport.local import LocalTransport


@dataclass(frozen=True)
class MissingInput:
    """Describes an input of whose recorded content no copy is left."""

    path: str
    now: Blob | None  # what is at its path today

    def __str__(self) -> str:
        return f"the input {self.path} {_describe(self.now)}, and no copy of it is left"


@dataclass(frozen=True)
class InputRestorer:
    """Looks in the cache, at an input's own path, and in the stores of the runs' sites."""

    project: Path
    runs: Sequence[Run]  # the runs that used the inputs
    cache: Cache
    target: Target | None = None  # an input that is in its store is not downloaded
    is_dry_run: bool = False  # contacts no site, and assumes that its store has the inputs

    def restore(
        self, record: RunRecord, inputs: Mapping[str, Blob], unit: str | None = None
    ) -> Iterator[MissingInput]:
        """Make the inputs available, and yield those that are missing.

        If they are checkpoints, `unit` names their unit.
        """
        is_own = self.runs and not (record.origin and record.origin.file)
        for path, blob in inputs.items():
            if paths.is_pinned(path):
                yield from [] if self._restore_pinned(path, blob) else [MissingInput(path, None)]
                continue
            is_declared_here = is_own and not paths.run_input(path)
            if self.cache.has(blob) and not is_declared_here:
                continue
            if (now := self._current(record, path, unit, blob)) == blob:
                continue
            if not (
                self.cache.has(blob)
                or any(self._restore_from_store(run, blob) for run in self.runs)
            ):
                yield MissingInput(path, now)
            elif is_declared_here:
                progress.say(f"The input {path} {_describe(now)}. Using the copy that the run had.")

    def _restore_pinned(self, name: str, blob: Blob) -> bool:
        """Other content never stands in for it, since an export could name a private model."""
        return (
            self.cache.has(blob)
            or any(self._restore_from_store(run, blob) for run in self.runs)
            or pinned_files.restore(name, blob, self.cache)
        )

    def _current(
        self, record: RunRecord, path: str, unit: str | None, recorded: Blob
    ) -> Blob | None:
        """Pack what is at the path now, with and without its times: the run may have had either."""
        has_times = bool(paths.run_input(path)) or paths.is_checkpoint(path, record.plan.checkpoint)
        with suppress(InputError):
            now = self._packed(record, path, unit, has_times)
            is_unchanged = (
                has_times
                and now != recorded
                and self._packed(record, path, unit, False) == recorded
            )
            return recorded if is_unchanged else now
        return None

    def _packed(self, record: RunRecord, path: str, unit: str | None, timed: bool) -> Blob | None:
        if not (source := paths.run_input(path)):
            return input_archives.pack(self.cache, self.project, path, "inputs", timed)
        earlier = Run(folder.find(self.project, source[0]))
        named = {unit, *(part for each in record.plan.inputs for part in each.split("/"))}
        files = JobFiles.within(LocalTransport(), str(earlier.path))
        for run_unit in (m for m in earlier.units if not earlier.is_sweep or m.name in named):
            if root := files.locate(run_unit, source[1], unit is not None):
                return input_archives.pack_output(self.cache, earlier.path / root, source[1], timed)
        return None

    def _restore_from_store(self, run: Run, blob: Blob) -> bool:
        """Get an input from the store of the run's site, which may be unreachable by now."""
        with suppress(PackjobError, OSError):
            if not run.record.login:
                tops = {RunLayout.submitted(batch.folder) for batch in run.record.batches}
                found = (path for top in tops for path in (run.path / top).rglob("input-*.tar"))
                links = map(Path.resolve, found)
                for copy in (path for path in links if path.name == blob.sha256):
                    with copy.open("rb") as file:
                        return self.cache.add(chunks(file), blob.sha256) == blob
            elif run.site_folder:  # it is two levels below the store
                if self.is_dry_run:
                    return True
                there, name = posixpath.normpath(f"{run.site_folder}/../../{BLOBS}"), blob.sha256
                if run.transport.run(there, ["test", "-f", name]).code:
                    return False
                if not (self.target and self.target.transport.login == run.transport.login):
                    with progress.step(f"Fetching an input from {run.transport.name}") as meter:
                        content = run.transport.stream(there, name, 0)
                        self.cache.add(meter.watch("input", content, blob.size), blob.sha256)
                return True
        return False


def _describe(now: Blob | None) -> str:
    return "has changed since" if now else "is gone"
