"""Read a submit file's statements in the order in which condor_submit would execute them."""

import operator
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import text
from packjob.importers import arithmetic, messages
from packjob.importers.htcondor.macros import Macros
from packjob.importers.job import Line, Notes

VERSION = (25, 7, 2)  # the version of condor_submit that this imitates
MAX_INCLUDES = 100

_DEFINITION = re.compile(r"(?i)(\+\s*|my\.)?([\w.]+)\s*(@?=)\s*(.*)", re.S)
_QUEUE = re.compile(r"(?i)queue(?:\s+(?!\s*=)(.*))?")
_BRANCH = re.compile(r"(?i)(?:(if|elif)\s+(?!\s*=)(.+)|(else|endif))")
# Matches prose from a pasted page that starts with "if" or "queue".
_SENTENCE = re.compile(
    r"(?i)if\s+(?!defined\b|version\b)[a-z']+,?\s+\w|queue\s+(the|your|it|this)\s"
    r"|queue(\s+(?!(in|from|matching)\b)[a-z]+)+[.:]?$"
)
_INCLUDE = re.compile(r"(?i)include\b([\w\s./-]*):\s*(.+)")
_OF_VERSION = re.compile(r"(?i)(!\s*)?version\s*([=!<>]=|[<>])\s*(\d{1,9}(\.\d{1,9})*)")
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
_COMPARISONS |= {">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Queue:
    line: Line
    head: str  # the text after "queue"
    rows: list[str]  # the lines between its brackets, if these close on a later line


class Statements:
    """Records the definitions as it reads, and yields each queue statement."""

    def __init__(self, macros: Macros, notes: Notes) -> None:
        self._macros, self._notes, self._includes = macros, notes, 0

    def queues(self, file: str, source: str) -> Iterator[Queue]:
        lines = (Line(file, n, each.strip()) for n, each in enumerate(text.lines(source), 1))
        branches: list[bool | None] = []  # None: no further branch of that `if` is to be taken
        for line in _joined(lines):
            if _SENTENCE.match(line.text):
                self._notes.add(line, messages.NOT_IN_FILE)
            elif branch := _BRANCH.fullmatch(line.text):
                self._branch((branch[1] or branch[3]).lower(), branch[2], branches, line)
            elif queue := _QUEUE.fullmatch(line.text):
                head = queue[1] or ""
                rows = _until(")", lines, line) if head.count("(") > head.count(")") else []
                if all(branches):
                    yield Queue(line, head, rows)
            elif all(branches):
                yield from self._statement(line, lines)
        if branches:
            raise Line(file, 0, "").error("an `if` is never closed. Add `endif`.")

    def _statement(self, line: Line, lines: Iterator[Line]) -> Iterator[Queue]:
        if found := _DEFINITION.fullmatch(line.text):
            prefix, name, sign, value = found.groups()
            value = "\n".join(_until(f"@{value}", lines, line)) if sign == "@=" else value
            self._macros.define(f"+{name}" if prefix else name, value, line)
        elif found := _INCLUDE.fullmatch(line.text):
            yield from self._included(found[1].lower(), self._macros.expand(found[2], line), line)
        else:
            self._notes.add(line, messages.NOT_IN_FILE)

    def _included(self, modifiers: str, name: str, line: Line) -> Iterator[Queue]:
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise line.error(f"more than {MAX_INCLUDES} files are included. Check for a loop.")
        if "command" in modifiers or name.endswith("|"):
            self._notes.add(line, "Left out: packjob runs no command. Include its output instead.")
        elif path := find_file(name, line):
            yield from self.queues(str(path), text.read(path))
        else:
            self._notes.add(line, "Left out: there is no such file here.")

    def _branch(self, word: str, test: str, branches: list[bool | None], line: Line) -> None:
        if word == "if":
            branches.append(self._is_true(test, line) if all(branches) else None)
        elif not branches:
            self._notes.add(line, messages.NOT_IN_FILE)
        elif word == "endif":
            branches.pop()
        elif branches[-1] is False:
            branches[-1] = word == "else" or self._is_true(test, line)
        else:
            branches[-1] = None

    def _is_true(self, test: str, line: Line) -> bool:
        test = self._macros.expand(test, line).strip()
        if found := re.fullmatch(r"(?i)(!\s*)?defined\b\s*(.*)", test):
            is_name = re.fullmatch(r"[A-Za-z_][\w.]*", found[2])
            return bool(self._macros.raw(found[2]) if is_name else found[2]) != bool(found[1])
        if found := _OF_VERSION.fullmatch(test):
            other = tuple(map(int, found[3].split(".")))
            return bool(_COMPARISONS[found[2]](VERSION[: len(other)], other)) != bool(found[1])
        result = arithmetic.evaluate(test or "no", {"yes": True, "no": False})
        if result is None:
            raise line.error(f'"{test}" is neither true nor false.')
        return bool(result)


def find_file(name: str, line: Line) -> Path | None:
    """Find a file in the current folder, as condor_submit does, or else next to the line's file."""
    return next(filter(Path.is_file, [Path(name), Path(line.file).parent / name]), None)


def _joined(lines: Iterator[Line]) -> Iterator[Line]:
    """Join continued lines. Comments are skipped even within one, and are never continued."""
    for line in lines:
        if not line.text or line.text.startswith("#"):
            continue
        pieces = [line.text]
        while pieces[-1].endswith("\\"):
            pieces[-1] = pieces[-1][:-1]
            pieces.append(next((more.text for more in lines if more.text[:1] != "#"), ""))
        yield replace(line, text="".join(pieces).strip())


def _until(end: str, lines: Iterator[Line], start: Line) -> list[str]:
    found: list[str] = []
    for line in lines:
        if line.text.startswith(end):
            return found
        found.append(line.text)
    raise start.error(f'it is never closed. End it with "{end}" on a line of its own.')
