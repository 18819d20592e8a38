"""Read the metrics.json that a job may write."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packjob import text
from packjob.agent.metrics import numerals
from packjob.errors import InputError
from packjob.runs.results import values
from packjob.runs.results.problems import Problems

MAX_LEVELS = 8

_REMEDY = 'Have the job write one object, such as {"loss": 0.25}.'
_TOO_DEEP = f"nested deeper than the limit of {MAX_LEVELS} levels"
# A string, and the colon that makes it a key. One that is never closed matches too, or the search
# would start over at each quote in it.
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?(\s*+:)?')


@dataclass(frozen=True)
class _Entry:
    name: str
    line: int
    value: object


def read(path: Path, problems: Problems) -> dict[str, float | None]:
    found: dict[str, float | None] = {}
    for entry in _flattened(_load(path, problems)):
        name, value = entry.name, entry.value
        if name in found:
            message = f"{values.shorten(name)} is given twice. Give each metric a name of its own."
            problems.add_at("twice", path, entry.line, message)
            found[name] = None
        elif isinstance(value, dict):
            problems.add_at("deep", path, entry.line, f"{_TOO_DEEP}. {_REMEDY}")
        else:
            found[name] = numerals.parse_metric(value) if isinstance(value, str) else None
            if found[name] is None:
                remedy = "Have the job write one there, or keep that value in another file."
                problems.add_no_number(path, entry.line, name, _describe(value), remedy)
    return found


def _load(path: Path, problems: Problems) -> dict[str, object]:
    line: int | None = 1
    try:
        source = _with_lines("\n".join(text.lines(text.read(path))))
        # Numbers stay text, so that 0.9 and "0.9" are read alike.
        data = json.loads(source, parse_int=str, parse_float=str, parse_constant=str)
        if isinstance(data, dict):
            return data
        cause = f"{_describe(data)} is not an object"
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        problems.add_unreadable(path, error)
        return {}
    except InputError:
        line, cause = None, f"larger than the limit of {text.MAX_BYTES >> 20} MiB"
    except json.JSONDecodeError as error:
        line, cause = error.lineno, f"not valid JSON: {re.sub('( starting)? at$', '', error.msg)}"
    except RecursionError:
        line, cause = None, _TOO_DEEP
    problems.add_at(cause, path, line, f"{cause}. {_REMEDY}")
    return {}


def _with_lines(source: str) -> str:
    """Rewrite each key as "LINE OFFSET KEY": json gives no positions, and drops repeated keys."""
    line, counted = 1, 0

    def with_position(string: re.Match[str]) -> str:
        nonlocal line, counted
        if not string[1]:
            return string[0]
        line, counted = line + source.count("\n", counted, string.start()), string.start()
        return f'"{line} {counted} {string[0][1:]}'

    return _STRING.sub(with_position, source)


def _flattened(table: dict[str, object], within: tuple[str, ...] = ()) -> Iterator[_Entry]:
    for positioned, value in table.items():
        line, _, key = positioned.split(" ", 2)
        keys = (*within, key)
        if isinstance(value, dict) and len(keys) < MAX_LEVELS:
            yield from _flattened(value, keys)
        else:
            yield _Entry(".".join(keys), int(line), value)


def _describe(value: object) -> str:
    if isinstance(value, str):
        return f'"{values.shorten(value)}"'
    return "a list" if isinstance(value, list) else json.dumps(value)
