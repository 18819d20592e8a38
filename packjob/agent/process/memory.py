"""Measure a job's memory and CPU time, and detect whether the kernel killed it for its memory."""

from __future__ import annotations

import os
import re
import resource
import signal
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator

# Reading a process's share of memory walks its page tables, so a long job is sampled seldom.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 15
NEAR_THE_LIMIT = 0.8


class MemoryMonitor:
    """Tracks a job's peak memory, and how many CPUs it keeps busy.

    It combines samples, which can miss a spike, with the kernel's peak, which covers one process.
    The kernel's CPU time likewise lacks the processes that their parents did not wait for.
    """

    def __init__(self) -> None:
        self.peak_mib = 0
        self.busy_cpus: float | None = None
        self._cpu_s = 0.0
        self._kills_before = _oom_kills()
        self._largest_before = _largest_mib()

    @contextmanager
    def sampling(self, report: Callable[[], None]) -> Iterator[None]:
        """Sample in the background during the block, and report each new peak."""
        ended, started, cpu_s_before = threading.Event(), time.monotonic(), _children_cpu_s()

        def sample() -> None:
            pause = FIRST_PAUSE_S
            while not ended.wait(pause):
                self._cpu_s = max(self._cpu_s, sum(map(_cpu_s, pids := _descendants())))
                if (now := sum(map(_pss_kib, pids)) >> 10) > self.peak_mib:
                    self.peak_mib = now
                    report()
                pause = min(pause * 1.5, LONGEST_PAUSE_S)

        sampler = threading.Thread(target=sample, daemon=True)
        sampler.start()
        try:
            yield
        finally:
            ended.set()
            sampler.join()
            cpu_s = max(self._cpu_s, _children_cpu_s() - cpu_s_before)
            self.busy_cpus = round(cpu_s / max(time.monotonic() - started, 0.001), 2)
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


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_s(pid: int) -> float:
    """Return the CPU time of a process and of the children that it has waited for."""
    with suppress(OSError, ValueError):
        after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return sum(map(int, after_name[11:15])) / os.sysconf("SC_CLK_TCK")
    return 0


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
