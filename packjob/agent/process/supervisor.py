"""Run the job's command, forward signals to it and enforce its time limit."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
import time
from pathlib import Path

from ..attach import commands, server
from ..attach.streams import take_control
from ..protocol import PACKING_S, STOP_VARIABLE
from ..records import Cause
from ..task import Task
from . import ranks

_INTERRUPTS = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
FORWARDED = (*_INTERRUPTS, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)
# Time for what the command left running in the background to flush its files.
BACKGROUND_EXIT_S = 2
# A scheduler that signals every process of a job reaches them all within this time.
BROADCAST_S = 0.2
UNLIMITED_S = 300 * 86400  # Slurm reports a year for a job that has no limit


class Supervisor:
    """Runs commands. It installs its signal handlers when created, so no early signal is lost."""

    def __init__(self, task: Task, attach_pipe: Path) -> None:
        self._attach_pipe = attach_pipe
        self._time_s = _time_to_run(task)
        self._stop_time = float(os.environ.pop(STOP_VARIABLE, "inf"))
        self._grace_s, self._resumes = task.grace_s, bool(task.checkpoint)
        self._is_interactive = task.terminal is not None
        self._deadline: float | None = None
        self._group: int | None = None
        self._signalled: int | None = None
        self._direct_signals: dict[int, float] = {}
        self._timed_out = False
        self._was_interrupted = False
        self._is_stop_requested = False
        self.is_stopping = False
        relay = os.environ.pop("PACKJOB_SIGNALS", None)
        for number in FORWARDED:
            signal.signal(number, self._on_direct_signal if relay else self.forward)
        signal.signal(signal.SIGALRM, self._on_alarm)
        if relay:
            pipe = os.open(relay, os.O_RDONLY | os.O_NONBLOCK)
            Path(relay).unlink()
            threading.Thread(target=self._read_relay, args=(pipe,), daemon=True).start()

    @property
    def cause(self) -> Cause | None:
        if self._timed_out:
            return Cause.TIME
        was_interrupted = self._was_interrupted and not self._is_interactive
        return Cause.SIGNAL if self.is_stopping or was_interrupted else None

    @property
    def is_interrupted(self) -> bool:
        """Return whether a signal has arrived that ends a command without a handler."""
        return self.is_stopping or self._signalled in _INTERRUPTS

    def count_from(self, start: float) -> None:
        """Start the time limit at `start`. It covers all repeats, even in separate agents."""
        if self._time_s and not self._deadline:
            left_s = min(self._time_s - max(time.time() - start, 0), self._stop_time - time.time())
            self._deadline = time.monotonic() + left_s

    def reset_stop(self) -> None:
        """Undo `stop`, for the next repeat."""
        self._is_stop_requested = False

    def stop(self) -> None:
        """Stop the command, now or as soon as it starts. Any thread may call this."""
        self._is_stop_requested = True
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
        """Run a command. Return its exit code as a shell would, and why it cannot start."""
        stdin, stdout, stderr = streams
        if self._resumes and self._deadline:  # by this a job tells its time limit from an eviction
            env = {**env, STOP_VARIABLE: f"{time.time() + self._deadline - time.monotonic():.0f}"}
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
                preexec_fn=take_control if self._is_interactive else None,
            )
        except OSError as error:
            return commands.start_failure(command, error)
        host = os.environ.get("SLURMD_NODENAME") or ranks.host()
        with server.serving(self._attach_pipe, host, env, folder):
            code = self._wait(process)
        return code if code >= 0 else 128 - code, None

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        self._group = process.pid
        if self._deadline and not self.is_stopping:
            signal.setitimer(signal.ITIMER_REAL, max(self._deadline - time.monotonic(), 0.001))
        if self._signalled:
            self._signal(self._signalled)
        elif self._is_stop_requested:
            self.stop()
        code = process.wait()
        signal.alarm(0)
        self._end_group()
        self._signalled = signal.SIGTERM if self.is_stopping else None
        return code

    def _read_relay(self, pipe: int) -> None:
        """Forward the signals that enter.sh names. The pipe closes only if enter.sh is killed."""
        os.set_blocking(pipe, True)
        for name in os.fdopen(pipe):
            number = signal.Signals[f"SIG{name.strip()}"]
            since = time.monotonic() - 1
            time.sleep(BROADCAST_S)
            if self._direct_signals.get(number, since) <= since:
                self.forward(number)
        self._signal(signal.SIGKILL)
        os._exit(128 + signal.SIGKILL)

    def _on_direct_signal(self, number: int, _frame: object) -> None:
        """Record a signal that bypassed enter.sh. The job got it too, so it is not forwarded."""
        self._direct_signals[number] = time.monotonic()
        self._remember(number)

    def forward(self, number: int, _frame: object = None) -> None:
        self._remember(number)
        self._signal(number)

    def _remember(self, number: int) -> None:
        self._signalled = number
        self._was_interrupted |= number in _INTERRUPTS
        if number == signal.SIGTERM and not self.is_stopping:
            self.is_stopping = True
            signal.alarm(self._grace_s)

    def _on_alarm(self, _number: int, _frame: object) -> None:
        if self.is_stopping:
            self._signalled = signal.SIGKILL
            self._signal(signal.SIGKILL)
        else:
            self._timed_out = True
            self.forward(signal.SIGTERM)

    def _end_group(self) -> None:
        """Wait for the command's remaining processes, and then kill them."""
        # A shell dies of a signal at once, while its child may still be running a handler.
        if not (was_signalled := self._signalled or self._is_stop_requested):
            self._signal(signal.SIGTERM)
        deadline = time.monotonic() + (self._grace_s if was_signalled else BACKGROUND_EXIT_S)
        while self._signal(0) and time.monotonic() < deadline:
            time.sleep(0.02)
        self._signal(signal.SIGKILL)
        self._group = None

    def _signal(self, number: int) -> bool:
        """Signal every process of the job, and return whether there was one."""
        if (group := self._group) is None:
            return False
        try:
            os.killpg(group, number)
        except ProcessLookupError:
            return False
        return True


def _time_to_run(task: Task) -> float | None:
    """Return how long the command may run.

    A job with a checkpoint is stopped early enough to save it, even if only the site sets a limit.
    """
    if not task.checkpoint:
        return task.time_s
    end = os.environ.get("SLURM_JOB_END_TIME")
    span = min(task.time_s or UNLIMITED_S, int(end) - time.time() if end else UNLIMITED_S)
    if span >= UNLIMITED_S:
        return None
    return max(span - task.grace_s - PACKING_S, span / 2, 0.001)
