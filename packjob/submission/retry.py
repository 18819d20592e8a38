"""Submit a run's unfinished units again, with the code that they had or with today's."""

from dataclasses import dataclass, replace

from packjob import progress
from packjob.backends.job_status import State
from packjob.build.lock import cuda
from packjob.errors import InputError
from packjob.runs import code_versions
from packjob.runs.record import RunRecord
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec import paths
from packjob.spec.plan import Plan, with_gpu_fit
from packjob.spec.planning import fitting, time_limits
from packjob.spec.resources import Request
from packjob.spec.site import Site
from packjob.spec.units import Unit
from packjob.store.cache import Cache
from packjob.store.oci import Image
from packjob.submission import run_inputs
from packjob.submission.bundle import JobBundle, merge_inputs
from packjob.submission.job import Built, Job
from packjob.submission.new_code import building
from packjob.submission.pipeline import SubmitRequest
from packjob.submission.recording import ExistingRun
from packjob.submission.restore.images import check_trusted, restore_images
from packjob.submission.restore.inputs import InputRestorer
from packjob.submission.steps import code as step_code
from packjob.submission.steps import retrying
from packjob.submission.target import Target

MAX_NAMED = 3


def request(run: Run, changes: Request, new_code: bool = False) -> SubmitRequest | None:
    """Return None if no unit needs a retry. A queued one does if its request or code changes."""
    if run.record.plan.is_shell:
        raise InputError(
            f"run {run.path.name} was a shell. Name another run, or start a new `packjob shell`."
        )
    if not (chosen := _chosen(run, changes, new_code)):
        return None
    record = run.record
    site, fits = Site.load(record.site), list(map(cuda.fit, record.locks))
    units = [
        _within_time_limit(unit, site, bool(record.plan.of_step(unit.step).checkpoint))
        for unit, _ in chosen
    ]
    locks = [lock for _, lock in chosen]
    plan = with_gpu_fit(
        replace(record.plan, units=units), site, record.locks[0].platform, [fits[n] for n in locks]
    )
    source = _RetrySource(run.select([unit.name for unit in units]), new_code)
    return SubmitRequest(plan, site, source, ExistingRun(run), record.scheduler, record.runtime)


def _chosen(run: Run, changes: Request, new_code: bool) -> list[tuple[Unit, int]]:
    """Return the units to submit, each with the index of its lock.

    The changes are meant for the failure, and apply to a step behind it only if that is named.
    """
    statuses, units = run.status(), {}
    is_whole = len(statuses) == len(run.record.units)
    for status in (s for s in statuses if s.state not in (State.DONE, State.RUNNING)):
        planned = status.run_unit.planned
        unit = planned if status.blocker and is_whole else fitting.resized(planned, changes)
        if status.state != State.QUEUED or unit != planned or new_code:
            units[unit.name] = unit
    if new_code and (count := sum(status.state == State.RUNNING for status in statuses)):
        progress.say(
            f"Still running with the code from before: {progress.counted(count, 'unit')}. "
            "To change that, use `packjob cancel` and then retry."
        )
    if run.graph and units:
        statuses = run.select([]).status()
        names = retrying.with_dependencies(run.graph, statuses, units)
        units = {s.name: s.run_unit.planned for s in statuses if s.name in names} | units
    return [(units[s.name], s.run_unit.record.lock) for s in statuses if s.name in units]


def _within_time_limit(unit: Unit, site: Site, can_resume: bool) -> Unit:
    time_s = time_limits.applied(unit.resources, site, can_resume).time_s
    is_same = time_s == unit.resources.time_s
    return unit if is_same else fitting.resized(unit, Request.model_construct(time=time_s))


@dataclass(frozen=True)
class _RetrySource:
    run: Run  # with only the units to retry
    takes_new_code: bool

    def build(self, plan: Plan, target: Target, cache: Cache) -> Built:
        """Everything that can refuse the retry comes before the waiting jobs are cancelled."""
        run, record = self.run, self.run.record
        _check_site(run, target)
        chosen = replace(record, plan=plan, units=[unit.record for unit in run.units])
        if self.takes_new_code:
            built = building.build(run, plan, target, cache)
        else:
            built = self._restored(chosen, cache)
        for step in chosen.by_step():
            absent = {path: blob for path, blob in step.inputs.items() if not cache.has(blob)}
            # A user who has changed an input too has to be told that the job gets the old one.
            checked = step.inputs if self.takes_new_code else absent
            for lost in InputRestorer(run.project, [run], cache, target).restore(step, checked):
                remedy = f"Restore it, or use `packjob submit --from {record.run}`."
                raise InputError(f"{lost}. {remedy}")

        ready, jobs = {job.unit.name: job for job in built.jobs}, []
        for status in _cancel_waiting(run):
            unit = status.run_unit
            names = plan.of_step(unit.planned.step).checkpoint
            saved = run_inputs.RunInputs(target, cache).checkpoint(run, unit, names)
            inputs = merge_inputs(unit.attempt.inputs, saved)
            jobs.append(replace(ready[unit.name], attempt=status.attempts + 1, inputs=inputs))
        for each in plan.by_step():
            own = [job for job in jobs if job.unit.step == each.units[0].step]
            _report_checkpoints(own, each.checkpoint)
        built = replace(built, jobs=jobs)
        if run.graph:
            bundles = step_code.bundles(built.bundle, plan, record.step_inputs, cache)
            built = replace(built, steps=retrying.steps_of(run, run.graph, bundles))
        if self.takes_new_code:
            building.set_hashes(run, built, cache)
        return built

    def _restored(self, chosen: RunRecord, cache: Cache) -> Built:
        """Give each unit the code and the image of its last attempt."""
        run, bundles, images = self.run, {}, dict[str, Image]()
        check_trusted(chosen, cache)
        for index, part in code_versions.split(chosen).items():
            bundles[index] = own = JobBundle.of_code(run.path, part, part.code, cache)
            images |= restore_images(part, own.code, run.project, cache, must_match=True)
        jobs = [
            Job(planned, chosen.locks[unit.lock], images[unit.image], code=unit.code)
            for unit, planned in zip(chosen.units, chosen.plan.units, strict=True)
        ]
        return Built(chosen.plan, bundles.pop(max(bundles)), jobs, older=bundles)


def _cancel_waiting(run: Run) -> list[UnitStatus]:
    """Return the units once none is in the queue, except those that became done meanwhile."""
    if waiting := [unit for unit in run.status() if not unit.state.is_final]:
        first, *others = waiting
        more = f" and {len(others)} more" if others else ""
        progress.say(f"Removing the {first.state} job {first.job_id}{more}")
        run.cancel()
    return [
        unit for unit in run.follow(lambda unit: unit.state.is_final) if unit.state != State.DONE
    ]


def _report_checkpoints(jobs: list[Job], checkpoint: list[str]) -> None:
    for name in checkpoint:
        fresh = [job for job in jobs if name not in map(paths.place, job.inputs)]
        if len(fresh) < len(jobs):
            progress.say(f"Going on from the checkpoint {name}")
        if fresh:
            units = ", ".join(job.unit.name for job in fresh[:MAX_NAMED])
            more = f" and {len(fresh) - MAX_NAMED} more" if fresh[MAX_NAMED:] else ""
            progress.say(f"No checkpoint is left at {name} for {units}{more}: starting without it")


def _check_site(run: Run, target: Target) -> None:
    """Refuse a retry that would go elsewhere, since all of a run's units share one folder."""
    then, now, name = run.transport.login, target.transport.login, run.path.name
    place = target.site.document.place
    if (then is None) != (now is None):
        raise InputError(
            f"{place('ssh')}: it has changed since run {name} was submitted. "
            f"Put it back, or make a new run with `packjob rerun {name}`."
        )
    if then is None and not run.is_in_place:
        raise InputError(
            f"run {name} works in {run.site_folder}, of which this is a copy. Retry it in that "
            f"project, or go on here with `packjob submit --from {name}`."
        )
    if then is None or now is None:
        return
    target.backend.check_retry(name, then, target.site)
    retried = {unit.name for unit in run.units}
    others = (unit for unit in run.select([]).units if unit.name not in retried)
    if then.store != now.store and not all(map(run.is_fetched, others)):
        raise InputError(
            f"{place('store')}: the other units of run {name} are in {then.store}. Put that back, "
            f"or first fetch them with `packjob fetch {name}`."
        )
