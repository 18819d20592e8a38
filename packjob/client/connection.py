"""Ask a packjob process to submit, follow and cancel calls. Each side writes a line of JSON."""

from __future__ import annotations

import atexit
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from packjob.client import protocol
from packjob.errors import InputError, PackjobError

EXIT_S = 1


class _Connection:
    """Starts the process when it is first needed, and again if it has ended. It keeps no state."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self.close()
                command = [*_program(), protocol.COMMAND, str(protocol.VERSION)]
                pipe = subprocess.PIPE
                self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe)
            return self._process

    def ask(self, verb: str, **arguments: object) -> Any:
        with self._lock:
            process = self.start()
            assert process.stdin is not None
            assert process.stdout is not None
            try:
                with suppress(BrokenPipeError):
                    process.stdin.write(json.dumps([verb, arguments]).encode() + b"\n")
                    process.stdin.flush()
                if not (line := process.stdout.readline()):
                    raise PackjobError("the packjob process has ended. Its message is above.")
            except BaseException:
                self.close()  # or its answer would pass for that of the next question
                raise
        reply = json.loads(line)
        if "error" in reply:
            raise (InputError if reply["is_input"] else PackjobError)(reply["error"])
        return reply["answer"]

    def close(self) -> None:
        """The process ends by itself once it has finished what it is doing."""
        process, self._process = self._process, None
        if process is None:
            return
        for pipe in filter(None, [process.stdin, process.stdout]):
            with suppress(OSError):
                pipe.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_S)

    def close_for_good(self) -> None:
        """Keep the lock, so that no thread starts another process while Python shuts down."""
        if self._lock.acquire(timeout=EXIT_S):
            self.close()


def _program() -> list[str]:
    if importlib.util.find_spec("packjob.cli"):
        return [sys.executable, "-P", "-m", "packjob"]
    if not (found := shutil.which("packjob")):
        raise PackjobError(
            "packjob-client needs the program packjob, which is not on PATH. Install it in an "
            "environment of its own, with `uv tool install` or `pipx install`."
        )
    return [found]


_connection = _Connection()
start, ask = _connection.start, _connection.ask
os.register_at_fork(after_in_child=_connection.reset)
atexit.register(_connection.close_for_good)
