"""Parse the options on a script's #SBATCH or #BSUB lines."""

import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from packjob.importers.job import Line, Notes

Parsed = TypeVar("Parsed")

# Matches the dash after #SBATCH or #BSUB, including the long dashes of web pages.
OPENING = r"[^\S\n]+[-\u2010-\u2015\u2212]"


@dataclass(frozen=True)
class Option:
    name: str
    value: str | None
    line: Line


def words(line: Line, mark: str) -> list[str]:
    try:
        return shlex.split(line.text.removeprefix(mark), comments=True)
    except ValueError as error:
        raise line.error(f"{str(error).lower()}. Check the quotes.") from None


class Directives:
    """Holds a script's options. If an option is given twice, the last one wins."""

    def __init__(self, file: str, options: Iterable[Option], notes: Notes) -> None:
        self.file, self.notes = file, notes
        self._options, self._taken = list(options), set[str]()

    def __contains__(self, name: str) -> bool:
        return any(option.name == name for option in self._options)

    def every(self, name: str) -> list[Option]:
        self._taken.add(name)
        return [option for option in self._options if option.name == name]

    def take(self, name: str) -> str:
        """Return the option's value, or "", and mark it as used."""
        return self.parsed(name, str) or ""

    def parsed(self, name: str, parse: Callable[[str], Parsed]) -> Parsed | None:
        if not (given := self.every(name)):
            return None
        for earlier in given[:-1]:
            self.notes.add(earlier.line, f"Left out: a later {name} overrides it.")
        try:
            if given[-1].value is None:
                raise ValueError("it has no value. Give one, or remove it.")
            return parse(given[-1].value)
        except ValueError as error:
            raise given[-1].line.error(f"{name}: {error}") from None

    def note(self, name: str, message: str) -> None:
        """Mark the option as used, and add the note if the script has it."""
        for option in self.every(name):
            self.notes.add(option.line, message)

    def rest(self) -> Iterator[Option]:
        return (option for option in self._options if option.name not in self._taken)


def option(name: str, value: str | None, written: list[str], line: Line) -> Option:
    """Make an option whose line has only its own words, so that a note quotes just those."""
    return Option(name, value, replace(line, text=" ".join(written)))
