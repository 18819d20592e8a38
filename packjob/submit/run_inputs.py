"""Take one run's outputs as another's inputs. On the same site they do not leave it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from packjob import progress
from packjob.agent.protocol import OUTPUTS
from packjob.backends.job_status import State
from packjob.backends.job_template import UNITS
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.fetch import fetcher
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.layout import RunLayout
from packjob.runs.output_changes import OutputChanges
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.spec.planning import conflicts
from packjob.store import input_archives
from packjob.store.cache import Blob, Cache
from packjob.submit.target import Target
from packjob.transport.base import Transport
from packjob.transport.local import LocalTransport
from packjob.transport.remote import RemoteTransport


@dataclass(frozen=True)
class Borrower:
    target: Target
    cache: Cache
    takes_unfinished: bool = False
    is_dry_run: bool = False  # which takes only what is on this machine, and asks no site

    def inputs(self, project: Path, plan: Plan) -> dict[str, Blob]:
        found, places = {}, {written: paths.place(written) for written in plan.inputs}
        lent = {written: loan for written in plan.inputs if (loan := paths.run_input(written))}
        for written, (name, path) in lent.items():
            lender, path = _named(Run(folder.find(project, name)), path)
            (unit,) = self._ended(lender, must_be_done=not self.takes_unfinished)
            blob = self._borrow(lender, unit, path)
            if blob is None and path.startswith(f"{OUTPUTS}/"):  # as it stands in the run's folder
                blob = self._borrow(lender, unit, path := path.partition("/")[2])
            if blob is None:
                raise _missing(lender, unit, path)
            found[_key(lender, path)], places[written] = blob, path
        conflicts.check_places(places, "inputs")
        return found

    def starting_points(self, lender: Run, plan: Plan) -> dict[str, dict[str, Blob]]:
        """For --from, by unit. Each goes on from its namesake, or all from a run's only unit."""
        names = plan.checkpoint or lender.record.plan.checkpoint
        if not names:
            raise InputError(
                "--from: the project names no checkpoint. Add a line like `checkpoint: [ckpt/]` "
                "to packjob.yaml, with the paths at which the job saves."
            )
        own, found = {unit.name for unit in plan.units}, {}
        is_lone = len(lender.units) + len(lender.record.skipped) == 1
        for run, names_here in lender.with_skipped():
            for unit in self._ended(run, must_be_done=False):
                is_wanted = is_lone or names_here[unit.name] in own
                if is_wanted and (saved := self.checkpoint(run, unit, names)):
                    found[names_here[unit.name]] = saved
        if not found:
            whose = "" if is_lone else " for a unit of this name"
            raise InputError(
                f"--from: run {lender.path.name} left nothing at {', '.join(names)}{whose}. "
                "Name another run, or correct `checkpoint:`."
            )
        if is_lone:
            return dict.fromkeys(own, *found.values())
        if fresh := len(own - found.keys()):
            progress.say(
                f"Run {lender.path.name} has no checkpoint for {progress.counted(fresh, 'unit')}."
            )
        return found

    def checkpoint(self, lender: Run, unit: RunUnit, names: list[str]) -> dict[str, Blob]:
        found = {_key(lender, name): self._borrow(lender, unit, name, True) for name in names}
        return {key: blob for key, blob in found.items() if blob}

    def _ended(self, lender: Run, must_be_done: bool) -> list[RunUnit]:
        name = lender.path.name
        for unit in [] if self._is_out_of_reach(lender) else lender.status():
            if not unit.state.is_final:
                raise InputError(
                    f"run {name} is still {unit.state}, so its files may change. "
                    f"Wait for it, or stop it with `packjob cancel {name}`."
                )
            if must_be_done and unit.state != State.DONE:
                raise InputError(
                    f"inputs: run {name} is not done ({unit.state}), so its files may be "
                    f"unfinished. Finish it with `packjob retry {unit.run_unit.as_argument}`, "
                    "or pass --unfinished-inputs to take them as they are."
                )
        return lender.units

    def _is_out_of_reach(self, lender: Run) -> bool:
        return self.is_dry_run and not all(map(lender.is_fetched, lender.units))

    def _borrow(
        self, lender: Run, unit: RunUnit, path: str, in_any_attempt: bool = False
    ) -> Blob | None:
        """A link that a killed job left stays a link, which leads nowhere outside the next job."""

        def locate(host: Transport, within: str) -> str | None:
            return JobFiles.within(host, within).locate(unit, path, in_any_attempt)

        if self._is_out_of_reach(lender):
            progress.say(f"A dry run does not ask the site for {path} of run {lender.path.name}")
            return self.cache.add([])
        host, there = self.target.transport, lender.site_folder
        root = locate(LocalTransport(), str(lender.path))
        if there and self._shares_site(lender) and not self.is_dry_run:
            assert isinstance(host, RemoteTransport)
            far = host.run(there, ["true"]).code == 0 and locate(host, there)
            if far and _attempt(far) >= _attempt(root):
                progress.say(f"Taking {path} from run {lender.path.name} on {host.name}")
                return host.store.archive(f"{there}/{far}", path)
        elif there and not lender.is_fetched(unit) and locate(lender.transport, there):
            fetcher.fetch(lender.select([unit.name]), [] if path == "." else [f"/{path}"])
            root = locate(LocalTransport(), str(lender.path))
        if not root:
            return None
        _check_unchanged(lender, unit, lender.path / root / path, in_any_attempt)
        return input_archives.pack_output(self.cache, lender.path / root, path)

    def _shares_site(self, lender: Run) -> bool:
        theirs, own = lender.transport.login, self.target.transport.login
        return bool(theirs and own and theirs.location == own.location)


def _missing(run: Run, unit: RunUnit, path: str) -> InputError:
    """Return the error for an output that the last attempt lacks."""
    name, (host, there) = run.path.name, run.locate(unit)
    root = JobFiles.within(host, there).locate(unit, path, in_any_attempt=True)
    if not (attempt := re.search(r"/(attempt-\d+)/", root or "")):
        return InputError(
            f"inputs: run {name} has no output {path}. "
            "Write run:RUN/PATH with the path at which that job wrote it."
        )
    file = os.path.relpath(unit.path / attempt[1] / OUTPUTS / path)
    return InputError(
        f"inputs: the last attempt of run {name} did not write {path}; it is only in "
        f"{attempt[1]}/. To use that one, run `packjob fetch {unit.as_argument}`, copy {file} into "
        "the project, and list the copy under `inputs:`."
    )


def _check_unchanged(run: Run, unit: RunUnit, output: Path, is_checkpoint: bool) -> None:
    """Refuse an output that the user has changed. A checkpoint may be repaired by hand."""
    if output.is_relative_to(run.path / RunLayout.SO_FAR):  # the job never finished these
        return
    changes = OutputChanges(run)
    removed = (path for _, path in changes.removed([unit]) if path.is_relative_to(output))
    if not (changed := changes.first_changed(unit, output) or next(removed, None)):
        return
    cause = f"{os.path.relpath(changed)} has changed since run {run.path.name} wrote it"
    if is_checkpoint:
        progress.say(f"{cause}. Using the checkpoint as it is now.")
        return
    original = (
        f"move it away and run `packjob fetch {unit.as_argument}`"
        if run.record.login
        else f"run `packjob rerun {unit.as_argument}` and name the new run"
    )
    raise InputError(
        f"inputs: {cause}. To use your version, copy it into the project and list the copy under "
        f"`inputs:`. For the job's own, {original}."
    )


def _attempt(root: str | None) -> float:
    """The attempt to which a folder that `locate` gave belongs. The current one has no number."""
    if root is None:
        return 0
    return int(found[1]) if (found := re.search(r"/attempt-(\d+)/", root)) else float("inf")


def _named(lender: Run, path: str) -> tuple[Run, str]:
    """The unit with which a path into a sweep starts, and the rest of the path."""
    name, _, inner = path.removeprefix(f"{UNITS}/").partition("/")
    has_named_units = lender.record.plan.swept or lender.is_sweep
    for run, names_here in lender.with_skipped() if has_named_units else ():
        for there in (there for there, here in names_here.items() if here == name):
            return run.select([there]), inner or "."
    if lender.is_sweep or lender.record.skipped:
        raise InputError(
            f"inputs: run {lender.path.name} has several units. "
            f"Name one, as in run:{lender.path.name}/{lender.units[0].name}/PATH."
        )
    return lender, path


def _key(lender: Run, path: str) -> str:
    return f"{paths.RUN_PREFIX}{lender.path.name}/{path}"
