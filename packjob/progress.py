"""Progress messages and byte counts, sent to the reporter that a caller has installed.

Without a reporter, nothing is printed.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Protocol

from packjob.errors import is_interrupt

# Takes a transfer's name, its chunks and its expected size, and passes the chunks on.
Tracker = Callable[[str, Iterable[bytes], int | None], Iterator[bytes]]


class Reporter(Protocol):
    """Receives progress, possibly from several threads at once."""

    def message(self, text: str) -> None:
        """Show a message, which may have several lines."""

    def transfers(self) -> AbstractContextManager[Tracker | None]:
        """Start a step that moves bytes. The tracker, if any, sees each transfer in it."""


class StderrReporter:
    """Prints messages on stderr, and does not show single transfers."""

    def message(self, text: str) -> None:
        sys.stderr.write(f"{text}\n")
        sys.stderr.flush()

    def transfers(self) -> AbstractContextManager[Tracker | None]:
        return nullcontext()


_reporter: Reporter | None = None  # not a context variable, because worker threads report too


@contextmanager
def reporting(reporter: Reporter | None) -> Iterator[None]:
    """Send the progress of all threads to `reporter` until the block ends."""
    global _reporter
    previous, _reporter = _reporter, reporter
    try:
        yield
    finally:
        _reporter = previous


def say(message: str) -> None:
    if (reporter := _reporter) is not None:
        reporter.message(message)


@contextmanager
def if_interrupted(message: str) -> Iterator[None]:
    """Say a message if Ctrl-C ends the block."""
    try:
        yield
    except BaseException as error:
        if is_interrupt(error):
            say(f"\n{message}")
        raise


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.0f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (" and more" if names[most:] else "")


class Meter:
    """Counts the bytes of one step, which several threads may work on."""

    def __init__(self, tracker: Tracker | None = None) -> None:
        self.moved = 0
        self._tracker = tracker
        self._lock = threading.Lock()

    def watch(self, name: str, chunks: Iterable[bytes], total: int | None) -> Iterator[bytes]:
        """Pass the chunks on, counting them."""
        for chunk in self._tracker(name, chunks, total) if self._tracker else chunks:
            with self._lock:
                self.moved += len(chunk)
            yield chunk


@contextmanager
def waiting(activity: str, every_s: float = 15) -> Iterator[None]:
    """Report at intervals that an activity with no progress of its own is still going on."""
    started = time.monotonic()
    with _every(every_s, lambda: say(f"  still {activity} ({time.monotonic() - started:.0f} s)")):
        yield


@contextmanager
def noted(file: Path, text: Callable[[], str]) -> Iterator[None]:
    """Keep a file up to date for other processes to read, and remove it when the block ends."""

    def write() -> None:
        with suppress(OSError):  # the work does not depend on it
            file.write_text(text())

    try:
        with _every(1, write):
            yield
    finally:
        file.unlink(missing_ok=True)


@contextmanager
def _every(seconds: float, action: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(seconds):
            action()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextmanager
def step(title: str) -> Iterator[Meter]:
    """Report the title of a step as it starts, and its size and speed as it ends."""
    say(title)
    started = time.perf_counter()
    with nullcontext() if _reporter is None else _reporter.transfers() as tracker:
        meter = Meter(tracker)
        yield meter
    seconds = time.perf_counter() - started
    say(f"  {size(meter.moved)} in {seconds:.1f} s ({size(meter.moved / seconds)}/s)")
