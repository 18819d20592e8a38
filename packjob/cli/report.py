"""Plans and runs as the user reads them."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from packjob import progress, records
from packjob.cli import tables

if TYPE_CHECKING:
    from packjob.runs.run import Run, UnitStatus
    from packjob.runs.symptoms import Finding
    from packjob.spec.resources import Resources


def resources(asked: "Resources") -> str:
    parts = [progress.counted(asked.cpus, "CPU"), progress.size(asked.memory_mib << 20)]
    parts += [progress.counted(asked.gpus, "GPU")] if asked.gpus else []
    parts += [tables.duration(asked.time_s)] if asked.time_s else []
    parts += [f"{asked.tasks} tasks on {progress.counted(asked.nodes, 'node')}"] * (asked.tasks > 1)
    return ", ".join(parts)


def submitted(run: "Run", wait: bool, json: bool) -> None:
    """With `wait`, exits with 0 only if the run ends as done."""
    from packjob.runs import fetching

    if not wait:
        progress.say("Follow it with `packjob status` and `packjob logs`.")
        print(
            records.dumps(tables.document(run, run.status())) if json else run.path.name + "\n",
            end="",
        )
        return
    unit, left = follow(run, quiet=json), 0
    if unit.state.is_final:
        left = fetching.fetch_unasked(run).left_bytes
    ending(run, unit)
    if left:
        progress.say(
            f"Its outputs come to {progress.size(left)}, so they stay on the site. Bring them "
            f"home with `packjob fetch {run.path.name}`, or some with --only GLOB."
        )
    if json:
        print(records.dumps(tables.document(run, unit)), end="")
    raise typer.Exit(0 if unit.state == "done" else 1)


def finding(run: "Run", unit: "UnitStatus", found: "Finding") -> None:
    where = f" on {unit.host}" if unit.host and unit.state != "queued" else ""
    print(f"{_verdict(run, unit)}{where}. {found.summary}")
    for line in found.evidence:
        print("    " + "".join(c if c.isprintable() else " " for c in line))
    if found.advice:
        print(found.advice)


def output(run: "Run") -> None:
    from packjob.node.protocol import STDERR, STDOUT

    for log, stream in ((STDOUT, sys.stdout), (STDERR, sys.stderr)):
        stream.buffer.writelines(run.new_output(log))
        stream.buffer.flush()


def follow(run: "Run", quiet: bool = False) -> "UnitStatus":
    """Tell each change of state and, unless `quiet`, pass on the job's output."""
    states: list[str] = []

    def look(unit: "UnitStatus") -> None:
        if unit.state in ("queued", "running") and states[-1:] != [unit.state]:
            progress.say(f"Job {unit.job_id} is {unit.state}")
        states.append(unit.state)
        if not quiet and unit.state != "queued":
            output(run)

    try:
        return run.follow(look, lambda state: state.is_final or state == "held")
    except KeyboardInterrupt:
        progress.say(f"\nRun {run.path.name} goes on. `packjob cancel` stops it.")
        raise


def ending(run: "Run", unit: "UnitStatus", home: Path | None = None) -> None:
    line = _verdict(run, unit)
    if unit.exit_code:
        line += f" with exit code {unit.exit_code}"
    progress.say(f"{line}: {unit.detail}" if unit.detail else line)
    if unit.state in ("held", "failed", "lost"):
        progress.say("`packjob why` says what to do.")
    outputs(home or run.path)


def outputs(home: Path) -> None:
    if any(home.glob("outputs/*")):
        progress.say(f"Its outputs are in {os.path.relpath(home / 'outputs')}")
    elif any(home.glob("repeat-*/outputs/*")):
        progress.say(f"Its outputs are in {os.path.relpath(home)}/repeat-*/outputs")


def _verdict(run: "Run", unit: "UnitStatus") -> str:
    return f"Run {run.path.name} {'failed' if unit.state == 'failed' else f'is {unit.state}'}"
