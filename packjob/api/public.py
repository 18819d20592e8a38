"""What `import packjob` offers for commands and runs. Its docstrings are the reference."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack, overload

from packjob import progress
from packjob.api import keywords as options
from packjob.api import results, runs
from packjob.api import submit as submissions
from packjob.client.keywords import CommandKeywords, as_text
from packjob.errors import InputError
from packjob.runs import run as stored
from packjob.runs.logs import Logs
from packjob.runs.results import formats
from packjob.runs.results.source import RunSource
from packjob.runs.unit import UnitStatus, tally

Row = dict[str, Any]
Command = str | Sequence[str | os.PathLike[str]]

_reported = progress.reporting(progress.StderrReporter())


class Run:
    """A submitted run. It outlives this program, and `open_run` finds it again."""

    def __init__(self, run: stored.Run) -> None:
        self._run = run

    def __repr__(self) -> str:
        return f"<packjob.Run {self.name}>"

    @property
    def name(self) -> str:
        """The run's name, such as `20261231-205518-11c685`."""
        return self._run.path.name

    @property
    def folder(self) -> Path:
        """The run's folder on this machine."""
        return self._run.path

    @_reported
    def status(self) -> list[Row]:
        """Return the `units` of `packjob status --json`."""
        return _rows(self._run.status())

    @_reported
    def wait(self, timeout: float | None = None) -> list[Row]:
        """Wait until each unit has ended or is held, fetch the files, and return the status.

        A failed unit raises nothing. After `timeout` seconds, TimeoutError is raised.
        """
        end = float("inf") if timeout is None else time.monotonic() + timeout

        def check(units: list[UnitStatus]) -> None:
            if time.monotonic() > end and not all(unit.needs_the_user for unit in units):
                raise TimeoutError(f"run {self.name} goes on: {tally(units)}")

        fetched = runs.wait(self._run, check)
        progress.say(f"Run {self.name}: {tally(fetched.units)}")
        if fetched.skipped_bytes:
            size = progress.size(fetched.skipped_bytes)
            progress.say(f"Its outputs come to {size}, so they stay on the site until `fetch`.")
        return _rows(fetched.units)

    @_reported
    def results(self) -> list[Row]:
        """Return the `rows` of `packjob results --json`, with nan and inf as numbers."""
        source = RunSource(self._run.path, self._run.selection)
        return list(map(formats.as_dict, results.of_run(source).rows))

    @_reported
    def logs(self, stream: Literal["stdout", "stderr"] | None = None) -> str:
        """Return stdout and then stderr, or one of them. Each of several units has a heading."""
        if stream not in (None, "stdout", "stderr"):
            raise InputError(f'logs: there is no stream "{stream}". Name stdout or stderr.')
        logs, parts = Logs(self._run), []
        for unit in self._run.units:
            streams = [stream] if stream else ["stdout", "stderr"]
            text = b"".join(data for name in streams for data in logs.new(unit, name))
            if text and len(self._run.units) > 1:
                text = b"==> %s <==\n%s\n" % (unit.name.encode(), text.removesuffix(b"\n"))
            parts.append(text.decode(errors="replace"))
        return "".join(parts)

    @_reported
    def fetch(self, *only: str) -> Path:
        """Fetch the logs and all outputs, or those that match, and return the folder with them."""
        return runs.fetch(self._run, only).folder

    @_reported
    def cancel(self) -> None:
        """Stop the run. A running job gets SIGTERM first."""
        self._run.cancel()

    @_reported
    def retry(self, *, new_code: bool = False, **resources: object) -> int:
        """Submit the units that did not finish again, and return how many they are."""
        changes = options.parse_resources(as_text(resources))
        return submissions.retry(self._run, changes, new_code=new_code)


@overload
def submit(
    command: Command | None = None,
    *,
    skip_done: Literal[False] = False,
    **keywords: Unpack[CommandKeywords],
) -> Run: ...


@overload
def submit(
    command: Command | None = None, *, skip_done: bool, **keywords: Unpack[CommandKeywords]
) -> Run | None: ...


@_reported
def submit(
    command: Command | None = None, *, skip_done: bool = False, **keywords: Unpack[CommandKeywords]
) -> Run | None:
    """Build, send and submit as `packjob submit` does. The keywords override packjob.yaml.

    Return None only if `skip_done` leaves nothing to submit.
    """
    given = as_text({**keywords, "command": command})
    project = _folder(given.pop("project", "."))
    job, chosen = options.parse(given if command is None else {"steps": None, **given})
    submitted = submissions.submit(project, job, replace(chosen, skip_done=skip_done))
    if not isinstance(submitted, stored.Run):
        return None
    progress.say(f"Submitted run {submitted.path.name}")
    return Run(submitted)


@_reported
def open_run(
    name: str = "latest", *, units: Sequence[str] = (), project: str | os.PathLike[str] = "."
) -> Run:
    """Open a run by its label, name or end of its name. `units` chooses some, as `--unit` does."""
    return Run(runs.open_run(_folder(project), name, [units] if isinstance(units, str) else units))


def _folder(project: str | os.PathLike[str]) -> Path:
    return options.project_folder(Path(project).expanduser().resolve())


def _rows(units: list[UnitStatus]) -> list[Row]:
    return [unit.as_json() for unit in units]
