"""Collect the problems in reading metrics. Each leaves a cell empty, and none stops the table."""

import os
from collections import Counter
from pathlib import Path

from packjob import progress
from packjob.runs.results import values

MAX_SHOWN = 10


class Problems:
    """Keeps only the first problem of each kind, since a sweep's units tend to share them."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    @property
    def count(self) -> int:
        return self._counts.total()

    def add(self, kind: str, message: str) -> None:
        self._first.setdefault(kind, message)
        self._counts[kind] += 1

    def add_at(self, kind: str, path: Path, line: int | None, message: str) -> None:
        self.add(kind, f"{os.path.relpath(path)}{f':{line}' if line else ''}: {message}")

    def add_unreadable(self, path: Path, error: OSError) -> None:
        self.add_at("unreadable", path, None, f"{error.strerror}. Check it and its permissions.")

    def add_no_number(self, path: Path, line: int, name: str, shown: str, remedy: str) -> None:
        message = f"{values.shorten(name)}: {shown} is not a number. {remedy}"
        self.add_at(f"value of {name}", path, line, message)

    def report(self) -> None:
        for line in self.summary():
            progress.say(f"packjob: {line}")

    def summary(self) -> list[str]:
        counts = list(self._counts.items())
        lines = []
        for kind, count in counts[:MAX_SHOWN]:
            first = values.printable(self._first[kind])
            lines.append(f"{first} ({count - 1} more like it)" if count > 1 else first)
        if rest := sum(count for _, count in counts[MAX_SHOWN:]):
            lines.append(f"And {rest} more, which show once these are fixed.")
        return lines
