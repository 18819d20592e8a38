"""Copy a task's output to log files of its own."""

from __future__ import annotations

import fcntl
import os
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Iterator

from ..protocol import STDERR, STDOUT

# A process that has left the job's group may keep the pipe open forever.
DRAIN_S = 10


@contextmanager
def tee(
    folder: Path | None, echo: bool = True, is_shared: bool = False
) -> Iterator[list[int | None]]:
    """Yield stdin, stdout and stderr for a command whose output goes to log files in `folder`.

    With `echo` it goes to this process's streams too. A file that `is_shared` with other nodes is
    appended to under a lock, without which NFS loses data.
    """
    if folder is None:
        yield [None, None, None]
        return
    ends, threads = [], []
    for name, own in ((STDOUT, sys.stdout), (STDERR, sys.stderr)):
        reading, writing = os.pipe()
        sinks = [(folder / name).open("ab" if is_shared else "wb"), *([own.buffer] if echo else [])]
        threads.append(
            threading.Thread(target=_copy, args=(reading, sinks, is_shared), daemon=True)
        )
        threads[-1].start()
        ends.append(writing)
    try:
        yield [None, *ends]
    finally:
        for end, thread in zip(ends, threads):
            os.close(end)
            thread.join(DRAIN_S)


def _copy(pipe: int, sinks: list[BinaryIO], is_shared: bool) -> None:
    def lock(how: int) -> None:
        with suppress(OSError):  # not every file system has locks
            if is_shared:
                fcntl.lockf(sinks[0], how)

    for data in iter(lambda: os.read(pipe, 1 << 16), b""):
        lock(fcntl.LOCK_EX)
        for sink in sinks:
            with suppress(OSError):  # the job must not block on a full disk or a closed pipe
                sink.write(data)
                sink.flush()
        lock(fcntl.LOCK_UN)
    os.close(pipe)
    with suppress(OSError):
        sinks[0].close()
