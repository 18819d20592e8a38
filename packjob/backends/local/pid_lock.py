"""Tell whether a worker is alive. It holds a lock on a file that names its host and process."""

import fcntl
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from packjob.backends.job_status import JobHandle

WORKERS = ".workers"
WORKER = ".worker"
STARTED = ".started"
CANCELLED = ".cancelled"


def state_folder(batch: Path, handle: JobHandle) -> Path:
    """Return the folder for a unit's lock and markers. A single unit uses the batch's own."""
    return batch if handle.folder == "." else batch / WORKERS / str(handle.position)


def claim(folder: Path) -> IO[str]:
    """Take the lock, which lasts until every process that has the returned file has closed it."""
    folder.mkdir(parents=True, exist_ok=True)
    file = (folder / WORKER).open("w")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


def write_pid(folder: Path, pid: int) -> None:
    (folder / WORKER).write_text(f"{socket.gethostname()} {pid} {_identity(pid)}\n")


@contextmanager
def cleared_after(lock: IO[str]) -> Iterator[None]:
    """Empty the lock's file after the block, for a process that lives on when its job has ended."""
    try:
        yield
    finally:
        lock.truncate(0)


def read_pid(folder: Path) -> tuple[str, int] | None:
    """Return the worker's host and pid, or None if it has not started."""
    words = _words(folder)
    return (words[0], int(words[1])) if words else None


def _is_locked(folder: Path) -> bool:
    try:
        with (folder / WORKER).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def is_alive(folder: Path) -> bool:
    """Ask the lock, and then look for the process, since a copy of the file has no lock."""
    if _is_locked(folder):
        return True
    words = _words(folder)
    return len(words) == 3 and _identity(int(words[1])) == words[2]


def has_lost_its_folder(folder: Path) -> bool:
    """Return whether the worker's own folder was deleted, as by a move to another file system."""
    with suppress(OSError, IndexError):
        return Path(f"/proc/{_words(folder)[1]}/cwd").stat().st_nlink == 0
    return False


def _words(folder: Path) -> list[str]:
    with suppress(FileNotFoundError):
        return (folder / WORKER).read_text().split()
    return []


def _identity(pid: int) -> str:
    """Return the boot id and start time that tell a live process from any other with its pid."""
    with suppress(OSError):
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        if state not in (b"Z", b"X"):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
            return f"{boot}/{int(fields[18])}"
    return ""
