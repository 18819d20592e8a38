"""Record a submission in run.json, as a new run or as another attempt of an existing one."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from packjob import atomic, folders
from packjob.agent.protocol import attempt_folder
from packjob.runs import code_versions, folder, location, snapshots
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.fetch.manifest import FetchManifest
from packjob.runs.gc import run_index
from packjob.runs.labels import Labels
from packjob.runs.layout import RunLayout
from packjob.runs.record import Batch, Origin, RunRecord, UnitRecord
from packjob.runs.run import Run
from packjob.submission.job import Built, Job
from packjob.submission.prepared import Submission
from packjob.submission.skip_done import matching
from packjob.transport.base import Transport
from packjob.transport.local import LocalTransport
from packjob.version import __version__

if TYPE_CHECKING:
    from packjob.runs.results.published import Published


@dataclass(frozen=True)
class NewRun:
    project: Path
    project_name: str
    name: str
    origin: Origin | None = None
    labels: Labels = field(default_factory=Labels)
    published: "Published | None" = None  # the results in the export that it repeats

    batch_count: ClassVar[int] = 0

    def is_sweep(self, built: Built) -> bool:
        return len(built.jobs) > 1

    @contextmanager
    def record(self, submission: Submission) -> Iterator[tuple[Path, RunRecord]]:
        """Create the run's folder with its submitted files, and keep it locked in the block."""
        record, built = self._record_of(submission), submission.built

        def fill(draft: Path) -> None:
            submission.write_files(draft)
            for bundle in (built.bundle, *built.older.values()) if built.older else ():
                snapshots.keep(draft, bundle.code.sha256, submission.cache.read(bundle.code))
            self.labels.write(draft)
            if self.published:
                atomic.write(draft / RunLayout.PUBLISHED, self.published.dumps(with_curves=False))
            folder.write_record(draft, record, submission.record_writer)

        with folder.create(self.project, self.name, fill) as path:
            run_index.register(path, record, submission.cache)
            yield path, record

    def discard(self) -> bool:
        """Undo `record` when no job was submitted. Return whether the run is gone."""
        folder.remove(self.project / folders.RUNS / self.name)
        return True

    def _record_of(self, submission: Submission) -> RunRecord:
        target, built = submission.target, submission.built
        attempts, jobs, bundles = (
            submission.attempts(),
            built.jobs,
            built.steps and built.steps.bundles,
        )
        if built.steps:
            by_name = {job.unit.name: job for job in (*built.jobs, *built.reused)}
            jobs = [by_name[unit.name] for unit in built.plan.units]
            hashes = ["" if job.reused else job.hash for job in jobs]
        else:
            hashes = matching.hashes(built.plan, jobs, built.bundle, submission.cache)
        locks = {id(job.locked): job.locked for job in jobs}
        indexes = {key: index for index, key in enumerate(locks)}
        return RunRecord(
            run=self.name,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            packjob=__version__,
            site=target.site.name,
            login=target.stored_login,
            scheduler=target.scheduler,
            runtime=target.runtime,
            git_commit=built.bundle.git_commit,
            git_dirty=built.bundle.git_dirty,
            checkout=built.bundle.checkout,
            snapshot=built.bundle.code.sha256,
            inputs=built.bundle.inputs,
            units=[
                UnitRecord(
                    name=job.unit.name,
                    image=job.image.digest,
                    content=job.image.config.digest,
                    attempts=[] if job.reused else [attempts[job.unit.name]],
                    lock=indexes[id(job.locked)],
                    hash="" if job.code in built.older else key,  # the key is for the newest code
                    reused=job.reused,
                )
                for job, key in zip(jobs, hashes, strict=True)
            ],
            plan=built.plan,
            locks=list(locks.values()),
            project=self.project_name,
            batches=[Batch(batch.folder) for batch in submission.batches],
            skipped=list(built.skipped),
            origin=self.origin,
            step_inputs={step: each.inputs for step, each in (bundles or {}).items()},
            code_hash=built.bundle.as_code(built.plan.environments, submission.cache).code_hash,
            earlier_code=list(built.earlier_code),
        )


class ExistingRun:
    """Has the same members as NewRun. The caller holds the run's lock."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self.name, self.project_name = run.record.run, run.record.project
        self.project, self.batch_count = run.project, len(run.record.batches)

    def is_sweep(self, built: Built) -> bool:
        return self._run.is_sweep

    @contextmanager
    def record(self, submission: Submission) -> Iterator[tuple[Path, RunRecord]]:
        run, before = self._run, self._run.record
        if run.is_in_place:  # a copy of an ended run becomes a run of its own
            location.claim(run.path, run.path)
        attempts = submission.attempts()
        if code := submission.built.new_code:
            self._keep_snapshots(submission)
            before = code_versions.added(before, code)
        before = _with_images(before, submission.built.jobs)
        record = replace(
            before,
            units=[
                replace(unit, attempts=[*unit.attempts, attempts[unit.name]])
                if unit.name in attempts
                else unit
                for unit in before.units
            ],
            batches=[*before.batches, *(Batch(batch.folder) for batch in submission.batches)],
            login=submission.target.stored_login,
        )
        # A crash from here on leaves attempts without jobs, which the next retry moves aside.
        folder.write_record(run.path, record, submission.record_writer)
        run_index.register(run.path, record, submission.cache)
        asides = {
            RunLayout.of_unit(name, run.is_sweep).prefix: attempt_folder(attempt.number - 1)
            for name, attempt in attempts.items()
        }
        self._set_aside(asides, submission.target.transport)
        submission.write_files(run.path)
        yield run.path, record

    def discard(self) -> bool:
        return False

    def _keep_snapshots(self, submission: Submission) -> None:
        """The new attempt of a run's only unit writes over the snapshot that was submitted."""
        run, new = self._run, submission.built.bundle.code
        if not run.is_sweep:
            old = run.record.snapshot
            snapshots.keep(run.path, old, [snapshots.path(run.path, old).read_bytes()])
        snapshots.keep(run.path, new.sha256, submission.cache.read(new))

    def _set_aside(self, asides: dict[str, str], transport: Transport) -> None:
        """Move the files of each unit's last attempt into a subfolder, here and on the site."""
        path, site_folder = self._run.path, self._run.record.folder
        FetchManifest(path).note_moved(asides)
        JobFiles.within(LocalTransport(), str(path)).set_aside(asides)
        if site_folder and transport.has_folder(site_folder):  # the site may purge it
            JobFiles.within(transport, site_folder).set_aside(asides)


def _with_images(record: RunRecord, jobs: list[Job]) -> RunRecord:
    """Record the image, the lock and the hash of each unit whose code changes."""
    by_name, locks, units = {job.unit.name: job for job in jobs}, list(record.locks), []
    for unit in record.units:
        if (job := by_name.get(unit.name)) and job.code != unit.code:
            if job.locked not in locks:
                locks.append(job.locked)
            image, content = job.image.digest, job.image.config.digest
            lock = locks.index(job.locked)
            unit = replace(unit, image=image, content=content, lock=lock, hash=job.hash)
        units.append(unit)
    return replace(record, units=units, locks=locks)
