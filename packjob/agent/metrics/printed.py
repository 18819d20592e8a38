"""Find the last match of a metric's pattern in a log."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Iterator, Mapping

from . import numerals, widening

LONGEST_MATCH = 4096
BLOCK = 8 * LONGEST_MATCH

_COLOUR = re.compile(r"\x1b(?:\[[0-9;:]*[mK]|\(B)")
# Text after a cursor move is drawn somewhere else, and must not lengthen the number before it.
_MOVE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def last_matches(log: Path, patterns: Mapping[str, re.Pattern[str]]) -> dict[str, tuple[int, str]]:
    """Return the line number and the text of each pattern's last match."""
    return {
        name: match
        for window in _windows(log)
        for name, pattern in patterns.items()
        if (match := window.last_match(pattern))
    }


def all_matches(log: Path, pattern: re.Pattern[str]) -> Iterator[str]:
    for window in _windows(log):
        yield from reversed([text for _, text in window.from_the_end(pattern)])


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
        for offset, text in self.from_the_end(pattern):
            return self.first_line + self.text.count("\n", 0, offset), text
        return None

    def from_the_end(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
        """Yield the offset of each match's line, and the text of its number."""
        offset, wide = len(self.text) + 1, widening.widen(pattern)
        for line in reversed(self._lines) if wide.literal in self.text else ():
            offset -= len(line) + 1
            for match in reversed(wide.matches(line)):
                if match[1] is not None and self.start < offset + match.end() <= self.stop:
                    yield offset, numerals.whole_number(match, pattern.pattern)


def _windows(log: Path) -> Iterator[_Window]:
    text, line, start = "", 1, 0
    with log.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        while block := file.read(BLOCK):
            if (passed := len(text) - 2 * LONGEST_MATCH) > 0:
                yield _Window(text, line, start, passed + LONGEST_MATCH)
                text, line, start = text[passed:], line + text.count("\n", 0, passed), LONGEST_MATCH
            text = _MOVE.sub("\r", _COLOUR.sub("", text + block))
    yield _Window(text, line, start, len(text))
