"""Measure how busy a job keeps its GPUs, and how much of their memory it fills."""

from __future__ import annotations

import json
import os
import pkgutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence

from ..records import Usage

IDLE_BELOW_PERCENT = 1
# Fewer samples say too little about a GPU that works in bursts.
LEAST_SAMPLES = 3

Reading = Sequence[Optional[int]]  # of one GPU: its use in percent, and its used and total MiB


class GpuMonitor:
    """Sums up the lines of gpu_probe.py. The job never waits for that program."""

    def __init__(self) -> None:
        self.usage = Usage()
        self._samples, self._seconds = 0, 0.0
        self._sums: dict[int, float] = {}  # of percent times seconds, by GPU

    @contextmanager
    def sampling(
        self, count: int, env: dict[str, str], folder: Path, report: Callable[[], None]
    ) -> Iterator[None]:
        """Sample `count` GPUs in the background during the block, and report each sample."""
        probe, ended = _start(count, env, folder) if count else None, threading.Event()
        if probe:
            with suppress(RuntimeError):  # the job may have no more threads
                threading.Thread(
                    target=self._read, args=(probe, report, ended), daemon=True
                ).start()
        try:
            yield
        finally:
            ended.set()
            if probe and probe.poll() is None:
                with suppress(OSError):
                    os.killpg(probe.pid, signal.SIGKILL)

    def add(self, readings: Sequence[Reading], seconds: float) -> None:
        """Count a sample, which stands for the `seconds` since the one before."""
        peak, total = self.usage.peak_gpu_memory_mib, self.usage.gpu_memory_mib
        for _, used, own_total in readings:
            if used is not None and (peak is None or used > peak):
                peak, total = used, own_total
        percents = [percent for percent, _, _ in readings if percent is not None]
        if len(percents) == len(readings):
            self._samples, self._seconds = self._samples + 1, self._seconds + seconds
            for number, percent in enumerate(percents):
                self._sums[number] = self._sums.get(number, 0) + percent * seconds
        mean = idle = None
        if self._samples >= LEAST_SAMPLES and self._seconds:
            means = [each / self._seconds for each in self._sums.values()]
            idle = sum(each < IDLE_BELOW_PERCENT for each in means)
            mean = 0 if idle == len(means) else round(sum(means) / len(means))
        self.usage = Usage(None, mean, idle, peak, total)

    def _read(
        self, probe: subprocess.Popen[bytes], report: Callable[[], None], ended: threading.Event
    ) -> None:
        last = time.monotonic()
        with probe:
            for line in probe.stdout or ():
                if ended.is_set():
                    break
                with suppress(ValueError, TypeError):  # a library may print there too
                    self.add(json.loads(line), (now := time.monotonic()) - last)
                    last = now
                    report()


def _start(count: int, env: dict[str, str], folder: Path) -> subprocess.Popen[bytes] | None:
    """The probe has the job's variables and folder, so it finds the same driver and GPUs."""
    source = pkgutil.get_data(__name__.rpartition(".")[0], "gpu_probe.py") or b""
    with suppress(OSError, ValueError):
        return subprocess.Popen(
            [sys.executable, "-ISc", source, str(count)],
            env=env,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    return None
