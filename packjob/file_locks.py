"""Lock files, and say what to do on a file system that has no locks."""

import errno
import fcntl
from pathlib import Path
from typing import IO

from packjob.errors import PackjobError

_UNSUPPORTED = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def take(file: IO[str], mode: int, folder: Path, remedy: str) -> bool:
    """Call flock on a file in `folder`. Return False if `mode` forbids waiting and it is taken."""
    try:
        fcntl.flock(file, mode)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
        raise PackjobError(
            f"{folder} is on a file system without locks, as Lustre is without its flock option. "
            f"{remedy}"
        ) from None
    return True
