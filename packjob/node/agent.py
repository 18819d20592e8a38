"""A unit's life on a node. Usage: agent.pyz TASK_FILE [run [WRAPPER...] | open | close]

A lone task opens, runs and closes each repeat. Several tasks only run, and the scheduler's script
has the repeat opened before them and closed after them.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

from .protocol import REPEAT_VARIABLE, Task
from .repeat import AGENT_FAILED, Repeat
from .supervisor import Supervisor


def main() -> None:
    task_file, verb, wrapper = Path(sys.argv[1]).absolute(), sys.argv[2:3], sys.argv[3:]
    task = Task.load(task_file)
    supervisor = Supervisor(task.time_s, task.grace_s)
    chosen = os.environ.get(REPEAT_VARIABLE)
    for number in [int(chosen)] if chosen else range(task.repeats):
        repeat = Repeat(task, number, Path.cwd())
        if verb == ["open"]:
            sys.exit(0 if repeat.open(task_file.parent) else AGENT_FAILED)
        if verb == ["close"]:
            repeat.close(supervisor.is_stopping)
        elif task.tasks > 1:
            sys.exit(repeat.run(supervisor, wrapper))
        else:
            if repeat.open(task_file.parent):
                repeat.run(supervisor, wrapper)
            repeat.close(supervisor.is_stopping)
        if repeat.ending:
            sys.exit(repeat.ending.exit_code)
