"""Another attempt at a run's units, from its own snapshot and images."""

from dataclasses import replace

from packjob import progress
from packjob.agent.protocol import attempt_folder
from packjob.backends.job_status import State
from packjob.build.lock import cuda
from packjob.errors import InputError
from packjob.runs import folder, location
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.fetch.manifest import FetchManifest
from packjob.runs.gc import needs
from packjob.runs.record import Batch, RunRecord
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec import paths
from packjob.spec import plan as plans
from packjob.spec.planning import fitting
from packjob.spec.resources import Request
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submit import bundle, run_inputs, secrets
from packjob.submit.batch import Dispatch
from packjob.submit.bundle import JobBundle
from packjob.submit.jobs import Load
from packjob.submit.restore import images as rebuilding
from packjob.submit.restore.inputs import Search
from packjob.submit.target import Target
from packjob.transport.local import LocalTransport

MOST_NAMED = 3


def retry(run: Run, changes: Request, cache: Cache) -> int:
    """Gives the number of units started. One that waits is replaced only by another kind."""
    if run.record.plan.is_shell:
        raise InputError(
            f"run {run.path.name} was a shell. Name another run, or start a new `packjob shell`."
        )
    with run.locked(), cache.in_use():
        receipt = run.record
        unfinished = [
            unit for unit in run.status() if unit.state not in (State.DONE, State.RUNNING)
        ]
        asked = {unit.name: fitting.resized(unit.run_unit.planned, changes) for unit in unfinished}
        chosen = [
            u for u in unfinished if u.state != State.QUEUED or asked[u.name] != u.run_unit.planned
        ]
        if not chosen:
            return 0

        # Whatever can refuse does so before the last attempts are touched.
        site, fits = Site.load(receipt.site), list(map(cuda.fit, receipt.locks))
        plan = replace(receipt.plan, units=[asked[unit.name] for unit in chosen])
        own_fits = [fits[unit.run_unit.record.lock] for unit in chosen]
        plan = plans.with_gpu_fit(plan, site, receipt.locks[0].platform, own_fits)
        secrets.values(plan)
        target = Target.validated(plan, site, receipt.project, receipt.scheduler, receipt.runtime)
        _check_place(run, {unit.name for unit in chosen}, target)
        carried = JobBundle.of_run(run.path, receipt, cache)
        part = replace(receipt, plan=plan, units=[unit.run_unit.record for unit in chosen])
        rebuilding.check_own(part, cache)
        images = rebuilding.images(part, carried.code, run.project, cache, must_match=True)
        absent = {path: blob for path, blob in receipt.inputs.items() if not cache.has(blob)}
        for loss in Search(run.project, [run], cache, target).losses(part, absent):
            raise InputError(f"{loss}. Restore it, or use `packjob submit --from {receipt.run}`.")

        if not (ended := _ended(run.select([unit.name for unit in chosen]))):
            return 0
        units, loads = {unit.name: unit for unit in plan.units}, []
        for last in ended:
            member = last.run_unit
            saved = run_inputs.Borrower(target, cache).checkpoint(run, member, plan.checkpoint)
            own = bundle.merged(member.attempt.inputs, saved)
            built = (receipt.locks[member.record.lock], images[member.record.image])
            loads.append(Load(units[last.name], *built, last.attempts + 1, own))
        _tell_starts(loads, plan.checkpoint)
        batch = f"resubmitted-{len(receipt.batches)}" if run.is_sweep else None
        dispatch = Dispatch(receipt.run, batch, target, plan, carried, loads, cache)
        _send(run, ended, target, dispatch, cache)
        return len(ended)


def _tell_starts(loads: list[Load], checkpoint: list[str]) -> None:
    for name in checkpoint:
        fresh = [load for load in loads if name not in map(paths.place, load.inputs)]
        if len(fresh) < len(loads):
            progress.say(f"Going on from the checkpoint {name}")
        if fresh:
            units = ", ".join(load.unit.name for load in fresh[:MOST_NAMED])
            more = f" and {len(fresh) - MOST_NAMED} more" if fresh[MOST_NAMED:] else ""
            progress.say(f"No checkpoint is left at {name} for {units}{more}: starting without it")


def _ended(run: Run) -> list[UnitStatus]:
    """Its units once none is left in the queue, but for any that has got done meanwhile."""
    if waiting := [unit for unit in run.status() if not unit.state.is_final]:
        first, *others = waiting
        more = f" and {len(others)} more" if others else ""
        progress.say(f"Removing the {first.state} job {first.job_id}{more}")
        run.cancel()
    return [
        unit for unit in run.follow(lambda unit: unit.state.is_final) if unit.state != State.DONE
    ]


def _send(
    run: Run, ended: list[UnitStatus], target: Target, dispatch: Dispatch, cache: Cache
) -> None:
    dispatch.deliver_images()
    before = run.record
    if run.is_in_place:  # a copy of an ended run becomes a run of its own
        location.claim(run.path, run.path)
    attempts = dispatch.attempts(len(before.batches), is_planned=False)
    units = [
        replace(unit, attempts=[*unit.attempts, attempts[unit.name]])
        if unit.name in attempts
        else unit
        for unit in before.units
    ]

    def record(receipt: RunRecord, job_id: str | None = None) -> RunRecord:
        batches = [*before.batches, Batch(dispatch.folder, job_id)]
        folder.write_record(run.path, replace(receipt, batches=batches))
        return receipt

    # From here on, a crash leaves attempts that the next retry moves aside in their turn.
    receipt = record(replace(before, units=units, login=target.stored_login))
    needs.register(run.path, receipt, cache)
    _set_aside(run, target, {unit.run_unit.prefix: attempt_folder(unit.attempts) for unit in ended})
    dispatch.fill(run.path)
    there = dispatch.ship(run.path)
    receipt = record(replace(receipt, folder=there if target.transport.login else None))
    record(receipt, dispatch.hand_over(there))


def _check_place(run: Run, retried: set[str], target: Target) -> None:
    """A run has one folder on one site, in which each of its units is looked for."""
    then, now, name = run.transport.login, target.transport.login, run.path.name
    place, anew = target.site.document.place, f"make a new run with `packjob rerun {name}`"
    if (then is None) != (now is None):
        raise InputError(
            f"{place('ssh')}: it has changed since run {name} was submitted. "
            f"Put it back, or {anew}."
        )
    if then is None and not run.is_in_place:
        raise InputError(
            f"run {name} works in {run.site_folder}, of which this is a copy. Retry it in that "
            f"project, or go on here with `packjob submit --from {name}`."
        )
    if then is None or now is None:
        return
    target.backend.check_retry(name, then, target.site)
    others = (unit for unit in run.select([]).units if unit.name not in retried)
    if then.store != now.store and not all(map(run.is_fetched, others)):
        raise InputError(
            f"{place('store')}: the other units of run {name} are in {then.store}. Put that back, "
            f"or first bring them home with `packjob fetch {name}`."
        )


def _set_aside(run: Run, target: Target, folders: dict[str, str]) -> None:
    FetchManifest(run.path).note_moved(folders)
    JobFiles.within(LocalTransport(), str(run.path)).set_aside(folders)
    there = run.record.folder
    if there and target.transport.run(there, ["true"]).code == 0:  # or the site has cleared it away
        JobFiles.within(target.transport, there).set_aside(folders)
