"""How a worker shows that it lives: a lock on a file in a folder, which holds its pid."""

import fcntl
import os
import socket
from pathlib import Path
from typing import IO

from packjob.backends.job_status import JobHandle

DESKS = ".workers"
WORKER = ".worker"
STARTED = ".started"
CANCELLED = ".cancelled"


def desk(batch: Path, ticket: JobHandle) -> Path:
    """The folder for a unit's worker. That of a lone unit is the batch's own worker."""
    return batch if ticket.folder == "." else batch / DESKS / str(ticket.position)


def claim(folder: Path) -> IO[str]:
    """The lock lasts until every process that has this file open has closed it."""
    folder.mkdir(parents=True, exist_ok=True)
    file = (folder / WORKER).open("w")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def is_alive(folder: Path) -> bool:
    try:
        with (folder / WORKER).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def announce(folder: Path) -> None:
    (folder / WORKER).write_text(f"{socket.gethostname()} {os.getpid()}\n")


def whereabouts(folder: Path) -> tuple[str, int] | None:
    told = (folder / WORKER).read_text().split() if (folder / WORKER).exists() else []
    return (told[0], int(told[1])) if told else None
