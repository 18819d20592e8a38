"""Runs the job's command, passes signals on to it and holds it to its time limit."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from pathlib import Path

from ..protocol import PACKING_S, STOP_VARIABLE
from ..records import Cause
from ..task import Task
from . import terminal

_INTERRUPTS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
FORWARDED = (*_INTERRUPTS, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
# Time for what the command left running in the background to flush its files.
STRAGGLER_S = 2
# A scheduler that signals every process of a job reaches them all within this time.
BROADCAST_S = 0.2
LONGEST_S = 300 * 86400  # Slurm gives a job with no limit a year


class Supervisor:
    """Takes over this process's signals as it is made, so that an early one is not lost."""

    def __init__(self, task: Task) -> None:
        self._time_s = _time_to_run(task)
        self._stop = float(os.environ.pop(STOP_VARIABLE, "inf"))
        self._grace_s = task.grace_s
        self._is_interactive = task.terminal is not None
        self._deadline: float | None = None
        self._group: int | None = None
        self._signalled: int | None = None
        self._overheard: dict[int, float] = {}
        self._timed_out = False
        self._was_interrupted = False
        self._is_dismissed = False
        self.is_stopping = False
        relay = os.environ.pop("PACKJOB_SIGNALS", None)
        for number in FORWARDED:
            signal.signal(number, self._overhear if relay else self.forward)
        signal.signal(signal.SIGALRM, self._expire)
        if relay:
            pipe = os.open(relay, os.O_RDONLY | os.O_NONBLOCK)
            Path(relay).unlink()
            threading.Thread(target=self._listen, args=(pipe,), daemon=True).start()

    @property
    def cause(self) -> Cause | None:
        if self._timed_out:
            return Cause.TIME
        was_interrupted = self._was_interrupted and not self._is_interactive
        return Cause.SIGNAL if self.is_stopping or was_interrupted else None

    @property
    def is_interrupted(self) -> bool:
        """Whether a signal has come that would end a command which had no handler."""
        return self.is_stopping or self._signalled in _INTERRUPTS

    def count_from(self, start: float) -> None:
        """The time limit covers all repeats, also where each has an agent of its own."""
        if self._time_s and not self._deadline:
            left_s = min(self._time_s - max(time.time() - start, 0), self._stop - time.time())
            self._deadline = time.monotonic() + left_s

    def admit(self) -> None:
        """Undo `dismiss`, for the next repeat."""
        self._is_dismissed = False

    def dismiss(self) -> None:
        """From any thread: stop a command that is no longer needed, now or as it starts."""
        self._is_dismissed = True
        if (group := self._group) and self._signal(signal.SIGTERM):
            timer = threading.Timer(self._grace_s, self._kill, [group])
            timer.daemon = True
            timer.start()

    def _kill(self, group: int) -> None:
        if self._group == group:
            self._signal(signal.SIGKILL)

    def run(
        self, command: list[str], env: dict[str, str], folder: Path, streams: list[int | None]
    ) -> tuple[int, str | None]:
        """The exit code as a shell would give it, and the cause if the command cannot start."""
        stdin, stdout, stderr = streams
        try:
            process = subprocess.Popen(
                command,
                env=env,
                cwd=folder,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                close_fds=False,  # MPI reaches the scheduler through one that it inherits
                start_new_session=True,
                preexec_fn=terminal.take_control if self._is_interactive else None,
            )
        except OSError as error:
            return 127 if isinstance(error, FileNotFoundError) else 126, (
                f'cannot start "{command[0]}": {error.strerror}. '
                "Name a program of the environment, or an executable ./script of the project."
            )
        code = self._wait(process)
        return code if code >= 0 else 128 - code, None

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        self._group = process.pid
        if self._deadline and not self.is_stopping:
            signal.setitimer(signal.ITIMER_REAL, max(self._deadline - time.monotonic(), 0.001))
        if self._signalled:
            self._signal(self._signalled)
        elif self._is_dismissed:
            self.dismiss()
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
                self.forward(number)
        self._signal(signal.SIGKILL)
        os._exit(128 + signal.SIGKILL)

    def _overhear(self, number: int, _frame: object) -> None:
        """A signal that came past enter.sh went to the job too, whose handler is to run once."""
        self._overheard[number] = time.monotonic()
        self._note(number)

    def forward(self, number: int, _frame: object = None) -> None:
        self._note(number)
        self._signal(number)

    def _note(self, number: int) -> None:
        self._signalled = number
        self._was_interrupted |= number in _INTERRUPTS
        if number == signal.SIGTERM and not self.is_stopping:
            self.is_stopping = True
            signal.alarm(self._grace_s)

    def _expire(self, _number: int, _frame: object) -> None:
        if self.is_stopping:
            self._signalled = signal.SIGKILL
            self._signal(signal.SIGKILL)
        else:
            self._timed_out = True
            self.forward(signal.SIGTERM)

    def _end_group(self) -> None:
        # A shell dies of a signal at once, while the program that it started is in its handler.
        if not (was_told := self._signalled or self._is_dismissed):
            self._signal(signal.SIGTERM)
        deadline = time.monotonic() + (self._grace_s if was_told else STRAGGLER_S)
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


def _time_to_run(task: Task) -> float | None:
    """A job with a checkpoint is stopped before its limit, which may be only the site's."""
    if not task.checkpoint:
        return task.time_s
    end = os.environ.get("SLURM_JOB_END_TIME")
    span = min(task.time_s or LONGEST_S, int(end) - time.time() if end else LONGEST_S)
    if span >= LONGEST_S:
        return None
    return max(span - task.grace_s - PACKING_S, span / 2, 0.001)
