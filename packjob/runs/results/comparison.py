"""Join the rows of several runs, and keep of their origins only what tells them apart."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packjob.errors import PackjobError
from packjob.runs.labels import Labels
from packjob.runs.results import patterns, summaries
from packjob.runs.results.problems import Problems
from packjob.runs.results.rows import MAX_METRICS, Row


def rows_of(runs: Sequence[Path], metrics: Sequence[str], problems: Problems) -> list[Row]:
    """A run that cannot be read is reported, and a unit that several runs share has one row."""
    patterns.compile_all({}, metrics)  # so that a wrong one is not blamed on each run
    found: dict[tuple[object, ...], tuple[Row, dict[str, str]]] = {}
    for path in runs:
        try:
            summary = summaries.of_run(path, metrics, problems)
        except PackjobError as error:
            problems.add(f"run {path.name}", f"run {path.name} is left out: {error}")
            continue
        for row, index in zip(summary.rows, summary.environments, strict=True):
            key = (row.run, row.step, row.unit, row.repeat)
            found.setdefault(key, (row, summary.packages[index]))
    rows = [row for row, _ in found.values()]
    packages = differing({id(each): each for _, each in found.values()}.values())
    origins = _telling(rows)
    names = list(dict.fromkeys(name for row in rows for name in row.metrics))[:MAX_METRICS]
    names_of_runs = {f"{row.run}" for row in rows}
    labels = {name: Labels.read(runs[0].with_name(name)).label for name in names_of_runs}
    return [
        replace(
            row,
            metrics={name: row.metrics.get(name) for name in names},
            origin=({"label": label} if (label := labels[f"{row.run}"]) else {})
            | {name: row.origin[name] for name in origins if row.origin[name]},
            packages={name: versions[name] for name in packages if name in versions},
        )
        for row, versions in found.values()
    ]


def differing(tables: Iterable[Mapping[str, str]]) -> list[str]:
    """Return the keys that some tables lack, or that have several values."""
    distinct = [dict(pairs) for pairs in dict.fromkeys(tuple(each.items()) for each in tables)]
    names = dict.fromkeys(name for each in distinct for name in each)
    return [name for name in names if len({each.get(name) for each in distinct}) > 1]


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
