"""Measure a job's memory use, and detect whether the kernel killed it for that."""

from __future__ import annotations

import os
import re
import resource
import signal
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator

# Reading a process's share of memory walks its page tables, so a long job is sampled seldom.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 15
NEAR_THE_LIMIT = 0.8


class MemoryMonitor:
    """Tracks a job's peak memory.

    It combines samples, which can miss a spike, with the kernel's peak, which covers one process.
    """

    def __init__(self) -> None:
        self.peak_mib = 0
        self._kills_before = _oom_kills()
        self._largest_before = _largest_mib()

    @contextmanager
    def sampling(self, report: Callable[[int], None]) -> Iterator[None]:
        """Sample in the background during the block, and report each new peak in MiB."""
        ended = threading.Event()

        def sample() -> None:
            pause = FIRST_PAUSE_S
            while not ended.wait(pause):
                if (now := sum(map(_pss_kib, _descendants())) >> 10) > self.peak_mib:
                    self.peak_mib = now
                    report(now)
                pause = min(pause * 1.5, LONGEST_PAUSE_S)

        sampler = threading.Thread(target=sample, daemon=True)
        sampler.start()
        try:
            yield
        finally:
            ended.set()
            sampler.join()
            if (largest := _largest_mib()) > self._largest_before:  # or it is an earlier repeat's
                self.peak_mib = max(self.peak_mib, largest)

    def ran_out_of_memory(self, code: int, asked_mib: int) -> bool:
        """Return whether the OOM killer ended the job.

        The kernel counts kills for the whole node, so the job must also look like the victim.
        """
        is_victim = code == 128 + signal.SIGKILL or self.peak_mib >= NEAR_THE_LIMIT * asked_mib
        return code != 0 and is_victim and self.has_seen_oom_kill

    @property
    def has_seen_oom_kill(self) -> bool:
        return _oom_kills() > self._kills_before


def _largest_mib() -> int:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10


def _oom_kills() -> int:
    return _number(Path("/proc/vmstat"), rb"^oom_kill (\d+)")


def _pss_kib(pid: int) -> int:
    """Return a process's proportional set size, so that shared pages are counted only once."""
    return _number(Path(f"/proc/{pid}/smaps_rollup"), rb"^Pss: +(\d+)")


def _descendants() -> list[int]:
    children = defaultdict(list)
    for status in Path("/proc").glob("[0-9]*"):
        children[_number(status / "status", rb"^PPid:\s+(\d+)")].append(int(status.name))
    found = list(children[os.getpid()])
    for pid in found:
        found.extend(children[pid])
    return found


def _number(path: Path, pattern: bytes) -> int:
    with suppress(OSError):  # a process may end at any moment
        if found := re.search(pattern, path.read_bytes(), re.M):
            return int(found[1])
    return 0
