"""Run a unit on a node.

Usage: agent.pyz TASK_FILE [run [WRAPPER...] | open | close | pod ... | coordinate]

A task with its own scratch folder opens, runs and closes each repeat. Tasks that share a scratch
folder only run: the scheduler's script calls `open` before them and `close` after them.
"""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from . import restarts
from .attach import listener
from .process import ranks
from .process.supervisor import Supervisor
from .protocol import (
    AGENT_FAILED,
    ATTACH,
    MAX_STARTS_VARIABLE,
    MEMORY_VARIABLE,
    REPEAT_VARIABLE,
    RESTARTS_VARIABLE,
    UNIT_VARIABLE,
)
from .repeat import Repeat
from .task import Task

if TYPE_CHECKING:
    from .roles.replica import Replica


def main() -> None:
    task_file, verb, wrapper = Path(sys.argv[1]).absolute(), sys.argv[2:3], sys.argv[3:]
    if verb == ["pod"]:
        from .pods import pod

        sys.exit(pod.main(task_file, wrapper))
    if verb == ["coordinate"]:
        from .pods import coordinator

        sys.exit(coordinator.main(task_file.parent))
    task = Task.load(task_file, os.environ.get(UNIT_VARIABLE))
    is_running = verb not in (["open"], ["close"])
    rank = ranks.own() if is_running and task.tasks > 1 else 0
    earlier_starts = int(os.environ.pop(RESTARTS_VARIABLE, "") or 0)
    task = _for_this_start(task, rank, earlier_starts)
    supervisor = Supervisor(task, Path.cwd() / ATTACH / str(rank))
    listener.make_folder(Path.cwd())
    replica = _replica(task, rank, supervisor) if is_running and task.roles else None
    chosen = os.environ.get(REPEAT_VARIABLE)
    for number in [int(chosen)] if chosen else range(task.repeats):
        repeat = Repeat(task, number, Path.cwd(), task_file.parent, earlier_starts > 0)
        if verb == ["open"]:
            sys.exit(0 if repeat.open() else AGENT_FAILED)
        if verb == ["close"]:
            repeat.close(lambda: supervisor.is_stopping)
        elif task.tasks > 1 and not task.has_separate_jobs:
            sys.exit(repeat.run(rank, supervisor, wrapper, replica))
        else:
            if repeat.open():
                repeat.run(rank, supervisor, wrapper, replica)
            repeat.close(lambda: supervisor.is_stopping, rank)
        if repeat.unit_record:
            sys.exit(restarts.exit_code(repeat.unit_record))


def _for_this_start(task: Task, rank: int, earlier_starts: int) -> Task:
    """Apply the replica's resources, and the attempt and memory that the scheduler reports."""
    if task.roles:
        role, _ = task.replicas[rank]
        task = replace(task, memory_mib=role.memory_mib, gpus=role.gpus, gpu_fit=role.gpu_fit)
        task = replace(task, cpus=role.cpus or task.cpus)
    memory_mib = int(os.environ.pop(MEMORY_VARIABLE, "") or task.memory_mib)
    is_last = earlier_starts + 1 >= float(os.environ.pop(MAX_STARTS_VARIABLE, "inf"))
    attempt = task.attempt + earlier_starts
    return replace(task, attempt=attempt, memory_mib=memory_mib, is_last_start=is_last)


def _replica(task: Task, rank: int, supervisor: Supervisor) -> Replica:
    # Imported late: each import delays the start, and most jobs have no roles.
    from .roles.leader import Leader
    from .roles.replica import Follower

    return Follower(task, rank, supervisor) if rank else Leader(task, supervisor)
