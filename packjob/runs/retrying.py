"""Another attempt at a run, from its own snapshot and image."""

from dataclasses import replace

from packjob import progress
from packjob.errors import InputError
from packjob.lock import cuda
from packjob.node.protocol import attempt_folder
from packjob.runs import folder, loans, secrets
from packjob.runs.cargo import Cargo
from packjob.runs.dispatch import Dispatch, Target
from packjob.runs.ledger import Ledger
from packjob.runs.receipt import Attempt
from packjob.runs.results import Results
from packjob.runs.run import FETCHED, Run, host_of
from packjob.schedulers.scheduler import State
from packjob.spec import plan as plans
from packjob.spec import resources
from packjob.spec.resources import Request
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.store.oci import Image


def retry(run: Run, changes: Request, cache: Cache) -> bool:
    """Tells whether there was anything to start. A waiting job is replaced only by another kind."""
    if run.receipt.plan.is_shell:
        raise InputError(
            f"run {run.path.name} was a shell. Name another run, or start a new `packjob shell`."
        )
    with run.turn(), cache.in_use():
        receipt, state = run.receipt, run.status().state
        asked = resources.settle(changes, base=run.asked)
        if state in (State.DONE, State.RUNNING) or (state == State.QUEUED and asked == run.asked):
            return False

        # Whatever can refuse does so before the last attempt is touched.
        site, locked = Site.load(receipt.site), receipt.locks[0]
        plan = replace(receipt.plan, units=[replace(receipt.plan.units[0], resources=run.asked)])
        plan = replace(plan, units=[plans.resized(plan.units[0], changes)])
        plan = plans.fitted(plan, site, locked.platform, [cuda.fit(locked)])
        secrets.values(plan)
        target = Target.accepting(plan, site, receipt.project, receipt.scheduler, receipt.runtime)
        built = (locked, _image(run, target, cache))

        if not state.is_final:
            progress.say(f"Removing the {state} job {run.attempt.job_id}")
            run.cancel()
        last = run.follow(lambda _: None, lambda state: state.is_final)
        if last.state == State.DONE:
            return False
        cargo = Cargo.of_run(run.path, receipt, cache)
        cargo = cargo.adding(loans.checkpoint(run, plan.checkpoint, target, cache))
        dispatch = Dispatch(receipt.run, last.attempts + 1, target, plan, cargo, built, cache)
        dispatch.deliver_image()

        def record(attempt: Attempt) -> None:
            unit = replace(receipt.units[0], attempts=[*receipt.units[0].attempts, attempt])
            folder.write_receipt(run.path, replace(receipt, units=[unit], login=target.login))

        # From here on, a crash leaves an attempt that the next retry moves aside in its turn.
        record(attempt := replace(dispatch.attempt, folder=run.attempt.folder))
        _set_aside(run, target, last.attempts)
        dispatch.fill(run.path)
        there = dispatch.ship(run.path)
        record(attempt := replace(attempt, folder=there if target.login else None))
        record(replace(attempt, job_id=dispatch.hand_over(there)))
        return True


def _image(run: Run, target: Target, cache: Cache) -> Image:
    receipt = run.receipt
    if (target.login is None) != run.is_in_place:
        raise InputError(
            f"{target.site.document.place('ssh')}: it has changed since run {receipt.run} was "
            f"submitted. Put it back, or use `packjob submit --from {receipt.run}`."
        )
    if image := Image.cached(cache, receipt.units[0].image):
        return image
    raise InputError(
        f"the image of run {receipt.run} is no longer in packjob's cache. Build it again from the "
        f"same lock with `packjob build`; `packjob diff {receipt.run} .` shows what has changed."
    )


def _set_aside(run: Run, target: Target, number: int) -> None:
    (run.path / FETCHED).unlink(missing_ok=True)
    Ledger(run.path).note_moved(attempt_folder(number))
    Results.within(host_of(None), str(run.path)).set_aside(number)
    there = run.attempt.folder
    if there and target.host.run(there, ["true"]).code == 0:  # or the site has cleared it away
        Results.within(target.host, there).set_aside(number)
