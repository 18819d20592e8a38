"""Read the metrics that a job prints, by regular expressions."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from packjob.agent.metrics import numerals, printed
from packjob.errors import InputError
from packjob.runs.results import values
from packjob.runs.results.problems import Problems
from packjob.spec.tables import metrics

Patterns = Mapping[str, re.Pattern[str]]


def compile_all(planned: Mapping[str, str], given: Sequence[str]) -> Patterns:
    """Compile the plan's patterns and those of --metric, which replace any of the same name."""
    found = {name: _compile(f"metrics.{name}", pattern) for name, pattern in planned.items()}
    for pair in given:
        name, _, pattern = pair.partition("=")
        if not (name and pattern):
            raise InputError(f"--metric: \"{pair}\" is not NAME=PATTERN. Write 'loss=loss (\\S+)'.")
        found[name] = _compile(f"--metric {name}", pattern)
    return found


def _compile(where: str, pattern: str) -> re.Pattern[str]:
    try:
        return metrics.compiled(pattern)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def read(logs: Sequence[Path], patterns: Patterns, problems: Problems) -> dict[str, float | None]:
    """Return the value of each pattern's last match, from the first log that has one."""
    found: dict[str, float | None] = {}
    for log in logs:
        if not (wanted := {name: each for name, each in patterns.items() if name not in found}):
            break
        try:
            matches = printed.last_matches(log, wanted)
        except OSError as error:
            problems.add_unreadable(log, error)
            break
        for name, (line, match) in matches.items():
            found[name] = numerals.parse_metric(match)
            if found[name] is None:
                remedy = "If the job printed one, correct the pattern with --metric."
                problems.add_no_number(log, line, name, f'"{values.shorten(match)}"', remedy)
    return found
