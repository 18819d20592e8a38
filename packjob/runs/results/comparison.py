"""Join the rows of several runs, and keep of their origins only what tells them apart."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from packjob.errors import PackjobError
from packjob.mappings import differing
from packjob.runs.results import patterns, summaries
from packjob.runs.results.problems import Problems
from packjob.runs.results.rows import MAX_METRICS, Row
from packjob.runs.results.source import Source
from packjob.runs.results.summaries import Summary


def rows_of(sources: Sequence[Source], metrics: Sequence[str], problems: Problems) -> list[Row]:
    """A run that cannot be read is reported, and a unit that several runs share has one row."""
    patterns.compile_all({}, metrics)  # so that a wrong one is not blamed on each run
    found = []
    for source in sources:
        try:
            found.append(source.summary(metrics, problems))
        except PackjobError as error:
            name = f"run {source.path.name}"
            problems.add(name, f"{name} is left out: {error}")
    return _joined(found)


def with_code(source: Source, rows: list[Row]) -> list[Row]:
    """Add each row's code to the table of one run, if a retry has changed that run's code."""
    if not source.record.earlier_code:
        return rows
    return _joined([summaries.of_rows(source.path, source.record, rows)], ("commit", "code"))


def _joined(parts: Sequence[Summary], origins: Sequence[str] = ()) -> list[Row]:
    found: dict[tuple[object, ...], tuple[Row, dict[str, str]]] = {}
    for summary in parts:
        for row, index in zip(summary.rows, summary.environments, strict=True):
            key = (row.run, row.step, row.unit, row.repeat)
            found.setdefault(key, (row, summary.packages[index]))
    rows = [row for row, _ in found.values()]
    packages = differing({id(each): each for _, each in found.values()}.values())
    origins = origins or ["label", *_differing_origins(rows)]
    names = list(dict.fromkeys(name for row in rows for name in row.metrics))[:MAX_METRICS]
    return [
        replace(
            row,
            metrics={name: row.metrics.get(name) for name in names},
            origin={name: row.origin[name] for name in origins if row.origin.get(name)},
            packages={name: versions[name] for name in packages if name in versions},
        )
        for row, versions in found.values()
    ]


def _differing_origins(rows: Sequence[Row]) -> list[str]:
    """Name the origins that differ: code within a commit, and commands among equal variables."""
    commits, codes, commands = set[str](), defaultdict(set), defaultdict(set)
    for row in rows:
        commits.add(commit := row.origin["commit"])
        codes[commit].add(row.origin["code"])
        if command := row.origin["command"]:
            commands[row.step, *sorted(row.vars.items())].add(command.replace(f"{row.run}", ""))
    groups = {"commit": [commits], "code": codes.values(), "command": commands.values()}
    return [name for name, sets in groups.items() if any(len(each) > 1 for each in sets)]
