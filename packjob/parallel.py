"""Run work on several threads. Hashing, compressing and waiting all release the GIL."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from packjob.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Bounds memory, and is polite on a login node that many people share.
MAX_WORKERS = 8


def cpus() -> int:
    """Return the number of CPUs that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def workers() -> int:
    text = os.environ.get("PACKJOB_WORKERS") or str(min(cpus(), MAX_WORKERS))
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f'PACKJOB_WORKERS: "{text}" is not a count. Set it to 1 or more.')
    return int(text)


def each(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Return the results in the items' order.

    The first failure, or Ctrl-C, ends the wait at once.
    """
    # Unlike an Executor's, these threads don't hold up the process's exit.
    from multiprocessing.pool import ThreadPool

    with ThreadPool(threads) as pool:
        done = dict(pool.imap_unordered(lambda i: (i, work(items[i])), range(len(items))))
    return [done[i] for i in range(len(items))]
