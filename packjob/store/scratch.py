"""Create temporary folders inside the cache's scratch folder."""

import atexit
import functools
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from packjob.agent.files import remove

# Only a process that was killed outright leaves its scratch folder behind for this long.
ABANDONED_S = 7 * 86400

_PREFIX = "process-"


@functools.cache
def of_process(parent: Path) -> Path:
    """Make this process's folder, which is removed when it exits, and remove abandoned ones."""
    for other in () if parent.is_symlink() else parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if other.lstat().st_mtime < time.time() - ABANDONED_S:
                remove(other)
    path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    atexit.register(remove, path)
    return path


@contextmanager
def temporary(parent: Path) -> Iterator[Path]:
    """Make a folder for the length of a block."""
    path = Path(tempfile.mkdtemp(dir=parent))
    try:
        yield path
    finally:
        remove(path)
