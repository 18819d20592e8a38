"""Join the rows of several runs, and keep of their origins only what tells them apart."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packjob.errors import PackjobError
from packjob.mappings import differing
from packjob.runs.labels import Labels
from packjob.runs.record import RunRecord
from packjob.runs.results import patterns, summaries
from packjob.runs.results.problems import Problems
from packjob.runs.results.published import PublishedRun
from packjob.runs.results.rows import MAX_METRICS, Row
from packjob.runs.results.summaries import Summary


def rows_of(
    runs: Sequence[Path | PublishedRun], metrics: Sequence[str], problems: Problems
) -> list[Row]:
    """A run that cannot be read is reported, and a unit that several runs share has one row."""
    patterns.compile_all({}, metrics)  # so that a wrong one is not blamed on each run
    found, labels = [], dict[str | None, str | None]()
    for run in runs:
        if isinstance(run, PublishedRun):
            found.append(summaries.of_rows(run.file, run.record, run.rows()))
            continue
        try:
            found.append(summary := summaries.of_run(run, metrics, problems))
        except PackjobError as error:
            problems.add(f"run {run.name}", f"run {run.name} is left out: {error}")
            continue
        for name in {row.run for row in summary.rows if row.run not in labels}:
            labels[name] = Labels.read(run.with_name(f"{name}")).label
    return _joined(found, labels)


def with_code(path: Path, record: RunRecord, rows: list[Row]) -> list[Row]:
    """Add each row's code to the table of one run, if a retry has changed that run's code."""
    if not record.earlier_code:
        return rows
    return _joined([summaries.of_rows(path, record, rows)], {}, ("commit", "code"))


def _joined(
    parts: Sequence[Summary], labels: Mapping[str | None, str | None], origins: Sequence[str] = ()
) -> list[Row]:
    found: dict[tuple[object, ...], tuple[Row, dict[str, str]]] = {}
    for summary in parts:
        for row, index in zip(summary.rows, summary.environments, strict=True):
            key = (row.run, row.step, row.unit, row.repeat)
            found.setdefault(key, (row, summary.packages[index]))
    rows = [row for row, _ in found.values()]
    packages = differing({id(each): each for _, each in found.values()}.values())
    origins = origins or _telling(rows)
    names = list(dict.fromkeys(name for row in rows for name in row.metrics))[:MAX_METRICS]
    return [
        replace(
            row,
            metrics={name: row.metrics.get(name) for name in names},
            origin=({"label": label} if (label := labels.get(row.run)) else {})
            | {name: row.origin[name] for name in origins if row.origin[name]},
            packages={name: versions[name] for name in packages if name in versions},
        )
        for row, versions in found.values()
    ]


def _telling(rows: Sequence[Row]) -> list[str]:
    """Name the origins that differ: code within a commit, and commands among equal variables."""
    commits, codes, commands = set[str](), defaultdict(set), defaultdict(set)
    for row in rows:
        commits.add(commit := row.origin["commit"])
        codes[commit].add(row.origin["code"])
        if command := row.origin["command"]:
            commands[row.step, *sorted(row.vars.items())].add(command.replace(f"{row.run}", ""))
    groups = {"commit": [commits], "code": codes.values(), "command": commands.values()}
    return [name for name, sets in groups.items() if any(len(each) > 1 for each in sets)]
