"""Show progress on stderr: messages always, and live bars if it is a terminal."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from packjob.progress import StderrReporter, Tracker


class TerminalReporter(StderrReporter):
    def transfers(self) -> AbstractContextManager[Tracker | None]:
        return _bars() if sys.stderr.isatty() else nullcontext()


@contextmanager
def _bars() -> Iterator[Tracker]:
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        progress.TextColumn("  {task.description:<28.28}", markup=False),
        progress.BarColumn(bar_width=18),
        progress.DownloadColumn(binary_units=True),
        progress.TransferSpeedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    def track(name: str, chunks: Iterable[bytes], total: int | None) -> Iterator[bytes]:
        task = bars.add_task(name, total=total)
        try:
            for chunk in chunks:
                bars.advance(task, len(chunk))
                yield chunk
        finally:
            bars.remove_task(task)

    with bars:
        yield track
