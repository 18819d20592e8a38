"""Build a submission from the project's files as they are now."""

import difflib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import platforms, progress
from packjob.build.image import checked
from packjob.build.image.build import build
from packjob.build.lock import cuda, environment_spec, generated, lockfile
from packjob.build.lock.sources import Sources
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.run import Run
from packjob.runtimes import agent_zip
from packjob.spec import paths
from packjob.spec.plan import Plan, with_gpu_fit
from packjob.spec.project import Project
from packjob.store.cache import Cache
from packjob.submit import gpu_warnings, run_inputs
from packjob.submit.bundle import JobBundle
from packjob.submit.job import Built, Job
from packjob.submit.recording import NewRun
from packjob.submit.skip_done import matching
from packjob.submit.skip_done.staleness import StalenessCheck
from packjob.submit.target import Target


@dataclass(frozen=True)
class ProjectSource:
    project: Project
    from_run: str | None = None  # the jobs start at this run's checkpoints
    unfinished_inputs: bool = False
    skip_done: bool = False
    assume_unchanged: bool = False
    is_dry_run: bool = False

    def new_run(self) -> NewRun:
        name = self.project.run or folder.new_name()
        return NewRun(self.project.folder, self.project.name, name)

    def build(self, plan: Plan, target: Target, cache: Cache) -> Built:
        """The inputs come first, since a mistake in them should not cost a build."""
        project = self.project
        _refuse_misspelt_script(project.folder, plan)
        earlier = run_inputs.RunInputs(target, cache, self.unfinished_inputs, self.is_dry_run)
        from_runs = earlier.inputs(project.folder, plan)
        bundle = JobBundle.pack(project, plan, cache).with_inputs(from_runs)
        bundle.check_collisions(plan, cache)
        checkpoints = {}
        if self.from_run:
            run = Run(folder.find(project.folder, self.from_run))
            checkpoints = earlier.starting_points(run, plan)

        plan, jobs = _build_images(project, plan, target, cache)
        bundle = bundle.with_libraries(project, plan, [job.locked for job in jobs], cache)
        bundle = replace(
            bundle,
            agent=agent_zip.with_bytecode(bundle.agent, jobs[0].locked, cache),
            code=generated.add(bundle.code, _sources(project, plan, jobs, cache), cache),
        )
        for job in jobs:
            job.inputs = checkpoints.get(job.unit.name, {})
        built = Built(plan, bundle, jobs)
        return self._without_done(built, target, cache) if self.skip_done else built

    def _without_done(self, built: Built, target: Target, cache: Cache) -> Built:
        hashes = matching.hashes(built.plan, built.jobs, built.bundle, cache)
        check = StalenessCheck(built.plan, target, self.assume_unchanged, self.is_dry_run)
        code = cache.path(built.bundle.code.sha256)
        skipped = matching.done(self.project.folder, built.jobs, hashes, code, check)
        progress.say(f"Done already: {len(skipped)} of {progress.counted(len(built.jobs), 'unit')}")
        names = {each.name for each in skipped}
        jobs = [job for job in built.jobs if job.unit.name not in names]
        plan = replace(built.plan, units=[job.unit for job in jobs])
        return Built(plan, built.bundle, jobs, skipped)


def _sources(project: Project, plan: Plan, jobs: list[Job], cache: Cache) -> list[Sources]:
    """Return those of each environment that has packages of the project's own."""
    if not (locks := {job.locked.name: job.locked for job in jobs if job.locked.own}):
        return []
    specs = {spec.name: spec for spec in environment_spec.of_units(project, plan)}
    return [Sources(specs[name], locked, cache) for name, locked in locks.items()]


def _refuse_misspelt_script(project: Path, plan: Plan) -> None:
    """Refuse `python X.py` if nothing supplies X.py, and the project has a similar file."""
    supplied = [Path(paths.place(path)) for path in (*plan.inputs, *plan.urls, *plan.checkpoint)]
    for name in {u.command[1] for u in plan.units if u.command[0] == "python" and u.command[1:]}:
        script = Path(name)
        if script.suffix != ".py" or script.is_absolute() or os.path.lexists(project / script):
            continue
        others = [path.name for path in (project / script).parent.glob("*.py")]
        nearest = difflib.get_close_matches(script.name, others, n=1, cutoff=0.8)
        if nearest and not any(map(script.is_relative_to, supplied)):
            raise InputError(
                f'the project has no {script}. Did you mean "{script.with_name(nearest[0])}"?'
            )


def _build_images(
    project: Project, plan: Plan, target: Target, cache: Cache
) -> tuple[Plan, list[Job]]:
    """Lock and build each unit's environment. The plan gains what the locks need of a GPU."""
    usual = platforms.DEFAULT if target.backend.capabilities.has_nodes else platforms.of_processor()
    platform = plan.platform or usual
    of_units = environment_spec.of_units(project, plan)
    specs = {spec.name: spec for spec in of_units}
    # A job on this machine shows a failed import at once, and costs no time in a queue.
    may_refuse = target.backend.capabilities.has_nodes
    locks = {}
    for name, spec in specs.items():
        locked = lockfile.ensure(spec, platform, cache)
        locked = checked.lock(spec, locked, cache, nix=plan.nix, may_refuse=may_refuse)
        locks[name] = lockfile.as_nix(locked, plan.nix)
    fits = {name: cuda.fit(locked) for name, locked in locks.items()}
    plan = with_gpu_fit(plan, target.site, platform, [fits[spec.name] for spec in of_units])
    images = {name: build(specs[name], locked, cache) for name, locked in locks.items()}
    pairs = list(zip(plan.units, (spec.name for spec in of_units), strict=True))
    requests = {(name, unit.max_gpu_role.resources) for unit, name in pairs}
    warnings = {gpu_warnings.on_gpus(request, locks[name], cache) for name, request in requests}
    for warning in filter(None, warnings):
        progress.say(warning)
    return plan, [Job(unit, locks[name], images[name]) for unit, name in pairs]
