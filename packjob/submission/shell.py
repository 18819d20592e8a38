"""Open an interactive shell in a job's environment."""

import os
import shutil
import termios
import threading
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from packjob import progress
from packjob.agent.protocol import SHELL_IN, SHELL_OUT
from packjob.backends.job_status import State
from packjob.errors import PackjobError
from packjob.runs.run import Run
from packjob.spec.plan import Plan
from packjob.transport import process
from packjob.transport.process import Session

# Not every base image has bash. Its prompt shows that this is not the user's own machine.
COMMAND = ["sh", "-c", "command -v bash >/dev/null && exec bash --norc; exec sh"]
_PROMPT = r"(packjob) \h:\W\$ "

# This runs on the job's node. The pipes are in the folder where the job began, or in its scratch.
_ATTACH = f"""
until for at in scratch .; do [ ! -p $at/{SHELL_OUT} ] || break; done; [ -p $at/{SHELL_OUT} ]; do
    [ ! -e exit.json ] || exit
    sleep 0.2
done
exec 3<&0
cat <&3 >$at/{SHELL_IN} 2>/dev/null &
cat $at/{SHELL_OUT}
kill $! 2>/dev/null
"""


def as_shell(plan: Plan) -> Plan:
    """Reduce a plan to one task that is started once and keeps all of its files."""
    unit = plan.units[0]
    if len(plan.units) > 1:
        progress.say(f"The shell has the environment of {unit.name}. --var chooses another unit.")
    own = {"TERM": os.environ.get("TERM", "xterm"), "PS1": _PROMPT} if os.isatty(0) else {}
    asked = replace(unit.resources, nodes=1, tasks_per_node=1)
    unit = replace(unit, env=own | unit.env, resources=asked, repeat=1)
    return replace(plan, units=[unit], outputs=None, checkpoint=[], retries=0, is_shell=True)


def terminal_size() -> list[int] | None:
    return [*reversed(shutil.get_terminal_size())] if os.isatty(0) else None


def enter(run: Run) -> None:
    """Connect to a submitted shell once it runs, and return when its job has ended."""
    try:
        progress.say(f"Waiting for job {run.record.batches[0].job_id} to start. Ctrl-C cancels it.")
        if run.follow(lambda unit: unit.state != State.QUEUED)[0].state == State.RUNNING:
            _attach(run)
        if (last := run.follow(lambda unit: unit.state != State.RUNNING)[0]).state == State.HELD:
            raise PackjobError(f"the shell's job was held, and is removed: {last.detail}")
    finally:
        run.cancel()  # or the job would keep its node after the user has left


def _attach(run: Run) -> None:
    folder, handle = run.handle(run.units[0])
    with run.transport.exec_in_job(
        folder, run.backend.exec_command(folder, handle), process.script(_ATTACH)
    ) as session:
        if os.isatty(0):  # Ctrl-C still cancels while the node unpacks the image
            session.stdout.peek(1)
        with raw_terminal(), open(1, "wb", closefd=False) as screen:
            threading.Thread(target=_forward_input, args=(session,), daemon=True).start()
            while data := session.stdout.read1():
                screen.write(data)
                screen.flush()


def _forward_input(session: Session) -> None:
    with suppress(OSError, ValueError):  # the shell has ended
        while data := os.read(0, 1 << 16):
            session.stdin.write(data)
            session.stdin.flush()
    session.close_stdin()


@contextmanager
def raw_terminal() -> Iterator[None]:
    """Pass every key to the shell unchanged, until the block ends."""
    if not os.isatty(0):
        yield
        return
    before = termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        with suppress(termios.error):  # it has hung up
            termios.tcsetattr(0, termios.TCSADRAIN, before)
