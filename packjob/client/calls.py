"""Submit calls as one run, and follow it."""

from __future__ import annotations

import inspect
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packjob.client import archive, connection, outcomes, protocol
from packjob.client.archive import Call
from packjob.client.keywords import as_text
from packjob.client.outcomes import Outcome
from packjob.client.pickling import Writer
from packjob.client.protocol import CallStatus, Submission
from packjob.errors import PackjobError

FIRST_PAUSE_S, MAX_PAUSE_S = 0.1, 10
# How long a site may fail to answer before the calls count as lost to this program.
MAX_OUTAGE_S = 600


@dataclass(frozen=True)
class Options:
    keywords: Mapping[str, object]
    submitit: Mapping[str, object] = field(default_factory=dict)
    settings: Mapping[str, object] = field(default_factory=dict)  # for the job
    modules: Sequence[str] = ()  # that the job imports, whatever the calls hold
    log_folder: Path | None = None
    logs: Sequence[Path] = ()  # these are no part of the code
    resumes: bool = False

    @property
    def project(self) -> Path:
        return Path(str(self.keywords.get("project") or ".")).expanduser().resolve()

    def in_job(self, folder: Path) -> Path:
        """Return the path in the job's working folder that stands for a folder of logs."""
        return _in_job(folder, self.project)


@dataclass
class CallRun:
    project: Path
    name: str
    count: int
    tasks: int
    statuses: dict[int, CallStatus] = field(default_factory=dict)  # as last seen, by index
    _started: float = field(default_factory=time.time)
    _answered: float = field(default_factory=time.time)

    @property
    def pause_s(self) -> float:
        """Return how long to wait between two refreshes, which grows with the run's age."""
        return min(FIRST_PAUSE_S + (time.time() - self._started) / 20, MAX_PAUSE_S)

    def has_ended(self, index: int) -> bool:
        return index in self.statuses and self.statuses[index]["is_final"]

    def refresh(self) -> None:
        """Ask for the calls that had not ended. An error is raised only if it lasts."""
        try:
            found = self._ask("status", [n for n in range(self.count) if not self.has_ended(n)])
        except PackjobError as error:
            if time.time() - self._answered > MAX_OUTAGE_S:
                remedy = f"Run {self.name} goes on: see `packjob status {self.name}`."
                raise PackjobError(f"{error}\n{remedy}") from None
            return
        self._answered = time.time()
        self.statuses.update({status["index"]: status for status in found})

    def wait(self) -> None:
        self.refresh()
        while not all(map(self.has_ended, range(self.count))):
            time.sleep(self.pause_s)
            self.refresh()

    def cancel(self, indexes: Iterable[int]) -> None:
        self._ask("cancel", list(indexes))

    def log(self, index: int, rank: int, stream: str) -> str:
        return str(self._ask("log", [index], rank=rank, stream=stream))

    def outputs(self, index: int) -> Path:
        return Path(self.statuses[index]["folder"], "outputs")

    def copy_outputs(self, index: int, folder: Path) -> None:
        """Copy what an ended call wrote into a folder of logs to that folder on this machine."""
        if (written := self.outputs(index) / _in_job(folder, self.project)).is_dir():
            ignore = shutil.ignore_patterns(protocol.PLACEHOLDER)
            shutil.copytree(written, folder, ignore=ignore, dirs_exist_ok=True)

    def outcome(self, index: int, rank: int = 0) -> Outcome | None:
        """Return what a task of an ended call left. A job that failed after it has no value."""
        found = outcomes.load(self.outputs(index), rank, self.project)
        is_done = self.statuses[index]["state"] == "done"
        return found if found and (is_done or found.traceback) else None

    def result(self, index: int) -> Any:
        """Return the value of an ended call's first task, or raise the first task's error."""
        found = [self.outcome(index, rank) for rank in range(self.tasks)]
        for outcome in (each for each in found if each and each.traceback):
            raise outcome.value
        if not found[0]:
            raise PackjobError(self.statuses[index]["summary"])
        return found[0].value

    def say_that_it_goes_on(self) -> None:
        print(f"Run {self.name} goes on. `packjob cancel {self.name}` stops it.", file=sys.stderr)

    def _ask(self, verb: str, indexes: list[int], **more: object) -> Any:
        project = str(self.project)
        return connection.ask(verb, project=project, run=self.name, indexes=indexes, **more)


def submit(
    calls: Sequence[Call],
    options: Options,
    variables: Sequence[Mapping[str, str]] | None = None,
    keep: Path | None = None,
) -> CallRun:
    """`variables` default to the numbers among the arguments. `keep` gets the calls' archive."""
    connection.start()  # it loads while the calls are pickled
    project, logs = options.project, options.log_folder
    in_job = str(options.in_job(logs)) if logs else None
    moved = {logs.resolve(): Path(protocol.LOGS)} if logs and in_job == protocol.LOGS else {}
    writer, settings = Writer(project, moved), {**options.settings, "logs": in_job}
    with tempfile.TemporaryDirectory() as folder:
        path = keep or Path(folder, "calls.pyz")
        request = Submission(
            project=str(project),
            archive=str(path),
            variables=list(map(dict, variables or _numbers(calls))),
            caller=archive.write(path, calls, writer, options.modules, settings),
            keywords=as_text({**options.keywords, "project": None}),
            submitit=as_text(options.submitit),
            log_folder=in_job,
            left_out=[str(options.in_job(each)) for each in options.logs],
            resumes=options.resumes,
        )
        submitted = connection.ask("submit", request=request)
    return CallRun(project, submitted["run"], len(calls), submitted["tasks"])


def _in_job(folder: Path, project: Path) -> Path:
    is_inside = project in (real := folder.resolve()).parents
    return real.relative_to(project) if is_inside else Path(protocol.LOGS)


def _numbers(calls: Sequence[Call]) -> Iterator[dict[str, str]]:
    """Name the arguments that are numbers. Text might be private, and a unit's name is public."""
    names: dict[int, list[str]] = {}
    for function, args, kwargs in calls:
        if id(function) not in names:
            names[id(function)] = []
            with suppress(TypeError, ValueError):  # it has no signature
                parameters = inspect.signature(function).parameters.values()
                names[id(function)] = [it.name for it in parameters if it.kind < it.VAR_POSITIONAL]
        given = {**dict(zip(names[id(function)], args)), **kwargs}
        yield as_text({name: it for name, it in given.items() if isinstance(it, (int, float))})
