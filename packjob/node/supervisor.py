"""Runs the job's command, passes signals on to it and holds it to its time limit."""

from __future__ import annotations

import signal
import subprocess
import time
from os import killpg
from pathlib import Path

FORWARDED = (
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
)
# Time for what the command left running in the background to flush its files.
STRAGGLER_S = 2


class Supervisor:
    """Takes over this process's signals as it is made, so that an early one is not lost."""

    def __init__(self, time_s: int | None, grace_s: int) -> None:
        self._time_s = time_s
        self._grace_s = grace_s
        self._group: int | None = None
        self._signalled: int | None = None
        self._stopping = False
        self._timed_out = False
        for number in FORWARDED:
            signal.signal(number, self._forward)
        signal.signal(signal.SIGALRM, self._expire)

    def run(self, command: list[str], env: dict[str, str], folder: Path) -> tuple[int, str | None]:
        """The exit code as a shell would give it, and what went wrong if that doesn't say."""
        try:
            process = subprocess.Popen(command, env=env, cwd=folder, start_new_session=True)
        except OSError as error:
            code = 127 if isinstance(error, FileNotFoundError) else 126
            return code, (
                f'cannot start "{command[0]}": {error.strerror}. '
                "Name a program of the environment, or an executable ./script of the project."
            )
        self._group = process.pid
        if not self._stopping:
            signal.alarm(self._time_s or 0)
        if self._signalled:
            self._signal(self._signalled)
        code = process.wait()
        signal.alarm(0)
        self._end_group()
        problem = f"stopped at its time limit of {self._time_s} s. Ask for more with --time."
        return (code if code >= 0 else 128 - code), (problem if self._timed_out else None)

    def _forward(self, number: int, _frame: object = None) -> None:
        self._signalled = number
        if number == signal.SIGTERM and not self._stopping:
            self._stopping = True
            signal.alarm(self._grace_s)
        self._signal(number)

    def _expire(self, _number: int, _frame: object) -> None:
        if self._stopping:
            self._signalled = signal.SIGKILL
            self._signal(signal.SIGKILL)
        else:
            self._timed_out = True
            self._forward(signal.SIGTERM)

    def _end_group(self) -> None:
        # A shell dies of a signal at once, while the program that it started is in its handler.
        if not self._signalled:
            self._signal(signal.SIGTERM)
        deadline = time.monotonic() + (self._grace_s if self._signalled else STRAGGLER_S)
        while self._signal(0) and time.monotonic() < deadline:
            time.sleep(0.02)
        self._signal(signal.SIGKILL)
        self._group = None

    def _signal(self, number: int) -> bool:
        """Signal every process of the job, and tell whether there was one."""
        if self._group is None:
            return False
        try:
            killpg(self._group, number)
        except ProcessLookupError:
            return False
        return True
