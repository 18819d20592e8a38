"""The result of reading a file: the jobs that a scheduler would create, and notes for the user."""

from collections.abc import Iterator
from dataclasses import dataclass

from packjob.errors import InputError
from packjob.spec.sweeps.sweep import MAX_UNITS

Key = tuple[str, ...]
Value = str | list[str]
Keys = dict[Key, Value]

COMMAND: Key = ("command",)
SECRETS: Key = ("secrets",)


@dataclass(frozen=True)
class Job:
    keys: Keys  # packjob.yaml's keys, by path; the values are literal text, not templates
    variables: dict[str, str]  # what differs between the file's jobs, most descriptive first


@dataclass(frozen=True)
class Line:
    """Holds a line of the user's file, or a part of one."""

    file: str
    number: int  # 0 if there is no single line
    text: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.number}" if self.number else self.file

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")


class Notes:
    """Collects notes on what was left out or changed. Each message is kept once per line."""

    def __init__(self) -> None:
        self._messages: dict[tuple[Line, str], None] = {}

    def add(self, line: Line, message: str) -> None:
        self._messages[line, message] = None

    def __iter__(self) -> Iterator[tuple[Line, str]]:
        return iter(sorted(self._messages, key=lambda note: (not note[0].number, note[0].number)))


def check_count(jobs: int, line: Line) -> None:
    if jobs > MAX_UNITS:
        raise line.error(
            f"it makes more jobs than the {MAX_UNITS:,} that a sweep may have. Import it in parts."
        )


def resources(**values: object) -> Keys:
    """Return `resources` keys for the arguments that have a value."""
    return {("resources", name): str(value) for name, value in values.items() if value}
