"""From a past run, or an export, to the submission of a new run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from packjob import progress
from packjob.build.lock import cuda
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.record import Origin, RunRecord
from packjob.spec import plan as plans
from packjob.spec.flags import Flags
from packjob.spec.plan import Plan
from packjob.spec.planning import fitting
from packjob.spec.site import Site, path_of
from packjob.store.cache import Blob, Cache
from packjob.submit import secrets
from packjob.submit.bundle import JobBundle
from packjob.submit.export import validation
from packjob.submit.jobs import Load
from packjob.submit.pipeline import Identity, Submission
from packjob.submit.rerun import trust
from packjob.submit.rerun.original import Original, renamed
from packjob.submit.restore import images as rebuilding
from packjob.submit.restore.inputs import Search
from packjob.submit.target import Target


@dataclass(frozen=True)
class Choices:
    """What the command line says."""

    site: str | None
    scheduler: str | None
    runtime: str | None
    units: Sequence[str]
    changes: Flags
    is_trusted: bool
    takes_current_inputs: bool
    is_dry_run: bool


def prepare(project: Path, wanted: str, choices: Choices, cache: Cache) -> Submission:
    """`wanted` names a run of the project, or an export."""
    original, origin = _opened(project, wanted, cache)
    original = original.select(choices.units)
    receipt, is_foreign = original.record, not original.runs
    site, kind, runtime = _destination(receipt, choices, is_foreign)

    plan = trust.settled(receipt.plan, choices.is_trusted) if is_foreign else receipt.plan
    plan = _planned(plan, receipt, site, choices.changes)
    if not is_foreign:
        _tell_changes(receipt.plan, plan)
    plan = renamed(plan, receipt.run, name := folder.new_name(datetime.now(UTC)))
    secrets.values(plan)
    target = Target.validated(plan, site, receipt.project, kind, runtime)
    if is_foreign:
        trust.tell_of_site(plan, target.backend)

    if origin.file and not rebuilding.is_cached(receipt, cache) and Path(origin.file).is_file():
        validation.admit(Path(origin.file), cache)
    if not (is_foreign or choices.is_trusted):
        rebuilding.check_own(receipt, cache)
    search = Search(project, original.runs, cache, target, choices.is_dry_run)
    today = _substitutes(original, search, choices)
    images = rebuilding.images(receipt, original.code, project, cache)

    def given(inputs: dict[str, Blob]) -> dict[str, Blob]:
        return {path: today.get(blob, blob) for path, blob in inputs.items()}

    cargo = JobBundle.recorded(replace(receipt, inputs=given(receipt.inputs)), original.code, cache)
    loads = [
        Load(unit, receipt.locks[old.lock], images[old.image], inputs=given(old.attempts[0].inputs))
        for unit, old in zip(plan.units, receipt.units, strict=True)
    ]
    identity = Identity(project, receipt.project, name, origin)
    return Submission(identity, target, plan, cargo, loads, cache)


def _opened(project: Path, wanted: str, cache: Cache) -> tuple[Original, Origin]:
    if (path := Path(wanted)).is_file():
        original = validation.admit(path, cache)
        return original, Origin(original.record.run, str(path.absolute()))
    if path.suffix:
        raise InputError(f"{wanted}: there is no such file. Name an export, or a run.")
    original = Original.of_run(folder.find(project, wanted), cache)
    earlier = original.record.origin
    return original, Origin(original.record.run, earlier.file if earlier else None)


def _destination(
    receipt: RunRecord, choices: Choices, is_foreign: bool
) -> tuple[Site, str | None, str | None]:
    """The site, the scheduler and the runtime. Each is the run's while those before it are."""
    name, kind, runtime = choices.site, choices.scheduler, choices.runtime
    if is_foreign:
        return Site.load(name) if kind == "local" else Site.chosen(name), kind, runtime
    if not name and (kind != "local" or receipt.scheduler == "local"):
        name = receipt.site
        if name and not path_of(name).is_file():
            if kind == "local":
                return Site(), kind, runtime
            raise InputError(
                f'run {receipt.run} was on the site "{name}", and {path_of(name)} is gone. '
                "Name another with --site, or pass --scheduler local."
            )
    if name == receipt.site and kind in (None, receipt.scheduler):
        kind, runtime = receipt.scheduler, runtime or receipt.runtime
    return Site.load(name), kind, runtime


def _planned(plan: Plan, receipt: RunRecord, site: Site, changes: Flags) -> Plan:
    platform = receipt.locks[0].platform
    if site.file.platform not in (None, platform):
        raise InputError(
            f"{site.document.place('platform')}: the image of run {receipt.run} is for {platform}. "
            "Choose a site of that platform."
        )
    plan = replace(
        plan,
        units=[fitting.resized(unit, changes) for unit in plan.units],
        own_account=changes.account or plan.own_account,
    )
    fits = list(map(cuda.fit, receipt.locks))
    own_fits = [fits[unit.lock] for unit in receipt.units]
    return plans.with_gpu_fit(plans.for_site(plan, site), site, platform, own_fits)


def _tell_changes(then: Plan, now: Plan) -> None:
    """In what the job sees of its site."""
    variables = {name for name, _ in then.units[0].env.items() ^ now.units[0].env.items()}
    targets = {mount.target for mount in {*then.mounts} ^ {*now.mounts}}
    if differing := [*sorted(variables), *(f"the mount at {path}" for path in sorted(targets))]:
        progress.say(f"What the site gives the job differs from then: {', '.join(differing)}")
    for url in now.urls:
        progress.say(f"The input {url} has no hash, so it may have changed since.")


def _substitutes(original: Original, search: Search, choices: Choices) -> dict[Blob, Blob]:
    """Today's content in place of each input that is lost."""
    losses = original.losses(search)
    if fatal := [
        loss for loss in losses.values() if not (loss.now and choices.takes_current_inputs)
    ]:
        remedy = ""
        if all(loss.now for loss in fatal):
            remedy = ", or pass --current-inputs to run with what is there now"
        if original.runs:
            raise InputError(f"{'; '.join(map(str, fatal))}. Restore that{remedy}.")
        states = (f"{loss.path} {'differs here' if loss.now else 'is not here'}" for loss in fatal)
        raise InputError(
            f"the export was written without its inputs, and {', '.join(states)}. "
            f"Put what the run had in this folder{remedy}."
        )
    for loss in losses.values():
        progress.say(f"Warning: the input {loss.path} has changed since. Using it as it is now.")
    return {blob: loss.now for blob, loss in losses.items() if loss.now}
