"""Describe plans and runs to the user, in words and as JSON."""

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from packjob import progress, records
from packjob.cli.views import tables
from packjob.text import without_controls

if TYPE_CHECKING:
    from packjob.api.submit import DryRun
    from packjob.runs.diagnosis.error_patterns import Finding
    from packjob.runs.run import Run
    from packjob.runs.unit import UnitStatus
    from packjob.spec.resources import Resources


def resources(asked: "Resources") -> str:
    parts = [progress.counted(asked.cpus, "CPU"), progress.size(asked.memory_mib << 20)]
    if asked.gpus:
        parts.append(progress.counted(asked.gpus, "GPU"))
    if asked.time_s:
        parts.append(tables.duration(asked.time_s))
    if asked.tasks > 1:
        parts.append(f"{asked.tasks} tasks on {progress.counted(asked.nodes, 'node')}")
    if asked.exclusive:
        parts.append("exclusive")
    return ", ".join(parts)


def run_json(run: "Run", units: "list[UnitStatus]") -> dict[str, object]:
    from packjob.runs.labels import Labels

    return {
        "run": run.record.run,
        **vars(Labels.read(run.path)),
        "rerun_of": run.record.origin and run.record.origin.run,
        "project": run.record.project,
        "site": run.record.site,
        "scheduler": run.record.scheduler,
        "runtime": run.record.runtime,
        "units": [unit.as_json() for unit in units],
    }


def submitted(result: "Run | DryRun", wait: bool, json: bool) -> None:
    from packjob.api.submit import DryRun

    if not isinstance(result, DryRun):
        name = result.path.name
        is_sent = bool(result.record.batches)
        progress.say(
            f"Submitted run {name}"
            if is_sent
            else f"Nothing has to run. Run {name} has the results."
        )
        started(result, wait, json)
    elif json:
        print(records.dumps({"files": result.files}), end="")
    else:  # a sweep may have a main file for each of its parts
        main = posixpath.basename(next(iter(result.files), ""))
        scripts = (text for name, text in result.files.items() if posixpath.basename(name) == main)
        print(*scripts, sep="\n", end="")


def started(run: "Run", wait: bool, json: bool) -> None:
    """With `wait`, follow the run, and exit with 0 only if every unit ends as done."""
    from packjob.api import runs as api
    from packjob.cli.views.logs import LogPrinter

    def print_json(units: "list[UnitStatus]", **more: object) -> None:
        print(records.dumps(run_json(run, units) | more, len(units) > records.MANY), end="")

    if not wait:
        if run.record.batches:
            progress.say("Follow it with `packjob status` and `packjob logs`.")
        if json:
            print_json(run.status())
        else:
            print(run.path.name)
        return
    fetched = api.wait(run, None if json or len(run.units) > 1 else LogPrinter(run).print_new)
    ending(run, fetched.units)
    skipped(run, fetched.skipped_bytes)
    verdict = {}
    if run.record.origin and run.record.origin.file:
        from packjob.cli.views.results import reproduction

        verdict["same_metrics"] = reproduction(run)
    if json:
        print_json(fetched.units, **verdict)
    raise typer.Exit(0 if all(unit.state == "done" for unit in fetched.units) else 1)


def skipped(run: "Run", count: int) -> None:
    if count:
        progress.say(
            f"Its outputs come to {progress.size(count)}, so they stay on the site. Fetch them "
            f"with `packjob fetch {run.path.name}`, or some with --only GLOB."
        )


def findings(explained: "list[tuple[UnitStatus, Finding]]") -> None:
    """Print each finding once, for the first of the units that have it."""
    stuck = [pair for pair in explained if pair[0].state not in ("done", "running")]
    alike: dict[tuple[str, ...], list[tuple[UnitStatus, Finding]]] = {}
    for unit, found in stuck or explained:
        lines = found.evidence if unit.state == "done" else found.evidence[-1:]
        alike.setdefault((unit.state, found.summary, *lines), []).append((unit, found))
    for (unit, found), *others in alike.values():
        where = f" on {unit.host}" if unit.host and unit.state != "queued" else ""
        more = f", like {and_others([other.name for other, _ in others])}" if others else ""
        print(f"{_headline(unit)}{where}{more}. {found.summary}")
        for line in found.evidence:
            print(f"    {without_controls(line)}")
        if advice := found.advice:
            own, whole = f"retry {unit.run_unit.as_argument}", f"retry {unit.run_unit.run.name}"
            print(advice.replace(own, whole) if others else advice)


def ending(run: "Run", units: "list[UnitStatus]", folder: Path | None = None) -> None:
    """Say how a run stands, and where its files are. `folder` is by default the run's."""
    from packjob.runs.layout import RunLayout
    from packjob.runs.unit import tally

    first, folder = units[0], folder or run.path
    if len(units) > 1:
        progress.say(f"Run {run.path.name}: {tally(units)}")
    else:
        line = _headline(first)
        if first.exit_code:
            line += f" with exit code {first.exit_code}"
        progress.say(f"{line}: {first.detail}" if first.detail else line)
    point_to_why(units)
    if len(units) > 1:
        where = os.path.relpath(folder / RunLayout.UNITS)
        progress.say(f"`packjob results` gives a table. The files are in {where}")
    else:
        outputs(folder / first.run_unit.prefix)


def point_to_why(units: "list[UnitStatus]") -> None:
    if any(unit.state in ("held", "failed", "lost") for unit in units):
        progress.say("`packjob why` says what to do.")


def outputs(unit: Path) -> None:
    from packjob.agent.protocol import OUTPUTS
    from packjob.runs.layout import RunLayout

    for pattern in (OUTPUTS, RunLayout.repeat("*") + OUTPUTS):
        if any(unit.glob(f"{pattern}/*")):
            progress.say(f"Its outputs are in {os.path.relpath(unit / pattern)}")
            return


def and_others(names: Sequence[str]) -> str:
    return f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else names[0]


def _headline(unit: "UnitStatus") -> str:
    thing = f"Unit {unit.name}" if unit.run_unit.prefix else f"Run {unit.run_unit.run.name}"
    return f"{thing} {'failed' if unit.state == 'failed' else f'is {unit.state}'}"


def count_of(count: int, run: "Run") -> str:
    whole = f"run {run.path.name}"
    return f"{progress.counted(count, 'unit')} of {whole}" if run.is_sweep else whole


def name_of(run: "Run", units: list[str] | None) -> str:
    whole = f"run {run.path.name}"
    return f"that part of {whole}" if units and run.is_sweep else whole
