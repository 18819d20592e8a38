"""A shell in a job's world, on the user's terminal."""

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
from packjob.agent.task import Terminal
from packjob.backends.job_status import State
from packjob.errors import PackjobError
from packjob.runs.run import Run
from packjob.spec.plan import Plan
from packjob.submit.pipeline import Submission
from packjob.transport import process
from packjob.transport.process import Session

# Not every base image has bash. Its prompt shows that this is not the user's own machine.
COMMAND = ["sh", "-c", "command -v bash >/dev/null && exec bash --norc; exec sh"]
_PROMPT = r"(packjob) \h:\W\$ "

# Runs beside the job, whose scratch space is that folder or one in it.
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


def planned(plan: Plan) -> Plan:
    """One task, started once, that lasts as long as the user stays."""
    unit = plan.units[0]
    if len(plan.units) > 1:
        progress.say(f"The shell has the world of {unit.name}. --var chooses another unit's.")
    own = {"TERM": os.environ.get("TERM", "xterm"), "PS1": _PROMPT} if os.isatty(0) else {}
    asked = replace(unit.resources, nodes=1, tasks_per_node=1)
    unit = replace(unit, env=own | unit.env, resources=asked, repeat=1)
    return replace(plan, units=[unit], outputs=None, checkpoint=[], retries=0, is_shell=True)


def enter(submission: Submission) -> Run:
    """Returns when the shell's job has ended."""
    size = [*reversed(shutil.get_terminal_size())] if os.isatty(0) else None
    if not submission.target.backend.capabilities.has_nodes:
        return submission.run_here(terminal=Terminal(False, size), around=_raw)
    run = Run(submission.submit(Terminal(True, size)))
    try:
        progress.say(
            f"Waiting for job {run.record.batches[0].job_id} to start. Ctrl-C gives it up."
        )
        if run.follow(lambda unit: unit.state != State.QUEUED)[0].state == State.RUNNING:
            _attach(run)
        if (last := run.follow(lambda unit: unit.state != State.RUNNING)[0]).state == State.HELD:
            raise PackjobError(f"the shell's job was held, and is removed: {last.detail}")
    finally:
        run.cancel()  # no node is left waiting for someone who has gone
    return run


def _attach(run: Run) -> None:
    there, ticket = run.handle(run.units[0])
    with run.transport.exec_in_job(
        there, run.backend.exec_command(there, ticket), process.script(_ATTACH)
    ) as session:
        if os.isatty(0):  # Ctrl-C still gives up while the node unpacks the image
            session.stdout.peek(1)
        with _raw(), open(1, "wb", closefd=False) as screen:
            threading.Thread(target=_type, args=(session,), daemon=True).start()
            while data := session.stdout.read1():
                screen.write(data)
                screen.flush()


def _type(session: Session) -> None:
    with suppress(OSError, ValueError):  # the shell has ended
        while data := os.read(0, 1 << 16):
            session.stdin.write(data)
            session.stdin.flush()
    session.close_stdin()


@contextmanager
def _raw() -> Iterator[None]:
    """Every key goes to the shell's own terminal as it is."""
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
