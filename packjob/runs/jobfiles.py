"""The files that jobs have left on a host, and where each belongs in the run's own folder."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from pathspec import PathSpec

from packjob.errors import PackjobError
from packjob.node.protocol import EXIT_RECORD, METRICS, OUTPUTS
from packjob.runs.member import Member, UnitStatus
from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import Door, Host
from packjob.schedulers.hosts.pipes import Session
from packjob.schedulers.scheduler import UNITS
from packjob.spec import paths
from packjob.spec.plan import Plan

_SCRIPT = Path(__file__).with_suffix(".sh")
_UNIT = re.compile(rf"(?:{UNITS}/[^/]+/)?")
_IN_SCRATCH = re.compile(r"(attempt-\d+/)?(?:scratch/)?(work|results)/(.+)", re.S)
_OUTPUT = re.compile(rf"{_UNIT.pattern}(?:attempt-\d+/)?(?:repeat-\d+/)?{OUTPUTS}/(.+)", re.S)

_Row = tuple[str, str, str]  # size, time, and the path within its unit's folder


@dataclass(frozen=True)
class JobFile:
    source: str
    name: str  # in the run's folder
    size: int
    stamp: str  # changes when the file does

    @property
    def output(self) -> str | None:
        """Its path among the outputs. None for a log or a record."""
        return found[1] if (found := _OUTPUT.fullmatch(self.name)) else None


@dataclass(frozen=True)
class JobFiles:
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

    def of_run(self, units: Sequence[UnitStatus], plan: Plan) -> list[JobFile]:
        """Those of some units, and the scheduler's own logs."""
        ended = [unit.member.prefix or "." for unit in units if unit.state.is_final]
        rows = defaultdict(list)
        action = "list-ended" if len(ended) == len(units) else "list-running"
        for size, time, source in self._rows(action, ended):
            prefix = prefix_of(source)
            rows[prefix].append((size, time, source.removeprefix(prefix)))
        repeats = {"": 1} | {unit.member.prefix: unit.member.planned.repeat for unit in units}
        is_output = _declared(plan)
        return [
            each
            for prefix, count in repeats.items()
            for each in _newest(rows[prefix], prefix, prefix, count, is_output)
        ]

    def of_sandbox(self, unit: Member, plan: Plan) -> list[JobFile]:
        rows = list(self._rows("list-sandbox"))
        return _newest(rows, "", unit.prefix, unit.planned.repeat, _declared(plan))

    def locate(self, unit: Member, path: str, in_any_attempt: bool) -> str | None:
        """The folder that has the newest version of an output, also if the job was killed."""
        attempts = "any" if in_any_attempt else ""
        return self._ask(["locate", unit.prefix or ".", path, attempts]) or None

    def set_aside(self, folders: Mapping[str, str]) -> None:
        """Move the files of some units, by their prefixes, each into a folder of that unit."""
        self._ask(["set-aside"], [f"{prefix or '.'} {aside}" for prefix, aside in folders.items()])

    def _rows(self, action: str, lines: Sequence[str] = ()) -> Iterator[_Row]:
        for row in self._ask([action], lines).split("\0")[:-1]:
            size, time, source = row.split(" ", 2)
            yield size, time, source.removeprefix("./")

    def _ask(self, words: Sequence[str], lines: Sequence[str] = ()) -> str:
        with self.stream(*words) as session:
            # The end of its input would close a way into a job.
            answer = (
                session.stdout.read() if words[0] == "list-sandbox" else session.exchange(lines)
            )
        if session.code:
            raise PackjobError(
                f"{self.where}: the run's folder cannot be used: {session.told}. "
                "Check that it is still there, and within your quota."
            )
        return os.fsdecode(answer)


def prefix_of(name: str) -> str:
    """Of the unit to which a file in a run's folder belongs."""
    return found[0] if (found := _UNIT.match(name)) else ""


def _newest(
    rows: list[_Row], there: str, here: str, repeats: int, is_output: Callable[[str], bool]
) -> list[JobFile]:
    """Of several files of a unit that belong in one place, the one that the job wrote last."""
    outputs = _outputs_folder([row[2] for row in rows]) if repeats > 1 else OUTPUTS
    found: dict[str, JobFile] = {}
    for size, time, source in sorted(rows, key=lambda row: _freshness(row[2])):
        name = source
        if inner := _IN_SCRATCH.fullmatch(source):
            earlier, part, name = inner.groups("")
            if part == "work" and not is_output(name):
                continue
            name = earlier + (f"{outputs}/{name}" if part == "work" else name)
        if paths.is_inside(here + name) and paths.is_inside(name) and not name.startswith("."):
            found[name] = JobFile(there + source, here + name, int(size), f"{size} {time}")
    return list(found.values())


def _freshness(source: str) -> int:
    inner = _IN_SCRATCH.fullmatch(source)
    return 0 if inner is None else 1 + (inner[2] == "work")


def _outputs_folder(sources: list[str]) -> str:
    """That of the repeat which is under way."""
    ended = rf"(scratch/)?(results/)?repeat-(\d+)/{EXIT_RECORD}"
    numbers = [int(found[3]) for source in sources if (found := re.fullmatch(ended, source))]
    return f"repeat-{max(numbers, default=-1) + 1}/{OUTPUTS}"


def _declared(plan: Plan) -> Callable[[str], bool]:
    if plan.outputs is None or "." in plan.outputs:
        return lambda _: True
    names = [*plan.outputs, *plan.checkpoint, METRICS]
    return PathSpec.from_lines("gitignore", [f"/{name}" for name in names]).match_file
