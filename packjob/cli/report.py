"""Plans and runs as the user reads them."""

import os
import sys
from datetime import timedelta
from typing import TYPE_CHECKING

from packjob import progress, records

if TYPE_CHECKING:
    from packjob.runs.run import Run, UnitStatus
    from packjob.spec.resources import Resources


def table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def resources(asked: "Resources") -> str:
    parts = [progress.counted(asked.cpus, "CPU"), progress.size(asked.memory_mib << 20)]
    parts += [progress.counted(asked.gpus, "GPU")] if asked.gpus else []
    parts += [_duration(asked.time_s)] if asked.time_s else []
    parts += [f"{asked.tasks} tasks on {progress.counted(asked.nodes, 'node')}"] * (asked.tasks > 1)
    return ", ".join(parts)


def status(run: "Run", unit: "UnitStatus", json: bool) -> None:
    receipt = run.receipt
    if json:
        where = {"site": receipt.site, "scheduler": receipt.scheduler, "runtime": receipt.runtime}
        print(records.dumps({"run": receipt.run, **where, "units": [unit]}), end="")
        return
    took = None if unit.seconds is None else _duration(unit.seconds)
    cells = [receipt.run, unit.name, unit.state, unit.exit_code, unit.job_id, took]
    header = ["RUN", "UNIT", "STATE", "EXIT", "JOB", "TIME"]
    table(header, [["-" if cell is None else str(cell) for cell in cells]])
    if unit.detail:
        print(unit.detail)
    if unit.state.is_final and not run.is_home:
        progress.say("Bring its results home with `packjob fetch`.")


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
        return run.follow(look)
    except KeyboardInterrupt:
        progress.say(f"\nRun {run.path.name} goes on. `packjob cancel` stops it.")
        raise


def ending(run: "Run", unit: "UnitStatus") -> None:
    line = f"Run {run.path.name} {'failed' if unit.state == 'failed' else f'is {unit.state}'}"
    if unit.exit_code:
        line += f" with exit code {unit.exit_code}"
    progress.say(f"{line}: {unit.detail}" if unit.detail else line)
    if unit.state == "held":
        progress.say("Remove it with `packjob cancel`, mend the cause and submit again.")
    elif any(run.path.glob("outputs/*")):
        progress.say(f"Its outputs are in {os.path.relpath(run.path / 'outputs')}")
    elif any(run.path.glob("repeat-*/outputs/*")):
        progress.say(f"Its outputs are in {os.path.relpath(run.path)}/repeat-*/outputs")


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
