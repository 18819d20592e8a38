"""Pack today's code and build today's images for the units of an existing run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packjob import progress
from packjob.errors import InputError
from packjob.runs import snapshots
from packjob.runs.record import Code
from packjob.runs.run import Run
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.spec.project import Overrides, Project
from packjob.store.cache import Cache
from packjob.submission.bundle import JobBundle
from packjob.submission.job import Built, Job
from packjob.submission.new_code import settings
from packjob.submission.project_source import ProjectSource
from packjob.submission.restore.images import unpacked_snapshot
from packjob.submission.skip_done import matching
from packjob.submission.steps import code as step_code
from packjob.submission.steps.fingerprints import Fingerprints, Result
from packjob.submission.target import Target


def build(run: Run, plan: Plan, target: Target, cache: Cache) -> Built:
    """`plan` has the units to retry. Their jobs have no attempt and no checkpoint yet."""
    record, retried = run.record, {unit.name: unit for unit in plan.units}
    _check_origin(run)
    project = _project(run, plan)
    # All units count, since the lock has what each of them imports.
    whole = replace(plan, units=[retried.get(u.name, u.planned) for u in run.select([]).units])
    with unpacked_snapshot(_snapshot(run, record.code), cache) as folder:
        whole = settings.with_todays_environments(whole, Project.load(folder), project)
    with unpacked_snapshot(_snapshot(run, record.codes[0]), cache) as folder:
        settings.report_changes(Project.load(folder), project, record.run)
    built = ProjectSource(project, reuses=False).build(_without_inputs(whole), target, cache)
    bundle = replace(built.bundle, inputs=record.inputs)
    for step in record.by_step():
        own = step_code.of_step(bundle.code, step.plan, cache)
        replace(bundle, code=own, inputs=step.inputs).check_collisions(step.plan, [], cache)

    code, index = bundle.as_code(whole.environments, cache), len(record.codes)
    if (known := _index(run, code, built.jobs)) is not None:
        code, index = record.codes[known], known
        bundle = JobBundle.of_code(run.path, record, code, cache)
    jobs = [replace(job, code=index, hash="") for job in built.jobs if job.unit.name in retried]
    _report(run, code, jobs, cache.path(bundle.code.sha256))
    plan = replace(whole, units=[job.unit for job in jobs])
    return Built(plan, bundle, jobs, new_code=code if known is None else None)


def set_hashes(run: Run, built: Built, cache: Cache) -> None:
    """Hash the jobs whose code changes, so that --skip-done and steps take them for no other's.

    A hash covers the checkpoint, so a job that goes on from the old code's work matches no new one.
    """
    record, before = run.record, {unit.name: unit.record.code for unit in run.units}
    changed = [job for job in built.jobs if job.code != before[job.unit.name]]
    if not built.steps:
        keys = matching.hashes(record.plan, changed, built.bundle, cache)
        for job, key in zip(changed, keys, strict=True):
            job.hash = key
        return
    graph = built.steps.graph
    results = {
        unit.name: Result(**vars(unit.reused)) if unit.reused else Result(record.run, unit.name)
        for unit in record.units
    }
    for step, bundle in built.steps.bundles.items():
        hasher = Fingerprints(graph.plans[step], bundle, graph.links[step], results, cache)
        for job in (job for job in changed if job.unit.step == step):
            job.hash = hasher.of(job, record.run)


def _check_origin(run: Run) -> None:
    record = run.record
    if record.origin and record.origin.file:
        raise InputError(
            f"--new-code: the code of run {record.run} came from {record.origin.file}, and not "
            "from this project. Retry it without the flag, or use `packjob submit`."
        )
    if record.has_calls:
        raise InputError(
            f"--new-code: run {record.run} has calls that a Python program made, and their "
            "functions are part of its code. Run that program again."
        )


def _project(run: Run, plan: Plan) -> Project:
    """The run's inputs and checkpoints stay out of the code, whatever packjob.yaml says today."""
    inputs = [path for path in plan.inputs if paths.place(path) == path]
    project = Project.load(run.project, Overrides(run=run.record.run))
    return replace(project, left_out=[*inputs, *plan.checkpoint])


def _snapshot(run: Run, code: Code) -> Path:
    return snapshots.path(run.path, code.snapshot)


def _without_inputs(plan: Plan) -> Plan:
    return replace(plan, inputs=[], pinned=[], steps=list(map(_without_inputs, plan.steps)))


def _index(run: Run, code: Code, jobs: Sequence[Job]) -> int | None:
    """Find the same files among the code that the run's units have, with the same images."""
    images, units = {job.unit.name: job.image.config.digest for job in jobs}, run.record.units
    for index in sorted({unit.code for unit in units}, reverse=True):
        known = run.record.codes[index]
        is_same = code.code_hash == (known.code_hash or snapshots.code_hash(_snapshot(run, known)))
        if is_same and all(u.content == images[u.name] for u in units if u.code == index):
            return index
    return None


def _report(run: Run, code: Code, jobs: Sequence[Job], snapshot: Path) -> None:
    units, codes = {unit.name: unit.record for unit in run.units}, run.record.codes
    changes = set[str]()
    for index in {unit.code for unit in units.values()}:
        then, now = snapshots.files(_snapshot(run, codes[index])), snapshots.files(snapshot)
        changes.update(name for name, _ in then.items() ^ now.items())
    has_new_image = any(job.image.config.digest != units[job.unit.name].content for job in jobs)
    if names := ["the image"] * has_new_image + sorted(changes):
        name = snapshots.short_hash(run.path, code)
        progress.say(f"Using today's code, {name}, which differs in {progress.listed(names)}")
    else:
        progress.say("Warning: the code and the image have not changed since the last attempt.")
