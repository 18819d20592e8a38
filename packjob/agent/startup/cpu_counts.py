"""Make Python report the job's CPUs, and not the node's.

No process is pinned, since packjob cannot know which cores the node's other jobs use.
"""

import os
import sys

TYPE_CHECKING = False  # importing typing would slow down each start
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

# Python itself obeys this variable from 3.13 on, but only in os.cpu_count.
VARIABLE = "PYTHON_CPU_COUNT"

_text = os.environ.get(VARIABLE, "")
_count = int(_text) if _text.isdecimal() else 0
_real: "dict[str, Any]" = {}


def limit() -> None:
    if not _count or _real:
        return
    for function in (cpu_count, sysconf, sched_getaffinity, sched_setaffinity):
        name = function.__name__
        if hasattr(os, name) and not (function is cpu_count and sys.version_info >= (3, 13)):
            _real[name] = getattr(os, name)
            setattr(os, name, function)


def cpu_count() -> int:
    return _count


def sysconf(name: "str | int") -> int:
    is_count = name in ("SC_NPROCESSORS_ONLN", os.sysconf_names["SC_NPROCESSORS_ONLN"])
    return _count if is_count else int(_real["sysconf"](name))


def sched_getaffinity(pid: int) -> "set[int]":
    """Return as many of the allowed cores as the job has CPUs."""
    cores = sorted(_real["sched_getaffinity"](pid))
    if len(cores) <= _count:
        return set(cores)
    import zlib

    # Jobs that pin their workers to these cores should not all choose the node's first ones.
    job = [os.environ.get(name) for name in ("PACKJOB_RUN", "PACKJOB_UNIT", "RANK")]
    first = zlib.crc32(ascii(job).encode()) % len(cores)
    return set((cores * 2)[first : first + _count])


def sched_setaffinity(pid: int, mask: "Iterable[int]") -> None:
    """Set the allowed cores. Setting those that were just reported changes nothing."""
    cores = set(mask)
    if cores != sched_getaffinity(pid):
        _real["sched_setaffinity"](pid, cores)


def patch_psutil(psutil: "Any") -> None:
    """Limit the count of physical cores too. psutil gets the logical ones from os.sysconf."""
    real = psutil.cpu_count

    def cpu_count(logical: bool = True) -> "int | None":
        found: int | None = real(logical)
        return found and min(found, _count)

    if _count:
        cpu_count.__module__, cpu_count.__qualname__ = "psutil", "cpu_count"  # for pickle
        psutil.cpu_count = cpu_count
