"""Start and signal a pod's agents, each in a process of its own."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Callable

from ..process.supervisor import FORWARDED
from ..protocol import RANK_VARIABLE, agent_arguments


class Agents:
    """The agents of one pod. This installs signal handlers that forward to them."""

    def __init__(self, submitted: Path, scratch: Path, streams: list[int | None]) -> None:
        self._command = [sys.executable, *agent_arguments(str(submitted))]
        self._scratch, self._streams = scratch, streams
        self._tasks: list[subprocess.Popen[bytes]] = []
        self._are_stopped = False
        self.is_terminating = False  # whether Kubernetes has asked the pod to end
        self.on_termination: Callable[[], None] = lambda: None
        for number in FORWARDED:
            signal.signal(number, self._forward)

    def call(self, verb: str, env: dict[str, str]) -> int:
        """Run a short step, to which no signal is forwarded, and return its exit code."""
        return _shell_code(self._start(verb, env).wait())

    def run(
        self,
        ranks: range,
        env: dict[str, str],
        stop_on_failure: bool,
        report: Callable[[int], None],
    ) -> None:
        """Start an agent for each rank and return. `report` gets the first non-zero code, or 0."""
        self._are_stopped, codes = False, []
        self._tasks = [self._start("run", {**env, RANK_VARIABLE: str(rank)}) for rank in ranks]
        if self.is_terminating:
            self.stop()

        def await_one(process: subprocess.Popen[bytes]) -> None:
            codes.append(code := _shell_code(process.wait()))
            if code and stop_on_failure:
                self.stop()

        def await_all(threads: list[threading.Thread]) -> None:
            for thread in threads:
                thread.join()
            report(next(filter(None, codes), 0))

        _in_background(await_all, [_in_background(await_one, each) for each in self._tasks])

    def stop(self) -> None:
        """Send SIGTERM, but only once, since a second signal would interrupt the job's handler."""
        if not self._are_stopped:
            self._are_stopped = True
            self._signal(signal.SIGTERM)

    def wait(self) -> None:
        for process in self._tasks:
            process.wait()

    def _start(self, verb: str, env: dict[str, str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            [*self._command, verb],
            cwd=self._scratch,
            env={**os.environ, **env},
            stdin=subprocess.DEVNULL,
            stdout=self._streams[1],
            stderr=self._streams[2],
        )

    def _forward(self, number: int, _frame: object) -> None:
        if number != signal.SIGTERM:
            return self._signal(number)
        self.is_terminating = True
        self.stop()
        return self.on_termination()

    def _signal(self, number: int) -> None:
        for process in self._tasks:
            with suppress(ProcessLookupError):
                process.send_signal(number)


def _in_background(work: Callable[..., None], argument: object) -> threading.Thread:
    (thread := threading.Thread(target=work, args=(argument,), daemon=True)).start()
    return thread


def _shell_code(code: int) -> int:
    return code if code >= 0 else 128 - code
