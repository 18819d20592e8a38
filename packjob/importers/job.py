"""What a reader gives: each job that the scheduler would make, and notes on the rest."""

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
    keys: Keys  # of packjob.yaml, by path. Their text is plain, and no template
    variables: dict[str, str]  # what tells it from the file's other jobs, the most telling first


@dataclass(frozen=True)
class Line:
    """A piece of the user's file."""

    file: str
    number: int  # 0 if it stands on no line of its own
    text: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.number}" if self.number else self.file

    def error(self, message: str) -> InputError:
        return InputError(f"{self.place}: {message}")


class Notes:
    """What was left out or changed. A line gets each remark once, however many jobs it made."""

    def __init__(self) -> None:
        self._remarks: dict[tuple[Line, str], None] = {}

    def add(self, line: Line, remark: str) -> None:
        self._remarks[line, remark] = None

    def __iter__(self) -> Iterator[tuple[Line, str]]:
        return iter(sorted(self._remarks, key=lambda note: (not note[0].number, note[0].number)))


def check_count(jobs: int, line: Line) -> None:
    if jobs > MAX_UNITS:
        raise line.error(
            f"it makes more jobs than the {MAX_UNITS:,} that a sweep may have. Import it in parts."
        )


def resources(**asked: object) -> Keys:
    """Those that have a value."""
    return {("resources", name): str(value) for name, value in asked.items() if value}
