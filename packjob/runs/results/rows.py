"""Build one row for each unit and repeat."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from packjob.runs.results import metrics_file, patterns
from packjob.runs.results.patterns import Patterns
from packjob.runs.results.problems import Problems
from packjob.runs.results.unit_files import UnitFiles

MAX_METRICS = 500


@dataclass(frozen=True)
class Row:
    unit: str
    run: str | None  # None for a group from several runs
    repeat: int | None  # None for a group
    state: str
    seconds: float | None
    vars: dict[str, str]
    metrics: dict[str, float | None]


def gather(units: Iterable[UnitFiles], wanted: Patterns, problems: Problems) -> list[Row]:
    """Return rows that all have the same metrics: first the patterns', then the files'."""
    rows: list[Row] = []
    blank: dict[str, float | None] = dict.fromkeys(wanted)
    matched: set[str] = set()
    for unit in units:
        for number, repeat in enumerate(unit.each_repeat()):
            written = metrics_file.read(repeat.metrics_file, problems)
            printed = patterns.read(repeat.logs(), wanted, problems) if wanted else {}
            matched.update(printed)
            new = [name for name in written if name not in blank]
            blank |= dict.fromkeys(new[: max(MAX_METRICS - len(blank), 0)])
            if new and new[-1] not in blank:
                message = f"past the table's limit of {MAX_METRICS} metrics. Write fewer."
                problems.add_at("many", repeat.metrics_file, None, message)
            kept = {name: value for name, value in written.items() if name in blank} | printed
            state, seconds = repeat.state, repeat.seconds
            rows.append(Row(unit.unit, unit.run, number, state, seconds, unit.vars, kept))
    if any(row.state == "done" for row in rows):
        for name in (name for name in wanted if name not in matched):
            cause = f'no line of stdout matches "{wanted[name].pattern}"'
            problems.add(f"match of {name}", f"{name}: {cause}. Try another pattern with --metric.")
    return [replace(row, metrics=blank | row.metrics) for row in rows]
