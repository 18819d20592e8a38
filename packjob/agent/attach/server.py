"""Answer packjob's requests while a task's command runs."""

from __future__ import annotations

import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

from ..protocol import HOST_SUFFIX
from . import commands, listener, ports
from .connection import Channel


@contextmanager
def serving(pipe: Path, host: str, env: dict[str, str], folder: Path) -> Iterator[None]:
    """Let the user run commands with these variables and in this folder, and reach ports."""
    running: set[threading.Thread] = set()

    def answer(channel: Channel, request: dict[str, Any]) -> None:
        if "command" not in request:
            return answer_for_port(channel, request)
        running.add(threading.current_thread())
        commands.run(channel, request, env, folder)
        return running.discard(threading.current_thread())

    with ExitStack() as stack:
        with suppress(OSError):  # the job runs also on a disk that is full, or has no named pipes
            pipe.with_suffix(HOST_SUFFIX).write_text(host)
            stack.enter_context(listener.listening(pipe, answer))
        yield
    for thread in list(running):  # or they would write while the outputs are gathered
        thread.join(2 * commands.HANG_UP_S)


def answer_for_port(channel: Channel, request: dict[str, Any]) -> None:
    if "check" in request:
        ports.check(channel, request["check"])
    else:
        ports.connect(channel, request["connect"])
