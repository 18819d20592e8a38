"""Find the units that an earlier run has done with the same code, image and inputs."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packjob import progress, records
from packjob.backends.job_status import State
from packjob.build.lock import lockfile
from packjob.errors import PackjobError
from packjob.runs import folder, snapshots
from packjob.runs.record import Skipped
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec import paths, project
from packjob.spec.plan import Plan
from packjob.store.cache import Blob, Cache
from packjob.submission.bundle import JobBundle
from packjob.submission.job import Job
from packjob.submission.skip_done.staleness import StalenessCheck

# Whatever these change also changes the unit's hash, its image or the list of other files.
_NOT_CODE = (project.FILE, lockfile.FILE, ".packjobignore", ".gitignore")


def hashes(plan: Plan, jobs: Sequence[Job], bundle: JobBundle, cache: Cache) -> list[str]:
    """Return a hash for each job that covers everything on which its result depends."""
    common = _common(plan, bundle, cache)
    texts = (
        f"{common} {each.unit.hash} {each.image.config.sha256} {_by_place(each.inputs)}"
        for each in jobs
    )
    return [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]


def done(
    project_folder: Path,
    jobs: Sequence[Job],
    keys: Sequence[str],
    code: Path,
    check: StalenessCheck,
) -> list[Skipped]:
    """Return the jobs that are done already, each with the newest run that did it."""
    wanted = {key: job.unit.name for key, job in zip(keys, jobs, strict=True)}
    planned = {job.unit.hash: key for key, job in zip(keys, jobs, strict=True)}
    found: dict[str, Skipped] = {}
    # For each run, the jobs that it had with the same settings, but other code or inputs.
    # Each is listed with its snapshot there.
    near: dict[Path, dict[str, str]] = {}
    for path in reversed(folder.every(project_folder)):
        try:
            codes = (run := Run(path)).record.codes
            near[path] = {
                planned[each.planned.hash]: codes[each.record.code].snapshot
                for each in run.units
                if each.planned.hash in planned and each.record.hash not in wanted
            }
            names = [
                each.name
                for each in run.units
                if each.record.hash in wanted and each.record.hash not in found
            ]
            for unit in _reusable(run, names, check):
                key = unit.run_unit.record.hash
                found[key] = Skipped(wanted[key], path.name, unit.name)
        except PackjobError as error:
            progress.say(f"Run {path.name} does not count: {error}")
    missed = [(path, it) for path, own in near.items() for k, it in own.items() if k not in found]
    for path, snapshot in missed[:1]:
        change = _describe_change(snapshots.path(path, snapshot), code)
        progress.say(f"Run {path.name} does not count: {change}.")
    return [found[key] for key in keys if key in found]


def _reusable(run: Run, names: list[str], check: StalenessCheck) -> list[UnitStatus]:
    """Return the named units that are done and can be reused, and report why others cannot."""
    if check.is_dry_run and names and not all(map(run.is_fetched, run.select(names).units)):
        progress.say(f"A dry run does not ask the site which units run {run.path.name} has done.")
        return []
    units = [u for u in run.select(names).status() if u.state == State.DONE] if names else []
    stale = check.stale(run, units) if units else {}
    for reason, count in Counter(stale.values()).items():
        part = f" for {progress.counted(count, 'unit')}" if count < len(units) else ""
        progress.say(f"Run {run.path.name} does not count{part}: {reason}.")
    return [unit for unit in units if unit.name not in stale]


def _common(plan: Plan, bundle: JobBundle, cache: Cache) -> str:
    """Hash what all units share."""
    rest = [_by_place(bundle.inputs), plan.urls, plan.outputs, plan.mounts]
    return code_hash(bundle.code, cache, *rest)


def code_hash(code: Blob, cache: Cache, *rest: object) -> str:
    """Hash a snapshot's files. The result is cached, since that reads the whole snapshot."""
    key = records.fingerprint([code, _NOT_CODE, rest])
    if (known := cache.get_json("common", key)) is None:
        known = records.fingerprint([_files(cache.path(code.sha256)), *rest])
        cache.put_json("common", key, known)
    return str(known)


def changed_files(then: Path, now: Path) -> list[str]:
    """Compare two snapshots."""
    return sorted({name for name, _ in _files(then).items() ^ _files(now).items()})


def _describe_change(then: Path, now: Path) -> str:
    with suppress(*snapshots.READ_ERRORS):
        if names := progress.listed(changed_files(then, now)):
            return f"the code has changed ({names}). List what no job reads in .packjobignore"
    return "the image, the inputs, the outputs or the mounts have changed"


def _files(code: Path) -> dict[str, str]:
    """Return each file's hash and each link's target, by name."""
    return {n: it.content for n, it in snapshots.files(code).items() if n not in _NOT_CODE}


def _by_place(inputs: dict[str, Blob]) -> list[tuple[str, str]]:
    return sorted((paths.place(path), blob.sha256) for path, blob in inputs.items())
