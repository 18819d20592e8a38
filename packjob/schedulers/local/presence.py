"""How a worker shows that it lives: a lock on a file in the run's folder, which holds its pid."""

import fcntl
import os
import socket
from pathlib import Path
from typing import IO

WORKER = ".worker"
STARTED = ".started"
CANCELLED = ".cancelled"


def claim(run: Path) -> IO[str]:
    """The lock lasts until every process that has this file open has closed it."""
    file = (run / WORKER).open("w")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def is_alive(run: Path) -> bool:
    try:
        with (run / WORKER).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def announce(run: Path) -> None:
    (run / WORKER).write_text(f"{socket.gethostname()} {os.getpid()}\n")


def whereabouts(run: Path) -> tuple[str, int] | None:
    told = (run / WORKER).read_text().split()
    return (told[0], int(told[1])) if told else None
