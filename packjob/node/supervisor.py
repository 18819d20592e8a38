"""Runs the job's command, passes signals on to it and holds it to its time limit."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from pathlib import Path

from . import logs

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
# A scheduler that signals every process of a job reaches them all within this time.
BROADCAST_S = 0.2


class Supervisor:
    """Takes over this process's signals as it is made, so that an early one is not lost."""

    def __init__(self, time_s: int | None, grace_s: int) -> None:
        self._time_s = time_s
        self._grace_s = grace_s
        self._deadline: float | None = None
        self._group: int | None = None
        self._signalled: int | None = None
        self._overheard: dict[int, float] = {}
        self._timed_out = False
        self.is_stopping = False
        relay = os.environ.pop("PACKJOB_SIGNALS", None)
        for number in FORWARDED:
            signal.signal(number, self._overhear if relay else self._forward)
        signal.signal(signal.SIGALRM, self._expire)
        if relay:
            pipe = os.open(relay, os.O_RDONLY | os.O_NONBLOCK)
            Path(relay).unlink()
            threading.Thread(target=self._listen, args=(pipe,), daemon=True).start()

    def run(
        self, command: list[str], env: dict[str, str], folder: Path, log_folder: Path | None
    ) -> tuple[int, str | None]:
        """The exit code as a shell would give it, and what went wrong if that doesn't say."""
        with logs.copied(log_folder) as (stdout, stderr):
            try:
                process = subprocess.Popen(
                    command,
                    env=env,
                    cwd=folder,
                    stdout=stdout,
                    stderr=stderr,
                    close_fds=False,  # MPI reaches the scheduler through one that it inherits
                    start_new_session=True,
                )
            except OSError as error:
                code = 127 if isinstance(error, FileNotFoundError) else 126
                return code, (
                    f'cannot start "{command[0]}": {error.strerror}. '
                    "Name a program of the environment, or an executable ./script of the project."
                )
            code = self._wait(process)
        problem = f"stopped at its time limit of {self._time_s} s. Ask for more with --time."
        return (code if code >= 0 else 128 - code), (problem if self._timed_out else None)

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        self._group = process.pid
        if self._time_s and not self.is_stopping:
            self._deadline = self._deadline or time.monotonic() + self._time_s  # for all repeats
            signal.setitimer(signal.ITIMER_REAL, max(self._deadline - time.monotonic(), 0.001))
        if self._signalled:
            self._signal(self._signalled)
        code = process.wait()
        signal.alarm(0)
        self._end_group()
        self._signalled = signal.SIGTERM if self.is_stopping else None
        return code

    def _listen(self, pipe: int) -> None:
        """enter.sh names the signals that it gets, and closes the pipe only if it is killed."""
        os.set_blocking(pipe, True)
        for name in os.fdopen(pipe):
            number = signal.Signals[f"SIG{name.strip()}"]
            since = time.monotonic() - 1
            time.sleep(BROADCAST_S)
            if self._overheard.get(number, since) <= since:
                self._forward(number)
        self._signal(signal.SIGKILL)
        os._exit(128 + signal.SIGKILL)

    def _overhear(self, number: int, _frame: object) -> None:
        """A signal that came past enter.sh went to the job too, whose handler is to run once."""
        self._overheard[number] = time.monotonic()
        self._note(number)

    def _forward(self, number: int, _frame: object = None) -> None:
        self._note(number)
        self._signal(number)

    def _note(self, number: int) -> None:
        self._signalled = number
        if number == signal.SIGTERM and not self.is_stopping:
            self.is_stopping = True
            signal.alarm(self._grace_s)

    def _expire(self, _number: int, _frame: object) -> None:
        if self.is_stopping:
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
        if (group := self._group) is None:
            return False
        try:
            os.killpg(group, number)
        except ProcessLookupError:
            return False
        return True
