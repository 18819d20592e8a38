"""Write a unit's values of the metrics by which a later step chooses the best unit."""

from __future__ import annotations

import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterator, Mapping

from ..protocol import METRICS, OUTPUTS, SCORES, warn
from . import numerals, printed


def save(wanted: Mapping[str, str | None], results: Path, logs: list[Path]) -> None:
    """As in `packjob results`, a value that is printed replaces one in metrics.json."""
    values = {**_written(results / OUTPUTS / METRICS), **_printed(wanted, logs)}
    found = {name: numerals.parse_metric(values.get(name, "")) for name in wanted}
    with suppress(OSError):  # the job has succeeded all the same, and the later step reports it
        (results / SCORES).write_text(as_text(found))


def as_text(values: Mapping[str, float | None]) -> str:
    """Return a line for each metric that has a value. nan is none, since it cannot be compared."""
    known = ((name, v) for name, v in values.items() if v is not None and not math.isnan(v))
    return "".join(f"{name}\t{value!r}\n" for name, value in known)


def _written(path: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, RecursionError):
        text = path.read_bytes()
        return dict(
            _flattened(json.loads(text, parse_int=str, parse_float=str, parse_constant=str))
        )
    return {}


def _flattened(value: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield ".".join(keys), value
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield from _flattened(inner, (*keys, key))


def _printed(wanted: Mapping[str, str | None], logs: list[Path]) -> dict[str, str]:
    try:
        patterns = {name: re.compile(text) for name, text in wanted.items() if text}
    except re.error as error:
        warn(f"the job's Python cannot read a pattern of `metrics`: {error}. Simplify it.")
        return {}
    matches = (printed.last_matches(log, patterns) for log in reversed(logs) if patterns)
    return {name: text for each in matches for name, (_, text) in each.items()}
