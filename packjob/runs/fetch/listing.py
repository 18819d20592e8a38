"""Work out where each file that a unit has left on a site belongs in the run's own folder."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from packjob.agent import selection
from packjob.agent.protocol import EXIT_RECORD, OPENED, OUTPUTS, RESULTS, WORK, attempt_folder
from packjob.agent.selection import Pattern
from packjob.runs.layout import RunLayout
from packjob.spec import paths

_IN_SCRATCH = re.compile(f"({RunLayout.ATTEMPT_PATTERN}/)?{RunLayout.SCRATCH}/(?P<path>.+)", re.S)


@dataclass(frozen=True, slots=True)
class JobFile:
    source: str
    name: str  # in the run's folder
    size: int
    time: str  # in seconds, with a fraction
    mode: int
    is_folder: bool

    @classmethod
    def parse(cls, row: str) -> Self:
        """Read a row of job_files.sh. The file is named as it is on the host."""
        kind, mode, size, time, source = row.split(" ", 4)
        source = source.removeprefix("./")
        return cls(source, source, int(size), time, int(mode, 8), kind == "d")

    @property
    def stamp(self) -> str:
        """A text that changes when the file does."""
        return f"{self.size} {self.time}"

    @property
    def time_ns(self) -> int:
        seconds, _, fraction = self.time.partition(".")
        return int(seconds) * 10**9 + int(fraction[:9].ljust(9, "0"))

    @property
    def output(self) -> str | None:
        """Its path among the outputs. None for a log or a record."""
        return RunLayout.output_of(self.name)


@dataclass(frozen=True)
class Rules:
    """Decides which files are outputs, for a job that has not gathered them itself."""

    patterns: list[Pattern] | None
    checkpoint: Sequence[str]
    run_inputs: Sequence[str]  # the paths of the inputs that keep their own times
    submitted_ns: int
    repeats: int = 1
    attempt: int = 1
    has_ended: bool = True


def placed(found: Iterable[JobFile], prefix: str, rules: Rules) -> list[JobFile]:
    """Give a unit's files their names in the run's folder. If two collide, the later wins."""
    named: dict[str, JobFile] = {}
    scratches: dict[str, dict[str, JobFile]] = defaultdict(dict)  # by attempt, and then by path
    for each in found:
        if inner := _IN_SCRATCH.fullmatch(each.name):
            scratches[inner[1] or ""][inner["path"]] = each
        else:
            named[each.name] = each
    for attempt, scratch in scratches.items():
        own = replace(rules, has_ended=True) if attempt else rules
        named.update((attempt + name, each) for name, each in _of_scratch(scratch, own))
    return [
        each if each.name == prefix + name else replace(each, name=prefix + name)
        for name, each in named.items()
        if ".." not in name.split("/") and paths.is_inside(name) and not name.startswith(".")
    ]


def _of_scratch(scratch: dict[str, JobFile], rules: Rules) -> Iterator[tuple[str, JobFile]]:
    results = {
        path.removeprefix(f"{RESULTS}/"): each
        for path, each in scratch.items()
        if path.startswith(f"{RESULTS}/")
    }
    outputs = (RunLayout.repeat(_current_repeat(results)) if rules.repeats > 1 else "") + OUTPUTS
    written = _written(scratch, rules) if OPENED in scratch else {}
    files = [name for name, each in written.items() if not each.is_folder]
    newer = [
        f"{outputs}/{top}"
        for top in rules.checkpoint
        if any(selection.is_within(name, [top]) for name in files)
    ]
    for name, each in results.items():
        if selection.is_within(name, newer):
            continue
        is_replaced = name.startswith(f"{OUTPUTS}/") and name.partition("/")[2] in written
        yield f"{attempt_folder(rules.attempt - 1)}/{name}" if is_replaced else name, each
    yield from ((f"{outputs}/{name}", each) for name, each in written.items())


def _written(scratch: dict[str, JobFile], rules: Rules) -> dict[str, JobFile]:
    """Return the outputs that are still where the job wrote them, by their names."""
    found = {}
    for path, each in scratch.items():
        # A run of version 0.1.0 has its working folder at the top.
        name = selection.output_name(re.sub("^work/", f"{WORK}/", path))
        if name and (
            selection.is_within(name, rules.checkpoint) or not _is_input(name, each, rules)
        ):
            found[name] = each
    files = [name for name, each in found.items() if not each.is_folder]
    if rules.has_ended and selection.unmatched(files, rules.patterns):
        return found
    return {
        name: each
        for name, each in found.items()
        if selection.is_within(name, rules.checkpoint) or selection.is_wanted(name, rules.patterns)
    }


def _is_input(name: str, each: JobFile, rules: Rules) -> bool:
    is_run_input = "." in rules.run_inputs or selection.is_within(name, rules.run_inputs)
    return is_run_input and each.time_ns < rules.submitted_ns


def _current_repeat(results: Iterable[str]) -> int:
    ended = (re.fullmatch(f"{RunLayout.REPEAT_PATTERN}/{EXIT_RECORD}", name) for name in results)
    return max((int(found[1]) for found in ended if found), default=-1) + 1
