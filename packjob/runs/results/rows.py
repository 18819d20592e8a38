"""Build one row for each unit and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from packjob.runs.results import metrics_file, patterns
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
    step: str | None = field(default=None, kw_only=True)
    reused_from: str | None = field(default=None, kw_only=True)
    # In a table of several runs, these have what differs: label, commit, code and command.
    origin: dict[str, str] = field(default_factory=dict, kw_only=True)
    packages: dict[str, str] = field(default_factory=dict, kw_only=True)  # their versions


def gather(units: Sequence[UnitFiles], given: Sequence[str], problems: Problems) -> list[Row]:
    """Return rows that all have the same metrics: first the patterns', then the files'.

    `given` has more patterns, each as NAME=PATTERN.
    """
    rows: list[Row] = []
    planned = {unit.step: unit.patterns for unit in units}
    by_step = {step: patterns.compile_all(own, given) for step, own in planned.items()}
    blank: dict[str, float | None] = {name: None for own in by_step.values() for name in own}
    matched: set[str] = set()
    for unit in units:
        wanted = by_step[unit.step]
        make = partial(Row, step=unit.step, reused_from=unit.run if unit.is_reused else None)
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
            rows.append(make(unit.unit, unit.run, number, state, seconds, unit.vars, kept))
    unfinished = by_step.keys() - {row.step for row in rows if row.state == "done"}
    may_match = matched.union(*(by_step[step] for step in unfinished))
    for name, pattern in {k: v for own in by_step.values() for k, v in own.items()}.items():
        if name not in may_match:
            cause = f'no line of stdout matches "{pattern.pattern}"'
            problems.add(f"match of {name}", f"{name}: {cause}. Try another pattern with --metric.")
    return [replace(row, metrics=blank | row.metrics) for row in rows]
