"""Run an attached command beside the job's own, and leave none of its processes behind."""

from __future__ import annotations

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import streams
from .connection import Channel, in_background

HANG_UP_S = 2  # from SIGHUP to SIGKILL


def run(channel: Channel, request: dict[str, Any], env: dict[str, str], folder: Path) -> None:
    """Run the requested command until it ends or the channel closes."""
    command = request["command"]
    try:
        with streams.connected(channel, request["size"]) as (stdin, stdout, stderr):
            process = subprocess.Popen(
                command,
                env={**env, **request["env"]},
                cwd=folder,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                preexec_fn=streams.take_control if request["size"] else None,
            )

            def hang_up() -> None:
                channel.closed.wait()
                if process.returncode is None:
                    _end_session(process.pid)

            in_background(hang_up)
            code = process.wait()
            _end_session(process.pid)
    except OSError as error:
        code, problem = start_failure(command, error)
        channel.close(code=code, problem=problem)
    else:
        channel.close(code=code if code >= 0 else 128 - code)


def start_failure(command: list[str], error: OSError) -> tuple[int, str]:
    """Return the exit code that a shell would give, and a message."""
    return 127 if isinstance(error, FileNotFoundError) else 126, (
        f'cannot start "{command[0]}": {error.strerror}. '
        "Name a program of the environment, or an executable ./script of the project."
    )


def _end_session(session: int) -> None:
    """A process group would not do, since a shell gives each of its commands another."""
    deadline = time.monotonic() + HANG_UP_S
    _signal(session, signal.SIGHUP)
    while _signal(session, signal.SIGCONT) and time.monotonic() < deadline:
        time.sleep(0.05)
    _signal(session, signal.SIGKILL)


def _signal(session: int, number: int) -> bool:
    """Signal the session's live processes, and return whether there was one."""
    found = False
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # a process may end at any moment
            state, _, _, own, *_ = (path / "stat").read_bytes().rpartition(b")")[2].split()
            if int(own) == session and state != b"Z":
                os.kill(int(path.name), number)
                found = True
    return found
