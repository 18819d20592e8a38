"""One task's life on a node: set up its world, run it, hand over what it left."""

from __future__ import annotations

import json
import socket
import sys
import tarfile
import time
from pathlib import Path

from . import outputs, world
from .protocol import EXIT_RECORD, OUTPUTS, RESULTS, Exit, Task, warn
from .supervisor import Supervisor

# As Docker and env(1) report a failure of their own.
AGENT_FAILED = 125


def main() -> None:
    task_file = Path(sys.argv[1]).absolute()
    sys.exit(perform(Task.load(task_file), task_file.parent, Path.cwd()))


def perform(task: Task, submitted: Path, scratch: Path) -> int:
    supervisor = Supervisor(task.time_s, task.grace_s)
    # Made first, so that a scheduler never reports a crash as a missing output.
    (scratch / RESULTS / OUTPUTS).mkdir(parents=True, exist_ok=True)
    work = scratch / "work"
    started = time.time()
    try:
        world.unpack([submitted / name for name in task.archives], work)
        environment = world.prepare(task, scratch, work)
        before = outputs.survey(work)
        code, problem = supervisor.run(task.command, environment, work)
        outputs.gather(work, task.outputs, before, scratch / RESULTS / OUTPUTS)
    except (OSError, tarfile.TarError, world.WorldError) as error:
        code, problem = AGENT_FAILED, str(error)
    if problem:
        warn(problem)

    record = Exit(
        unit=task.unit,
        attempt=task.attempt,
        exit_code=code,
        problem=problem,
        host=socket.gethostname(),
        started=started,
        ended=time.time(),
    )
    draft = scratch / EXIT_RECORD
    draft.write_text(json.dumps({"version": Exit.VERSION, **vars(record)}, indent=2) + "\n")
    draft.replace(scratch / RESULTS / EXIT_RECORD)
    return code
