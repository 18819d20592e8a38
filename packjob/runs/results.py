"""The files that a job has left on a host, and where each belongs in the run's own folder."""

import os
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from pathspec import PathSpec

from packjob.errors import PackjobError
from packjob.node.protocol import EXIT_RECORD, OUTPUTS, attempt_folder
from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import Door, Host
from packjob.schedulers.hosts.pipes import Session
from packjob.spec import paths
from packjob.spec.plan import Plan

_SCRIPT = Path(__file__).with_suffix(".sh")
_IN_SCRATCH = re.compile(r"(attempt-\d+/)?(?:scratch/)?(work|results)/(.+)", re.S)
_OUTPUT = re.compile(rf"(?:attempt-\d+/)?(?:repeat-\d+/)?{OUTPUTS}/(.+)", re.S)


@dataclass(frozen=True)
class Result:
    source: str
    name: str  # in the run's folder
    size: int
    stamp: str  # changes when the file does

    @property
    def output(self) -> str | None:
        """Its path among the outputs. None for a log or a record."""
        return found[1] if (found := _OUTPUT.fullmatch(self.name)) else None


@dataclass(frozen=True)
class Results:
    where: str
    _start: Callable[[Sequence[str]], AbstractContextManager[Session]]

    @classmethod
    def within(cls, host: Host, folder: str) -> Self:
        return cls(host.name, partial(host.session, folder))

    @classmethod
    def beside(cls, host: Host, folder: str, door: Door) -> Self:
        return cls("the job's node", partial(host.beside, folder, door))

    def stream(self, *words: str) -> AbstractContextManager[Session]:
        return self._start(pipes.script(_SCRIPT.read_text(), *words))

    def listed(self, kind: str, plan: Plan) -> list[Result]:
        """Of several files that belong in one place, the one that the job wrote last."""
        rows = [row.split(" ", 2) for row in self._ask(f"list-{kind}").split("\0")[:-1]]
        rows = [[size, time, posixpath.normpath(source)] for size, time, source in rows]
        outputs, is_output = _outputs_folder(plan, [row[2] for row in rows]), _declared(plan)
        found: dict[str, Result] = {}
        for size, time, source in sorted(rows, key=lambda row: _freshness(row[2])):
            name = source
            if inner := _IN_SCRATCH.fullmatch(source):
                earlier, part, name = inner.groups("")
                if part == "work" and not is_output(name):
                    continue
                name = earlier + (f"{outputs}/{name}" if part == "work" else name)
            if paths.is_inside(name) and not name.startswith("."):
                found[name] = Result(source, name, int(size), f"{size} {time}")
        return list(found.values())

    def locate(self, path: str, in_any_attempt: bool) -> str | None:
        """The folder that has the newest version of an output, also if the job was killed."""
        return self._ask("locate", path, "any" * in_any_attempt) or None

    def set_aside(self, attempt: int) -> None:
        self._ask("set-aside", attempt_folder(attempt))

    def _ask(self, *words: str) -> str:
        with self.stream(*words) as session:
            answer = os.fsdecode(session.stdout.read())
        if session.code:
            raise PackjobError(
                f"{self.where}: the run's folder cannot be used: {session.told}. "
                "Check that it is still there, and within your quota."
            )
        return answer


def _freshness(source: str) -> int:
    inner = _IN_SCRATCH.fullmatch(source)
    return 0 if inner is None else 1 + (inner[2] == "work")


def _outputs_folder(plan: Plan, sources: list[str]) -> str:
    """That of the repeat which is under way."""
    if plan.units[0].repeat == 1:
        return OUTPUTS
    ended = rf"(scratch/)?(results/)?repeat-(\d+)/{EXIT_RECORD}"
    numbers = [int(found[3]) for source in sources if (found := re.fullmatch(ended, source))]
    return f"repeat-{max(numbers, default=-1) + 1}/{OUTPUTS}"


def _declared(plan: Plan) -> Callable[[str], bool]:
    if plan.outputs is None or "." in plan.outputs:
        return lambda _: True
    names = [*plan.outputs, *plan.checkpoint]
    return PathSpec.from_lines("gitignore", [f"/{name}" for name in names]).match_file
