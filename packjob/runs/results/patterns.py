"""Read the metrics that a job prints, by regular expressions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packjob.errors import InputError
from packjob.runs.results import numerals, values, widening
from packjob.runs.results.problems import Problems
from packjob.spec.tables import metrics

Patterns = Mapping[str, re.Pattern[str]]

LONGEST_MATCH = 4096
BLOCK = 8 * LONGEST_MATCH

_COLOUR = re.compile(r"\x1b(?:\[[0-9;:]*[mK]|\(B)")
# Text after a cursor move is drawn somewhere else, and must not lengthen the number before it.
_MOVE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def compile_all(planned: Mapping[str, str], given: Sequence[str]) -> Patterns:
    """Compile the plan's patterns and those of --metric, which replace any of the same name."""
    found = {name: _compile(f"metrics.{name}", pattern) for name, pattern in planned.items()}
    for pair in given:
        name, _, pattern = pair.partition("=")
        if not (name and pattern):
            raise InputError(f"--metric: \"{pair}\" is not NAME=PATTERN. Write 'loss=loss (\\S+)'.")
        found[name] = _compile(f"--metric {name}", pattern)
    return found


def _compile(where: str, pattern: str) -> re.Pattern[str]:
    try:
        return metrics.compiled(pattern)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def read(logs: Sequence[Path], patterns: Patterns, problems: Problems) -> dict[str, float | None]:
    """Return the value of each pattern's last match, from the first log that has one."""
    found: dict[str, float | None] = {}
    for log in logs:
        if not (wanted := {name: each for name, each in patterns.items() if name not in found}):
            break
        try:
            matches = _last_matches(log, wanted)
        except OSError as error:
            problems.add_unreadable(log, error)
            break
        for name, (line, match) in matches.items():
            found[name] = values.parse_metric(match)
            if found[name] is None:
                remedy = "If the job printed one, correct the pattern with --metric."
                problems.add_no_number(log, line, name, f'"{values.shorten(match)}"', remedy)
    return found


def _last_matches(log: Path, patterns: Patterns) -> dict[str, tuple[int, str]]:
    return {
        name: match
        for window in _windows(log)
        for name, pattern in patterns.items()
        if (match := window.last_match(pattern))
    }


@dataclass(frozen=True)
class _Window:
    """Holds a part of a log, and finds the matches that end after `start` and by `stop`.

    The text outside that range overlaps with its neighbours, so that no match is cut short.
    """

    text: str
    first_line: int
    start: int
    stop: int

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.replace("\r", "\n").replace("\b", "\n").split("\n")

    def last_match(self, pattern: re.Pattern[str]) -> tuple[int, str] | None:
        offset, wide = len(self.text) + 1, widening.widen(pattern)
        if wide.literal not in self.text:
            return None
        for line in reversed(self._lines):
            offset -= len(line) + 1
            for match in reversed(wide.matches(line)):
                if match[1] is not None and self.start < offset + match.end() <= self.stop:
                    number = numerals.whole_number(match, pattern.pattern)
                    return self.first_line + self.text.count("\n", 0, offset), number
        return None


def _windows(log: Path) -> Iterator[_Window]:
    text, line, start = "", 1, 0
    with log.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        while block := file.read(BLOCK):
            if (passed := len(text) - 2 * LONGEST_MATCH) > 0:
                yield _Window(text, line, start, passed + LONGEST_MATCH)
                text, line, start = text[passed:], line + text.count("\n", 0, passed), LONGEST_MATCH
            text = _MOVE.sub("\r", _COLOUR.sub("", text + block))
    yield _Window(text, line, start, len(text))
