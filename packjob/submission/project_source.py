"""Build a submission from the project's files as they are now."""

import difflib
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packjob import progress
from packjob.build.lock import environment_spec, generated
from packjob.build.lock.sources import Sources
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.run import Run
from packjob.runtimes import agent_zip
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.spec.step_graph import Graph
from packjob.store.cache import Blob, Cache
from packjob.submission import images, run_inputs
from packjob.submission.bundle import JobBundle, pack_inputs
from packjob.submission.job import Built, Job
from packjob.submission.recording import NewRun
from packjob.submission.skip_done import matching
from packjob.submission.skip_done.staleness import StalenessCheck
from packjob.submission.steps import code as step_code
from packjob.submission.steps.reuse import Reuse
from packjob.submission.target import Target


@dataclass(frozen=True)
class ProjectSource:
    project: Project
    from_run: str | None = None  # the jobs start at this run's checkpoints
    unfinished_inputs: bool = False
    skip_done: bool = False
    assume_unchanged: bool = False
    is_dry_run: bool = False
    reuses: bool = True  # the results of a pipeline's unchanged steps
    may_build: bool = True  # if not, an error is raised where it would lock or build
    adapt: images.Adapter | None = None

    def new_run(self) -> NewRun:
        return NewRun(self.project.folder, self.project.name, self._run)

    def build(self, plan: Plan, target: Target, cache: Cache) -> Built:
        """The inputs come first, since a mistake in them should not cost a build."""
        project, graph = self.project, Graph(plan)
        earlier = run_inputs.RunInputs(target, cache, self.unfinished_inputs, self.is_dry_run)
        bundle = JobBundle.pack(project, cache)
        inputs = {
            each.units[0].step: self._inputs(each, bundle, graph, earlier, cache)
            for each in plan.by_step()
        }
        checkpoints = {}
        if self.from_run:
            run = Run(folder.find(project.folder, self.from_run))
            checkpoints = earlier.starting_points(run, plan)

        if not self.may_build:
            plan, jobs = images.find_all(project, plan, target, cache)
        else:
            plan, jobs = images.build_all(project, plan, target, cache, self.adapt)
        bundle = bundle.with_libraries(project, [job.locked for job in jobs], cache)
        bundle = replace(
            bundle,
            agent=agent_zip.with_bytecode(bundle.agent, jobs[0].locked, cache),
            code=generated.add(bundle.code, _sources(project, plan, jobs, cache), cache),
            inputs={path: blob for each in inputs.values() for path, blob in each.items()},
        )
        for job in jobs:
            job.inputs = checkpoints.get(job.unit.name, {})
        built = Built(plan, bundle, jobs)
        if plan.steps:
            refusal = None if self.reuses else "--no-reuse is given"
            bundles = step_code.bundles(bundle, plan, inputs, cache)
            return Reuse(project.folder, self._run, cache, refusal).applied(built, bundles)
        return self._without_done(built, target, cache) if self.skip_done else built

    @cached_property
    def _run(self) -> str:
        return self.project.run or folder.new_name()

    def _inputs(
        self,
        plan: Plan,
        whole: JobBundle,
        graph: Graph,
        earlier: run_inputs.RunInputs,
        cache: Cache,
    ) -> dict[str, Blob]:
        """Pack the inputs of the job or of one step, and check them against its code."""
        project = self.project.steps[plan.step.name] if plan.step else self.project
        _refuse_misspelt_script(project.folder, plan)
        if plan.step and plan.step.code is not None:
            step_code.check(whole.names(cache), plan, project.document.place("code"))
        from_runs = earlier.inputs(project.folder, plan)
        own = replace(whole, code=step_code.of_step(whole.code, plan, cache))
        own = own.with_inputs(pack_inputs(project, plan, cache)).with_inputs(from_runs)
        own.check_collisions(plan, graph.links[plan.step.name] if plan.step else [], cache)
        return own.inputs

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
    if not any(job.locked.own for job in jobs):
        return []
    pairs = zip(environment_spec.of_units(project, plan), jobs, strict=True)
    unique = {spec.name: (spec, job.locked) for spec, job in pairs if job.locked.own}
    return [Sources(spec, locked, cache) for spec, locked in unique.values()]


def _refuse_misspelt_script(project: Path, plan: Plan) -> None:
    """Refuse `python X.py` if nothing supplies X.py, and the project has a similar file."""
    written = (*plan.inputs, *plan.checkpoint, *(plan.step.inputs if plan.step else ()))
    supplied = [Path(paths.place(path)) for path in written]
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
