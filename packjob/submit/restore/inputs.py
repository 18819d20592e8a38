"""The inputs that a past run was given, found again by their hashes."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packjob import progress
from packjob.backends.job_template import SUBMITTED
from packjob.errors import InputError, PackjobError
from packjob.runs import folder
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.record import RunRecord
from packjob.runs.run import Run
from packjob.spec import paths
from packjob.store import input_archives
from packjob.store.cache import Blob, Cache, chunks
from packjob.submit.target import Target
from packjob.transport.base import BLOBS
from packjob.transport.local import LocalTransport


@dataclass(frozen=True)
class Loss:
    """An input whose recorded bytes are nowhere to be had."""

    path: str
    now: Blob | None  # what is at its path today

    def __str__(self) -> str:
        return f"the input {self.path} {_fate(self.now)}, and no copy of it is left"


@dataclass(frozen=True)
class Search:
    project: Path
    runs: Sequence[Run]  # that were given the inputs
    cache: Cache
    target: Target | None = None  # what its store has already may stay there
    is_dry_run: bool = False  # which leaves sites alone, and counts on their stores

    def losses(
        self, receipt: RunRecord, inputs: Mapping[str, Blob], unit: str | None = None
    ) -> Iterator[Loss]:
        """Brings the others within reach. `unit` is the one whose checkpoint they are."""
        is_own = self.runs and not (receipt.origin and receipt.origin.file)
        for path, blob in inputs.items():
            is_declared_here = is_own and not paths.run_input(path)
            if self.cache.has(blob) and not is_declared_here:
                continue
            if (now := self._today(receipt, path, unit, blob)) == blob:
                continue
            if not (self.cache.has(blob) or any(self._restore(run, blob) for run in self.runs)):
                yield Loss(path, now)
            elif is_declared_here:
                progress.say(f"The input {path} {_fate(now)}. Using the copy that the run had.")

    def _today(self, receipt: RunRecord, path: str, unit: str | None, then: Blob) -> Blob | None:
        """An input may have been packed with its own times or without, so both are tried."""
        has_times = bool(paths.run_input(path)) or paths.is_checkpoint(
            path, receipt.plan.checkpoint
        )
        with suppress(InputError):
            now = self._packed(receipt, path, unit, has_times)
            is_as_then = (
                has_times and now != then and self._packed(receipt, path, unit, False) == then
            )
            return then if is_as_then else now
        return None

    def _packed(self, receipt: RunRecord, path: str, unit: str | None, timed: bool) -> Blob | None:
        if not (lent := paths.run_input(path)):
            return input_archives.pack(self.cache, self.project, path, "inputs", timed)
        lender = Run(folder.find(self.project, lent[0]))
        named = {unit, *(part for each in receipt.plan.inputs for part in each.split("/"))}
        files = JobFiles.within(LocalTransport(), str(lender.path))
        for member in (m for m in lender.units if not lender.is_sweep or m.name in named):
            if root := files.locate(member, lent[1], unit is not None):
                return input_archives.pack_output(self.cache, lender.path / root, lent[1], timed)
        return None

    def _restore(self, run: Run, blob: Blob) -> bool:
        """From the store of the run's site, which may be out of reach by now."""
        with suppress(PackjobError, OSError):
            if not run.record.login:
                links = (path.resolve() for path in (run.path / SUBMITTED).rglob("input-*.tar"))
                for copy in (path for path in links if path.name == blob.sha256):
                    with copy.open("rb") as file:
                        return self.cache.add(chunks(file), blob.sha256) == blob
            elif run.site_folder:  # which is two levels below the store's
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


def _fate(now: Blob | None) -> str:
    return "has changed since" if now else "is gone"
