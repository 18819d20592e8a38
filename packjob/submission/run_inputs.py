"""Use one run's outputs as another's inputs. On the same site they are not downloaded."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from packjob import progress
from packjob.agent.protocol import OUTPUTS
from packjob.backends.job_status import State
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.fetch import fetcher
from packjob.runs.fetch.job_files import JobFiles
from packjob.runs.layout import RunLayout
from packjob.runs.output_changes import check_unchanged
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.spec.planning import conflicts
from packjob.store import input_archives
from packjob.store.cache import Blob, Cache
from packjob.submission.target import Target
from packjob.transport.base import Transport
from packjob.transport.local import LocalTransport
from packjob.transport.remote import RemoteTransport


@dataclass(frozen=True)
class RunInputs:
    """Packs files of earlier runs, for `run:` inputs, `--from` and `retry`."""

    target: Target
    cache: Cache
    takes_unfinished: bool = False
    is_dry_run: bool = False  # takes only what is on this machine, and contacts no site

    def inputs(self, project: Path, plan: Plan) -> dict[str, Blob]:
        """Return the archive of each `run:` input, by a path that has its run's full name."""
        found, places = {}, {written: paths.place(written) for written in plan.inputs}
        wanted = {
            written: source for written in plan.inputs if (source := paths.run_input(written))
        }
        for written, (name, path) in wanted.items():
            earlier, path = _split_unit(Run(folder.find(project, name)), path)
            (unit,) = self._ended(earlier, must_be_done=not self.takes_unfinished)
            blob = self._pack(earlier, unit, path)
            if blob is None and path.startswith(f"{OUTPUTS}/"):  # as in the run's folder
                blob = self._pack(earlier, unit, path := path.partition("/")[2])
            if blob is None:
                raise _missing_output(earlier, unit, path)
            found[_key(earlier, path)], places[written] = blob, path
        conflicts.check_places(places, "inputs")
        return found

    def starting_points(self, earlier: Run, plan: Plan) -> dict[str, dict[str, Blob]]:
        """Return each unit's checkpoint for --from: the same-named unit's, or the only unit's."""
        names = plan.checkpoint or earlier.record.plan.checkpoint
        if not names:
            raise InputError(
                "--from: the project names no checkpoint. Add a line like `checkpoint: [ckpt/]` "
                "to packjob.yaml, with the paths at which the job saves."
            )
        # In a pipeline, only the steps that have a checkpoint start from one.
        own = {u.name: plan.of_step(u.step).checkpoint if u.step else names for u in plan.units}
        own, found = {name: saved_at for name, saved_at in own.items() if saved_at}, {}
        has_one_unit = len(earlier.units) + len(earlier.record.skipped) == 1
        for run, names_here in earlier.with_skipped():
            for unit in self._ended(run, must_be_done=False):
                is_wanted = has_one_unit or names_here[unit.name] in own
                if is_wanted and (
                    saved := self.checkpoint(run, unit, own.get(names_here[unit.name], names))
                ):
                    found[names_here[unit.name]] = saved
        if not found:
            whose = "" if has_one_unit else " for a unit of this name"
            raise InputError(
                f"--from: run {earlier.path.name} left nothing at {', '.join(names)}{whose}. "
                "Name another run, or correct `checkpoint:`."
            )
        if has_one_unit:
            return dict.fromkeys(own, *found.values())
        if count := len(own.keys() - found.keys()):
            progress.say(
                f"Run {earlier.path.name} has no checkpoint for {progress.counted(count, 'unit')}."
            )
        return found

    def checkpoint(self, earlier: Run, unit: RunUnit, names: list[str]) -> dict[str, Blob]:
        """Return the newest version of each checkpoint path, from any attempt."""
        found = {_key(earlier, name): self._pack(earlier, unit, name, True) for name in names}
        return {key: blob for key, blob in found.items() if blob}

    def _ended(self, earlier: Run, must_be_done: bool) -> list[RunUnit]:
        name = earlier.path.name
        for unit in [] if self._skips_site(earlier) else earlier.status():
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
        return earlier.units

    def _skips_site(self, earlier: Run) -> bool:
        return self.is_dry_run and not all(map(earlier.is_fetched, earlier.units))

    def _pack(
        self, earlier: Run, unit: RunUnit, path: str, in_any_attempt: bool = False
    ) -> Blob | None:
        """Pack an output. A killed job's link stays a link, so that nothing outside is read."""

        def locate(host: Transport, within: str) -> str | None:
            return JobFiles.within(host, within).locate(unit, path, in_any_attempt)

        if self._skips_site(earlier):
            progress.say(f"A dry run does not ask the site for {path} of run {earlier.path.name}")
            return self.cache.add([])
        host, there = self.target.transport, earlier.site_folder
        root = locate(LocalTransport(), str(earlier.path))
        if there and self._shares_site(earlier) and not self.is_dry_run:
            assert isinstance(host, RemoteTransport)
            remote_root = host.has_folder(there) and locate(host, there)
            if remote_root and _attempt(remote_root) >= _attempt(root):
                progress.say(f"Taking {path} from run {earlier.path.name} on {host.name}")
                return host.store.archive(f"{there}/{remote_root}", path)
        elif there and not earlier.is_fetched(unit) and locate(earlier.transport, there):
            fetcher.fetch(earlier.select([unit.name]), [] if path == "." else [f"/{path}"])
            root = locate(LocalTransport(), str(earlier.path))
        if not root:
            return None
        check_unchanged(earlier, unit, earlier.path / root / path, in_any_attempt)
        return input_archives.pack_output(self.cache, earlier.path / root, path)

    def _shares_site(self, earlier: Run) -> bool:
        theirs, own = earlier.transport.login, self.target.transport.login
        return bool(theirs and own and theirs.location == own.location)


def _missing_output(run: Run, unit: RunUnit, path: str) -> InputError:
    """Return the error for an output that the last attempt lacks."""
    name, (host, there) = run.path.name, run.locate(unit)
    root = JobFiles.within(host, there).locate(unit, path, in_any_attempt=True)
    if not (attempt := re.search(f"/({RunLayout.ATTEMPT_PATTERN})/", root or "")):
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


def _attempt(root: str | None) -> float:
    """Return the attempt of a folder that `locate` found. The current attempt sorts last."""
    if root is None:
        return 0
    found = re.search(f"/{RunLayout.ATTEMPT_PATTERN}/", root)
    return int(found[1]) if found else float("inf")


def _split_unit(earlier: Run, path: str) -> tuple[Run, str]:
    """Split a path into a sweep: return the run with only the named unit, and the rest."""
    name, _, inner = path.removeprefix(f"{RunLayout.UNITS}/").partition("/")
    has_named_units = earlier.record.plan.swept or earlier.is_sweep
    for run, names_here in earlier.with_skipped() if has_named_units else ():
        for there in (there for there, here in names_here.items() if here == name):
            return run.select([there]), inner or "."
    if earlier.is_sweep or earlier.record.skipped:
        raise InputError(
            f"inputs: run {earlier.path.name} has several units. "
            f"Name one, as in run:{earlier.path.name}/{earlier.units[0].name}/PATH."
        )
    return earlier, path


def _key(earlier: Run, path: str) -> str:
    return f"{paths.RUN_PREFIX}{earlier.path.name}/{path}"
