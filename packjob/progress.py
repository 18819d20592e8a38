"""What packjob says while it works. All of it goes to stderr."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def say(message: str) -> None:
    sys.stderr.write(f"{message}\n")
    sys.stderr.flush()


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Meter:
    """Counts the bytes of one step, which several threads may work on."""

    def __init__(self, bars: "Progress | None" = None) -> None:
        self.moved = 0
        self._bars = bars
        self._lock = threading.Lock()

    def watch(self, name: str, chunks: Iterable[bytes], total: int | None) -> Iterator[bytes]:
        """Pass the chunks on, with a bar of their own while they last."""
        task = self._bars.add_task(name, total=total) if self._bars else None
        try:
            for chunk in chunks:
                with self._lock:
                    self.moved += len(chunk)
                if self._bars and task is not None:
                    self._bars.advance(task, len(chunk))
                yield chunk
        finally:
            if self._bars and task is not None:
                self._bars.remove_task(task)


@contextmanager
def step(title: str) -> Iterator[Meter]:
    """A line as the step starts and as it ends, and on a terminal live bars between them."""
    say(title)
    started = time.perf_counter()
    with _bars() if sys.stderr.isatty() else nullcontext() as bars:
        meter = Meter(bars)
        yield meter
    seconds = time.perf_counter() - started
    say(f"  {size(meter.moved)} in {seconds:.1f} s ({size(meter.moved / seconds)}/s)")


def _bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("  {task.description:<28.28}", markup=False),
        progress.BarColumn(bar_width=18),
        progress.DownloadColumn(binary_units=True),
        progress.TransferSpeedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
