"""What could not be read. It leaves a cell empty, and never stops the table."""

import os
from collections import Counter
from pathlib import Path

from packjob.runs.results import values

MOST_TOLD = 10


class Problems:
    """All units of a sweep tend to have the same one, so only the first of a kind is told."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def add(self, kind: str, message: str) -> None:
        self._first.setdefault(kind, message)
        self._counts[kind] += 1

    def add_at(self, kind: str, path: Path, line: int | None, message: str) -> None:
        self.add(kind, f"{os.path.relpath(path)}{f':{line}' if line else ''}: {message}")

    def add_unreadable(self, path: Path, error: OSError) -> None:
        self.add_at("unreadable", path, None, f"{error.strerror}. Check it and its permissions.")

    def add_no_number(self, path: Path, line: int, name: str, shown: str, remedy: str) -> None:
        message = f"{values.brief(name)}: {shown} is not a number. {remedy}"
        self.add_at(f"value of {name}", path, line, message)

    def summary(self) -> list[str]:
        counts = list(self._counts.items())
        lines = []
        for kind, count in counts[:MOST_TOLD]:
            first = values.harmless(self._first[kind])
            lines.append(f"{first} ({count - 1} more like it)" if count > 1 else first)
        if rest := sum(count for _, count in counts[MOST_TOLD:]):
            lines.append(f"And {rest} more, which show once these are fixed.")
        return lines
