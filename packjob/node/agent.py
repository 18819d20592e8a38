"""A unit's life on a node. Usage: agent.pyz TASK_FILE [run [WRAPPER...] | open | close]

A lone task opens, runs and closes each repeat. Several tasks only run, and the scheduler's script
has the repeat opened before them and closed after them.
"""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from pathlib import Path

from . import restarts
from .protocol import MEMORY_VARIABLE, REPEAT_VARIABLE, RESTARTS_VARIABLE, Task
from .repeat import AGENT_FAILED, Repeat
from .supervisor import Supervisor


def main() -> None:
    task_file, verb, wrapper = Path(sys.argv[1]).absolute(), sys.argv[2:3], sys.argv[3:]
    task = Task.load(task_file)
    earlier = int(os.environ.pop(RESTARTS_VARIABLE, "") or 0)
    memory_mib = int(os.environ.pop(MEMORY_VARIABLE, "") or task.memory_mib)
    task = replace(task, attempt=task.attempt + earlier, memory_mib=memory_mib)
    supervisor = Supervisor(task)
    chosen = os.environ.get(REPEAT_VARIABLE)
    for number in [int(chosen)] if chosen else range(task.repeats):
        repeat = Repeat(task, number, Path.cwd(), task_file.parent)
        if verb == ["open"]:
            sys.exit(0 if repeat.open(earlier > 0) else AGENT_FAILED)
        if verb == ["close"]:
            repeat.close(supervisor.is_stopping)
        elif task.tasks > 1:
            sys.exit(repeat.run(supervisor, wrapper))
        else:
            if repeat.open(earlier > 0):
                repeat.run(supervisor, wrapper)
            repeat.close(supervisor.is_stopping)
        if repeat.ending:
            sys.exit(restarts.exit_code(task, repeat.ending))
