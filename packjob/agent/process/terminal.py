"""Give the command of `packjob shell` or `notebook` its streams, from the user's connection."""

from __future__ import annotations

import os
import signal
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Callable, Iterator

from ..attach import listener, server, streams
from ..attach.connection import Channel, in_background
from ..errors import SetupError
from ..protocol import ATTACH, SHELL_LISTENER
from ..task import Terminal

# The job ends if nobody connects within this time.
CONNECT_TIMEOUT_S = 600
# The job is stopped if its command has not ended this long after the user has left.
HANG_UP_S = 30


@contextmanager
def connect(
    wanted: Terminal, scratch: Path, is_stopping: Callable[[], bool], send: Callable[[int], object]
) -> Iterator[list[int | None]]:
    """Yield stdin, stdout and stderr for the command. `send` sends it a signal."""
    channels: list[Channel] = []
    is_running = True

    def answer(channel: Channel, request: dict[str, Any]) -> None:
        if "shell" in request:
            channels.append(channel)
        else:
            server.answer_for_port(channel, request)

    def hang_up() -> None:
        channels[0].closed.wait()
        for number in (signal.SIGHUP, signal.SIGTERM):
            if is_running:
                send(number)
                time.sleep(HANG_UP_S)

    with ExitStack() as stack:
        if wanted.is_remote:
            stack.enter_context(listener.listening(scratch / ATTACH / SHELL_LISTENER, answer))
        else:  # a named pipe would not lead out of Docker's virtual machine on a Mac
            own = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb")
            stack.callback(listener.close, [listener.over(*own, answer)])
        deadline = time.monotonic() + CONNECT_TIMEOUT_S
        while not channels:
            if time.monotonic() > deadline or is_stopping():
                raise SetupError("nobody connected to the job. Start another.")
            time.sleep(0.02)
        given = stack.enter_context(streams.connected(channels[0], wanted.size))
        in_background(hang_up)
        try:
            yield given
        finally:
            is_running = False
