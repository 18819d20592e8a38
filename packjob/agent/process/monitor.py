"""Measure what a task uses, and keep its progress record up to date."""

from __future__ import annotations

import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Iterator

from ..protocol import PROGRESS, WORK
from ..records import Exit, Progress, Usage
from ..task import Task
from . import ranks
from .memory import MemoryMonitor

if TYPE_CHECKING:
    from ..uploads.progress import ProgressUpload
    from .gpu_monitor import GpuMonitor


class Monitor:
    def __init__(self, task: Task, scratch: Path, submitted: Path) -> None:
        self._task, self._scratch, self._submitted = task, scratch, submitted
        self.memory = MemoryMonitor()
        self._gpus: GpuMonitor | None = None
        self._upload: ProgressUpload | None = None
        self._started: float | None = None  # set if this task writes the progress record
        self._saving = threading.Lock()

    def report_from(self, started: float) -> None:
        """Write the progress record, now and whenever its figures change."""
        self._started = started
        self._report()

    @contextmanager
    def sampling(self, env: dict[str, str]) -> Iterator[None]:
        """Sample in the background during the block. `env` has the job's variables."""
        with ExitStack() as stack:
            stack.enter_context(self.memory.sampling(self._report))
            if count := self._task.gpus:
                # Imported late: each import delays the start, and many jobs have no GPU.
                from ..uploads import progress
                from . import gpu_monitor

                self._gpus = gpu_monitor.GpuMonitor()
                if self._task.has_node_scratch:
                    self._upload = progress.ProgressUpload(self._submitted)
                work = self._scratch / WORK
                stack.enter_context(self._gpus.sampling(count, env, work, self._report))
            yield
        with self._saving:  # a late sample must not write into a folder that is being removed
            self._started = None

    def added_to(self, record: Exit) -> Exit:
        """Return an exit record with the figures."""
        return replace(record, peak_memory_mib=self.memory.peak_mib or None, **vars(self._usage))

    @property
    def _usage(self) -> Usage:
        return replace(self._gpus.usage if self._gpus else Usage(), busy_cpus=self.memory.busy_cpus)

    def _report(self) -> None:
        task, usage = self._task, self._usage
        peak_mib = (self.memory.peak_mib or None) if task.tasks == task.nodes else None
        with self._saving:
            if self._started is None:
                return
            progress = Progress(
                task.attempt, ranks.host(), self._started, task.memory_mib, peak_mib, **vars(usage)
            )
            progress.save(self._scratch / PROGRESS)
            if self._upload and usage.gpu_memory_mib:
                self._upload.offer(progress)
