"""Store a submit file's definitions and expand its `$( )` macros."""

import os
import posixpath
import random
import re
import time
from collections.abc import Mapping

from packjob import credentials
from packjob.importers import arithmetic, secrets
from packjob.importers.job import Line, Notes

MAX_DEPTH = 50
MAX_STEPS = 10_000
MAX_LENGTH = 100_000

_FUNCTIONS = (
    "ENV|EVAL|INT|REAL|CHOICE|SUBSTR|BASENAME|DIRNAME|RANDOM_CHOICE|RANDOM_INTEGER|F[abdfnpquwx]*"
)
# Matches an innermost macro. `$$( )` is left for the execute node to fill in.
_MACRO = re.compile(
    rf"(?<!\$)\$({_FUNCTIONS}|(?=\([\w.+]*[:)]))\(((?:[^()]|(?<![$A-Z])\([^()]*\))*)\)"
)
_DATES = {"year": "%Y", "month": "%m", "day": "%d", "submit_time": "%s"}
_DOLLAR = "\0"  # placeholder for a $ that starts no macro


class Macros:
    """Expands macros on demand. Names are case-insensitive."""

    def __init__(self, notes: Notes) -> None:
        self.definitions: dict[str, tuple[str, Line]] = {}
        self.live: Mapping[str, str] = {}  # what the queue statement sets for the current job
        self.used: set[str] = set()
        self._notes, self._random, self._steps = notes, random.Random(0), 0

    def define(self, name: str, value: str, line: Line) -> None:
        """Define a macro. A reference to its own name expands to its previous value."""
        name = name.lower()
        earlier = self.definitions.get(name, ("", line))[0]
        self_reference = (
            rf"(?i)\$\({re.escape(name).replace(re.escape('+'), 'my.')}(?::([^()]*))?\)"
        )
        value = re.sub(self_reference, lambda found: earlier or found[1] or "", value)
        self.definitions[name] = (_bounded(value, line), line)

    def raw(self, name: str) -> str | None:
        self.used.add(name := re.sub(r"^my\.", "+", name.strip().lower()))
        if name in self.live:
            return self.live[name]
        return self.definitions[name][0] if name in self.definitions else None

    def expand(self, text: str, line: Line) -> str:
        self._steps = 0
        return self._expanded(text, line, MAX_DEPTH).replace(_DOLLAR, "$")

    def _expanded(self, text: str, line: Line, depth: int) -> str:
        while found := _MACRO.search(text):
            self._steps += 1
            if not depth or self._steps > MAX_STEPS:
                raise line.error("its macros refer to each other in a loop.")
            try:
                value = self._called(found[1], found[2], line, depth - 1)
            except (LookupError, TypeError, ValueError, OverflowError):
                raise line.error(f"cannot evaluate {found[0]}. Check its arguments.") from None
            value = self._expanded(value, line, depth - 1).replace("$", _DOLLAR)
            text = _bounded(text[: found.start()] + value + text[found.end() :], line)
        return text

    def _called(self, function: str, body: str, line: Line, depth: int) -> str:
        def value(name: str) -> str:
            """Expand a function's argument, which is a macro's name or a literal value."""
            defined = self.raw(name)
            return self._expanded(name if defined is None else defined, line, depth)

        first, *rest = (part.strip() for part in body.split(","))
        name, has_default, default = body.partition(":")
        if not function:
            return self._named(name, default, line)
        if function == "ENV":
            return self._from_shell(name, default if has_default else "UNDEFINED", line)
        if function.startswith("RANDOM"):
            self._notes.add(line, "Its random values were drawn once, and are now fixed.")
            if function == "RANDOM_CHOICE":
                return self._random.choice([first, *rest])
            return str(self._random.randrange(int(first), int(rest[0]) + 1, *map(int, rest[1:])))
        if function == "CHOICE":
            choices = value(rest[0]).split(",") if len(rest) == 1 else rest
            return choices[int(_number(value(first)))].strip()
        return _applied(function, value(first), rest)

    def _named(self, name: str, default: str, line: Line) -> str:
        if name.lower() == "dollar":
            return _DOLLAR
        if name.lower() in ("cluster", "clusterid", "jobid"):
            self._notes.add(line, "Clusters are counted from 1. {{run}} gives the run's name.")
        if name.lower() in _DATES and self.raw(name) is None:
            self._notes.add(line, "Its date is fixed at today's. {{run}} contains each run's date.")
            return time.strftime(_DATES[name.lower()])
        return self.raw(name) or default

    def _from_shell(self, name: str, default: str, line: Line) -> str:
        reference = secrets.reference(name)
        if secrets.has_reference(reference) and credentials.is_secret(
            name, os.environ.get(name, "unset")
        ):
            return reference.replace("$", _DOLLAR)
        state = "has the value that it has in this shell" if name in os.environ else "is unset here"
        self._notes.add(line, f"$ENV({name}) {state}, and is not read again.")
        return os.environ.get(name, default)


def _applied(function: str, text: str, arguments: list[str]) -> str:
    if function in ("INT", "REAL", "EVAL"):
        form = arguments[0] if arguments else "%d" if function == "INT" else "%.16G"
        if re.search(r"\d{4}", form.partition("%")[2]):
            raise ValueError(form)
        return form.replace("ll", "l") % _number(text)
    if function == "SUBSTR":
        start, *length = map(int, arguments)
        return text[start:][: length[0] if length else None]
    return _path_parts(text, {"BASENAME": "nx", "DIRNAME": "p"}.get(function, function[1:]))


def _path_parts(path: str, letters: str) -> str:
    path = path.strip('"')
    folders = re.findall(r"[^/]*/", path)
    stem, suffix = posixpath.splitext(posixpath.basename(path))
    if {*letters} & {*"pdnx"}:
        depth = letters.count("d") or (len(folders) if "p" in letters else 0)
        path = "".join(folders[-depth:] if depth else [])
        path += (stem if "n" in letters else "") + (suffix if "x" in letters else "")
    if "b" in letters and "n" not in letters:
        path = path.removeprefix(".") if "x" in letters else path.removesuffix("/")
    if "q" in letters:
        return f"'{path}'" if "a" in letters else f'"{path}"'
    return path


def _number(text: str) -> float:
    number = int(text) if text.isdecimal() else arithmetic.evaluate(text)
    if number is None:
        raise ValueError(text)
    return number


def _bounded(text: str, line: Line) -> str:
    if len(text) > MAX_LENGTH:
        raise line.error(f"it grows past {MAX_LENGTH:,} characters. Keep data in a file.")
    return text
