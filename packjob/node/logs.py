"""A task's own copy of what it prints, where it shares the unit's logs with others."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Iterator

from .protocol import STDERR, STDOUT

# A process that has left the job's group may hold the pipe for ever.
DRAIN_S = 10


@contextmanager
def copied(folder: Path | None, echo: bool = True) -> Iterator[list[int | None]]:
    """Gives three streams. The last two lead to files there and, with `echo`, to this process's."""
    if folder is None:
        yield [None, None, None]
        return
    ends, threads = [], []
    for name, own in ((STDOUT, sys.stdout), (STDERR, sys.stderr)):
        reading, writing = os.pipe()
        sinks = [(folder / name).open("wb"), *[own.buffer] * echo]
        threads.append(threading.Thread(target=_copy, args=(reading, sinks), daemon=True))
        threads[-1].start()
        ends.append(writing)
    try:
        yield [None, *ends]
    finally:
        for end, thread in zip(ends, threads):
            os.close(end)
            thread.join(DRAIN_S)


def _copy(pipe: int, sinks: list[BinaryIO]) -> None:
    for data in iter(lambda: os.read(pipe, 1 << 16), b""):
        for sink in sinks:
            with suppress(OSError):  # the job must not block on a full disk or a closed pipe
                sink.write(data)
                sink.flush()
    os.close(pipe)
    with suppress(OSError):
        sinks[0].close()
