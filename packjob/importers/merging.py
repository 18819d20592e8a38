"""Merge many jobs into one packjob.yaml: the keys that they share, and a sweep over the rest."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any

from packjob.importers import templates
from packjob.importers.job import COMMAND, Job, Key, Line, Notes, Value
from packjob.importers.templates import Column, escaped
from packjob.spec.commands import SHELL
from packjob.spec.resources import Resources
from packjob.spec.templating.variables import NODE_VARIABLES

Table = dict[str, Any]

_LENIENT = "set +e +o pipefail"
_READS_EXIT_CODES = re.compile(r"\$\{?\?|PIPESTATUS|\btrap\b.*\b(ERR|(SIG)?(USR[12]|TERM))\b")
_BY_ROW = ("command", "env", "resources", "environment")
_BY_VARIABLE = ("htcondor", "slurm", "lsf")
_RESERVED = {*_BY_ROW, *NODE_VARIABLES, *vars(Resources()), "exclude", "user", "run", "unit"}
_RESERVED |= {"commit", "git_commit"}
_NEUTRAL_VALUES: dict[Key, str] = {("htcondor", "requirements"): "true", ("htcondor", "submit"): ""}


class JobMerger:
    def __init__(self, jobs: Sequence[Job], file: str, notes: Notes) -> None:
        self._jobs, self._file, self._notes = jobs, file, notes
        self._columns: dict[str, Column] = {}  # the variables that differ between the jobs
        self._used: set[str] = set()
        self._rows: list[Table] = [{} for _ in jobs]  # the keys that each job overrides
        for name in dict.fromkeys(name for job in jobs for name in job.variables):
            column = [job.variables.get(name, "") for job in jobs]
            if len(set(column)) > 1 and column not in self._columns.values():
                self._add(name, column)

    def table(self) -> Table:
        table: Table = {}
        for key in dict.fromkeys(key for job in self._jobs for key in job.keys):
            value = self._shared(key, [job.keys.get(key) for job in self._jobs])
            if value is not None:
                _put(table, key, value)
        command = table.get("command", [])
        if command[:2] == SHELL and len(command) == 3 and "{{" not in command[2]:
            table |= {"command": self._script(command[2]), "shell": "true"}
        return table | (self._sweep() if self._jobs[1:] else {})

    def _script(self, script: str) -> str:
        """Keep a script that checks exit codes running after a failure, as it did before the
        import.
        """
        if _READS_EXIT_CODES.search(script):
            return f"{_LENIENT}\n{script}"
        if re.search(r"[\n;|]", script) and not re.search(r"(?m)^set -\w*e", script):
            message = f"The first command that fails now fails the job. To go on, add `{_LENIENT}`."
            self._notes.add(Line(self._file, 0, "command"), message)
        return script

    def _shared(self, key: Key, values: list[Value | None]) -> Value | None:
        """Return the key's top-level value, or None if it is set in the sweep's rows instead."""
        present = [value for value in values if value is not None]
        if all(value == values[0] for value in values):
            return _escaped(present[0])
        if key[0] in _BY_ROW:
            return self._varying(key, values)
        line = Line(self._file, 0, ".".join(key))
        if isinstance(present[0], list):
            self._notes.add(line, "It differs between the jobs, so every unit gets all the values.")
            return _escaped(list(dict.fromkeys(each for value in present for each in value)))
        if key[0] in _BY_VARIABLE and (key[:2] in _NEUTRAL_VALUES or None not in values):
            texts = [str(_NEUTRAL_VALUES[key[:2]] if value is None else value) for value in values]
            return self._template(texts) or self._variable(key[-1], texts)
        self._notes.add(line, "It differs between the jobs, but it cannot vary. The first is used.")
        return _escaped(present[0])

    def _varying(self, key: Key, values: list[Value | None]) -> Value | None:
        texts = [value for value in values if isinstance(value, str)]
        lists = [value for value in values if isinstance(value, list)]
        if len(texts) == len(values) and (template := self._template(texts)):
            return template
        if key == COMMAND and len(lists) == len(values) and len(set(map(len, lists))) == 1:
            return self._words(list(zip(*lists, strict=True)))
        for row, value in zip(self._rows, values, strict=True):
            if value is not None:
                _put(row, key, _escaped(value))
        return None

    def _words(self, columns: list[tuple[str, ...]]) -> list[str]:
        """Make a template of each word.

        A word that matches no variable gets a new variable, named after the option before it.
        """
        words: list[str] = []
        for column in columns:
            option = re.fullmatch(r"--?([A-Za-z][\w-]*)", words[-1]) if words else None
            if len(set(column)) == 1:
                words.append(escaped(column[0]))
            else:
                name = option[1] if option else "argument" if words else "program"
                words.append(self._template(column) or self._variable(name, column))
        return words

    def _template(self, texts: Column) -> str | None:
        template, names = templates.find(texts, self._columns) or (None, [])
        self._used.update(names)
        return template

    def _variable(self, name: str, column: Column) -> str:
        self._used.add(name := self._add(name, column))
        return templates.placeholder(name)

    def _add(self, preferred: str, column: Column) -> str:
        stem = re.sub(r"\W+", "_", preferred.lower(), flags=re.ASCII).strip("_")
        stem = stem if stem[:1].isalpha() else f"value{stem}"
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(1)))
        name = next(n for n in names if n not in _RESERVED and n not in self._columns)
        self._columns[name] = list(column)
        return name

    def _sweep(self) -> Table:
        count, has_rows = len(self._jobs), any(self._rows)
        names = [name for name in self._columns if name in self._used]
        points = set(zip(*(self._columns[name] for name in names), strict=True))
        label = []
        if len(points) < count:
            unique = (name for name, column in self._columns.items() if len(set(column)) == count)
            label = [next(unique, None) or self._add("job", [str(n) for n in range(count)])]
        columns = {name: list(map(escaped, self._columns[name])) for name in names + label}
        # Declare the label, because an unused variable would otherwise be reported as a typo.
        declared = {"vars": {name: columns[name][0] for name in label}} if label and names else {}
        rows = [
            dict(zip(columns, values, strict=True))
            for values in zip(*columns.values(), strict=True)
        ]
        if not has_rows and (grid := _grid(columns, count)):
            return declared | {"sweep": grid}
        return declared | {
            "sweep": [row | overrides for row, overrides in zip(rows, self._rows, strict=True)]
        }


def _grid(columns: dict[str, list[str]], count: int) -> dict[str, list[str]] | None:
    """Return lists whose combinations are exactly the jobs, in order, or None if there are none."""
    slowest_first = sorted(columns, key=lambda n: len(list(itertools.groupby(columns[n]))))
    lists = {name: list(dict.fromkeys(columns[name])) for name in slowest_first}
    if math.prod(map(len, lists.values())) != count:
        return None
    points = zip(*(columns[name] for name in lists), strict=True)
    return lists if list(points) == list(itertools.product(*lists.values())) else None


def _escaped(value: Value) -> Value:
    return escaped(value) if isinstance(value, str) else list(map(escaped, value))


def _put(table: Table, key: Key, value: Value) -> None:
    for part in key[:-1]:
        table = table.setdefault(part, {})
    table[key[-1]] = value
