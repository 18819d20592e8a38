"""Plans and runs as the user reads them."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from packjob import progress, records
from packjob.cli import tables

if TYPE_CHECKING:
    from packjob.cli.output import Output
    from packjob.runs.diagnosis.error_patterns import Finding
    from packjob.runs.run import Run
    from packjob.runs.unit import UnitStatus
    from packjob.spec.resources import Resources
    from packjob.submit.batch import Dispatch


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


def document(run: "Run", units: "list[UnitStatus]") -> dict[str, object]:
    receipt = run.record
    where = {"site": receipt.site, "scheduler": receipt.scheduler, "runtime": receipt.runtime}
    names = {"run": receipt.run, "rerun_of": receipt.origin and receipt.origin.run}
    return {**names, **where, "units": [unit.document() for unit in units]}


def rendered(dispatch: "Dispatch", json: bool) -> None:
    text = records.dumps({"files": dispatch.rendered}) if json else "\n".join(dispatch.scripts)
    print(text, end="")


def submitted(path: Path, wait: bool, json: bool, names: Sequence[str] = ()) -> None:
    """With `wait`, exits with 0 only if every unit ends as done."""
    from packjob.cli.output import Output
    from packjob.runs.fetch import fetcher
    from packjob.runs.run import Run

    def print_json(units: "list[UnitStatus]") -> None:
        print(records.dumps(document(run, units), len(units) > records.MANY), end="")

    if not wait:
        progress.say("Follow it with `packjob status` and `packjob logs`.")
        if json:
            print_json((run := Run(path, names)).status())
        else:
            print(path.name)
        return
    run = Run(path, names)
    units, left = follow(run, None if json or len(run.units) > 1 else Output(run)), 0
    if any(unit.state.is_final for unit in units):
        left = fetcher.fetch_unasked(run).left_bytes
    ending(run, units)
    left_behind(run, left)
    if json:
        print_json(units)
    raise typer.Exit(0 if all(unit.state == "done" for unit in units) else 1)


def left_behind(run: "Run", count: int) -> None:
    if count:
        progress.say(
            f"Its outputs come to {progress.size(count)}, so they stay on the site. Bring them "
            f"home with `packjob fetch {run.path.name}`, or some with --only GLOB."
        )


def findings(explained: "list[tuple[UnitStatus, Finding]]") -> None:
    """Units that have the same to tell are told together, by the first of them."""
    troubled = [pair for pair in explained if pair[0].state not in ("done", "running")]
    alike: dict[tuple[str, ...], list[tuple[UnitStatus, Finding]]] = {}
    for unit, found in troubled or explained:
        alike.setdefault((unit.state, found.summary, *found.evidence[-1:]), []).append(
            (unit, found)
        )
    for (unit, found), *others in alike.values():
        where = f" on {unit.host}" if unit.host and unit.state != "queued" else ""
        more = f", like {and_others([other.name for other, _ in others])}" if others else ""
        print(f"{_verdict(unit)}{where}{more}. {found.summary}")
        for line in found.evidence:
            print("    " + "".join(c if c.isprintable() else " " for c in line))
        if advice := found.advice:
            own, whole = f"retry {unit.run_unit.as_argument}", f"retry {unit.run_unit.run.name}"
            print(advice.replace(own, whole) if others else advice)


def follow(run: "Run", output: "Output | None") -> "list[UnitStatus]":
    """Tell each change of state, and pass on the jobs' output."""
    told = ""

    def look(units: "list[UnitStatus]") -> None:
        nonlocal told
        now = tally(units) if len(units) > 1 else f"Job {units[0].job_id} is {units[0].state}"
        if now != told and any(unit.state in ("queued", "running") for unit in units):
            progress.say(now)
        told = now
        if output:
            output.show(units)

    try:
        return run.follow(lambda unit: unit.state.is_final or unit.state == "held", look)
    except KeyboardInterrupt:
        progress.say(f"\nRun {run.path.name} goes on. `packjob cancel` stops it.")
        raise


def ending(run: "Run", units: "list[UnitStatus]", home: Path | None = None) -> None:
    first, home = units[0], home or run.path
    if len(units) > 1:
        progress.say(f"Run {run.path.name}: {tally(units)}")
    else:
        line = _verdict(first)
        if first.exit_code:
            line += f" with exit code {first.exit_code}"
        progress.say(f"{line}: {first.detail}" if first.detail else line)
    point_to_why(units)
    if len(units) > 1:
        progress.say(
            f"`packjob results` gives a table. The files are in {os.path.relpath(home)}/units"
        )
    else:
        outputs(home / first.run_unit.prefix)


def point_to_why(units: "list[UnitStatus]") -> None:
    if any(unit.state in ("held", "failed", "lost") for unit in units):
        progress.say("`packjob why` says what to do.")


def outputs(home: Path) -> None:
    if any(home.glob("outputs/*")):
        progress.say(f"Its outputs are in {os.path.relpath(home / 'outputs')}")
    elif any(home.glob("repeat-*/outputs/*")):
        progress.say(f"Its outputs are in {os.path.relpath(home)}/repeat-*/outputs")


def tally(units: "list[UnitStatus]") -> str:
    counts = Counter(unit.state for unit in units)
    return ", ".join(
        f"{n} {state}" if len(units) > 1 else state for state, n in sorted(counts.items())
    )


def and_others(names: Sequence[str]) -> str:
    return f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else names[0]


def _verdict(unit: "UnitStatus") -> str:
    thing = f"Unit {unit.name}" if unit.run_unit.prefix else f"Run {unit.run_unit.run.name}"
    return f"{thing} {'failed' if unit.state == 'failed' else f'is {unit.state}'}"
