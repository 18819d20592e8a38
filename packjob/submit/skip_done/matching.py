"""Which units an earlier run has done already, with the very same inputs."""

import hashlib
import tarfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packjob import progress, records
from packjob.backends.job_status import State
from packjob.build.lock import lockfile
from packjob.errors import PackjobError
from packjob.runs import folder
from packjob.runs.layout import RunLayout
from packjob.runs.record import Skipped
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec import paths, project
from packjob.spec.plan import Plan
from packjob.store.cache import Blob, Cache
from packjob.submit.bundle import JobBundle
from packjob.submit.job import Job
from packjob.submit.skip_done.staleness import Judge

MOST_NAMED = 3

# What these say of a unit is in its own hash, its image or the other files.
_NOT_CODE = (project.FILE, lockfile.FILE, ".packjobignore", ".gitignore")


def hashes(plan: Plan, loads: Sequence[Job], cargo: JobBundle, cache: Cache) -> list[str]:
    common = _common(plan, cargo, cache)
    texts = (
        f"{common} {each.unit.hash} {each.image.config.sha256} {_by_place(each.inputs)}"
        for each in loads
    )
    return [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]


def done(
    project_folder: Path, loads: Sequence[Job], own: Sequence[str], code: Path, judge: Judge
) -> list[Skipped]:
    """`own` has each unit's hash. The newest run that has done a unit counts."""
    wanted = {key: load.unit.name for key, load in zip(own, loads, strict=True)}
    planned = {load.unit.hash: key for key, load in zip(own, loads, strict=True)}
    found: dict[str, Skipped] = {}
    near: dict[Path, set[str]] = {}
    for path in reversed(folder.every(project_folder)):
        try:
            run = Run(path)
            near[path] = {
                planned[m.planned.hash]
                for m in run.units
                if m.planned.hash in planned and m.record.hash not in wanted
            }
            names = [
                m.name for m in run.units if m.record.hash in wanted and m.record.hash not in found
            ]
            for unit in _reusable(run, names, judge):
                key = unit.run_unit.record.hash
                found[key] = Skipped(wanted[key], path.name, unit.name)
        except PackjobError as error:
            progress.say(f"Run {path.name} does not count: {error}")
    for path in [path for path, keys in near.items() if keys - found.keys()][:1]:
        progress.say(f"Run {path.name} does not count: {_change(path, code)}.")
    return [found[key] for key in own if key in found]


def _reusable(run: Run, names: list[str], judge: Judge) -> list[UnitStatus]:
    """Give those of the named units that are done and still count, and say why others do not."""
    if judge.is_dry_run and names and not all(map(run.is_fetched, run.select(names).units)):
        progress.say(f"A dry run does not ask the site which units run {run.path.name} has done.")
        return []
    units = [u for u in run.select(names).status() if u.state == State.DONE] if names else []
    stale = judge.stale(run, units) if units else {}
    for reason, count in Counter(stale.values()).items():
        part = f" for {progress.counted(count, 'unit')}" if count < len(units) else ""
        progress.say(f"Run {run.path.name} does not count{part}: {reason}.")
    return [unit for unit in units if unit.name not in stale]


def _common(plan: Plan, cargo: JobBundle, cache: Cache) -> str:
    """What all units share. It is remembered, since it takes a reading of the whole snapshot."""
    rest = [_by_place(cargo.inputs), plan.urls, plan.outputs, plan.mounts]
    key = records.fingerprint([cargo.code, _NOT_CODE, rest])
    if (known := cache.get_json("common", key)) is None:
        known = records.fingerprint([_files(cache.path(cargo.code.sha256)), *rest])
        cache.put_json("common", key, known)
    return str(known)


def _change(run: Path, code: Path) -> str:
    with suppress(OSError, tarfile.TarError):
        then, now = _files(run / RunLayout.CODE), _files(code)
        if changed := sorted({name for name, _ in then.items() ^ now.items()}):
            names = ", ".join(changed[:MOST_NAMED])
            if len(changed) > MOST_NAMED:
                names += " and more"
            return f"the code has changed ({names}). List what no job reads in .packjobignore"
    return "the image, the inputs, the outputs or the mounts have changed"


def _files(code: Path) -> dict[str, str]:
    """By name, each file's hash and each link's target."""
    found = {}
    with tarfile.open(code) as tar:
        for member in tar:
            if member.name in _NOT_CODE or member.isdir():
                continue
            file = tar.extractfile(member) if member.isfile() else None
            found[member.name] = (
                hashlib.sha256(file.read()).hexdigest() if file else member.linkname
            )
    return found


def _by_place(inputs: dict[str, Blob]) -> list[tuple[str, str]]:
    return sorted((paths.place(path), blob.sha256) for path, blob in inputs.items())
