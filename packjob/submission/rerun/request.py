"""Make the request that repeats a past run, or an export, as a new run."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packjob import plugins, progress
from packjob.build.lock import cuda
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.record import Origin, RunRecord
from packjob.runs.results.published import Published
from packjob.runs.unit import within_steps
from packjob.spec import plan as plans
from packjob.spec.flags import Flags
from packjob.spec.plan import Plan
from packjob.spec.planning import fitting
from packjob.spec.site import Site
from packjob.store.cache import Blob, Cache
from packjob.submission.bundle import JobBundle
from packjob.submission.export import reader
from packjob.submission.job import Built, Job
from packjob.submission.pipeline import SubmitRequest
from packjob.submission.recording import NewRun
from packjob.submission.rerun import destination, trust
from packjob.submission.rerun.destination import Destination
from packjob.submission.restore.images import check_trusted, has_cached_images
from packjob.submission.restore.inputs import InputRestorer
from packjob.submission.restore.original import Original, renamed
from packjob.submission.steps import code as step_code
from packjob.submission.steps.reuse import Reuse
from packjob.submission.target import Target


@dataclass(frozen=True)
class RerunOptions:
    """What is to differ from the original run."""

    site: str | None = None
    scheduler: str | None = None
    runtime: str | None = None
    units: Sequence[str] = ()
    steps: Sequence[str] = ()
    changes: Flags = field(default_factory=lambda: Flags.parse({}))
    is_trusted: bool = False
    takes_current_inputs: bool = False
    is_dry_run: bool = False
    label: str | None = None
    tags: Sequence[str] = ()


def request(project: Path, wanted: str, options: RerunOptions, cache: Cache) -> SubmitRequest:
    """`wanted` is the name of one of the project's runs, or the path of an export."""
    original, origin, published = _open(project, wanted, options, cache)
    record, name = original.record, folder.new_name()
    site, scheduler, runtime = _destination(original, options)

    plan = trust.apply(record.plan, options.is_trusted) if original.is_export else record.plan
    plan = _plan_for_site(plan, record, site, options.changes)
    if not original.is_export:
        _report_changes(record.plan, plan)
    source = _RerunSource(project, name, original, origin, options)
    run = NewRun(project, record.project, name, origin, published=published)
    return SubmitRequest(renamed(plan, record.run, name), site, source, run, scheduler, runtime)


@dataclass(frozen=True)
class _RerunSource:
    project: Path
    run: str  # the name of the new one
    original: Original
    origin: Origin
    options: RerunOptions

    def build(self, plan: Plan, target: Target, cache: Cache) -> Built:
        original, record, file = self.original, self.original.record, self.origin.file
        if original.is_export:
            trust.check_steps(plan, target.backend, self.options.is_trusted)
            trust.report_access(plan, target.backend)
        if file and not has_cached_images(record, cache) and Path(file).is_file():
            reader.load(Path(file), cache)
        if not (original.is_export or self.options.is_trusted):
            check_trusted(record, cache)
        restorer = InputRestorer(
            self.project, original.runs, cache, target, self.options.is_dry_run
        )
        substitutes = self._substitutes(restorer)
        images = original.restore_images(self.project, cache, must_match=False)

        def available(inputs: dict[str, Blob]) -> dict[str, Blob]:
            return {path: substitutes.get(blob, blob) for path, blob in inputs.items()}

        bundle = JobBundle.of_record(record, original.code, cache)
        *earlier, _ = original.by_code().items()
        older = {index: JobBundle.of_record(it.record, it.code, cache) for index, it in earlier}
        jobs = [
            Job(new, record.locks[old.lock], images[old.image], 1, inputs, code=old.code)
            for new, old in zip(plan.units, record.units, strict=True)
            for inputs in [available(old.attempts[0].inputs)]
        ]
        bundle = replace(bundle, inputs=available(record.inputs))
        built = Built(plan, bundle, jobs, older=older, earlier_code=record.earlier_code)
        if not plan.steps:
            return built
        by_step = {step: available(each) for step, each in record.step_inputs.items()}
        bundles = step_code.bundles(bundle, plan, by_step, cache)
        return Reuse(self.project, self.run, cache, "this is a rerun").applied(built, bundles)

    def _substitutes(self, restorer: InputRestorer) -> dict[Blob, Blob]:
        """Return the current content of each input that is lost, if the user allows that."""
        missing, is_allowed = (
            self.original.restore_inputs(restorer),
            self.options.takes_current_inputs,
        )
        if fatal := [lost for lost in missing.values() if not (lost.now and is_allowed)]:
            remedy = ""
            if all(lost.now for lost in fatal):
                remedy = ", or pass --current-inputs to run with what is there now"
            if not self.original.is_export:
                raise InputError(f"{'; '.join(map(str, fatal))}. Restore that{remedy}.")
            states = (f"{it.path} {'differs here' if it.now else 'is not here'}" for it in fatal)
            raise InputError(
                f"the export was written without its inputs, and {', '.join(states)}. "
                f"Put what the run had in this folder{remedy}."
            )
        for lost in missing.values():
            progress.say(
                f"Warning: the input {lost.path} has changed since. Using it as it is now."
            )
        return {blob: lost.now for blob, lost in missing.items() if lost.now}


def _open(
    project: Path, wanted: str, options: RerunOptions, cache: Cache
) -> tuple[Original, Origin, Published | None]:
    if path := folder.export_named(project, wanted):
        original = (export := reader.load(path, cache)).original
        original = original.select(within_steps(original.record, options.steps, options.units))
        return original, Origin(original.record.run, str(path.absolute())), export.published
    original = Original.of_run(folder.find(project, wanted), cache, options.units, options.steps)
    earlier = original.record.origin
    return original, Origin(original.record.run, earlier.file if earlier else None), None


def _destination(original: Original, options: RerunOptions) -> Destination:
    name, scheduler, runtime = options.site, options.scheduler, options.runtime
    if not original.is_export:
        return destination.of_rerun(original.record, name, scheduler, runtime)
    site = Site.load(name) if scheduler == plugins.LOCAL else Site.chosen(name)
    return Destination(site, scheduler, runtime)


def _plan_for_site(plan: Plan, record: RunRecord, site: Site, changes: Flags) -> Plan:
    platform = record.locks[0].platform
    if site.file.platform not in (None, platform):
        raise InputError(
            f"{site.document.place('platform')}: the image of run {record.run} is for {platform}. "
            "Choose a site of that platform."
        )
    plan = replace(plan, units=[fitting.resized(unit, changes) for unit in plan.units])
    plan = plans.with_account(plan, changes.account)
    fits = list(map(cuda.fit, record.locks))
    unit_fits = [fits[unit.lock] for unit in record.units]
    return plans.with_gpu_fit(plans.for_site(plan, site), site, platform, unit_fits)


def _report_changes(then: Plan, now: Plan) -> None:
    """Say what the job will see differently, although its code and image are the same."""
    variables = {name for name, _ in then.units[0].env.items() ^ now.units[0].env.items()}
    targets = {mount.target for mount in {*then.mounts} ^ {*now.mounts}}
    if differing := [*sorted(variables), *(f"the mount at {path}" for path in sorted(targets))]:
        progress.say(f"What the site gives the job differs from then: {', '.join(differing)}")
    for url in now.urls:
        progress.say(f"The input {url} has no hash, so it may have changed since.")
