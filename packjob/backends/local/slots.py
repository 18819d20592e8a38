"""Allocate this machine's CPUs and GPUs with file locks, which a crash releases."""

import fcntl
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

POLL_S = 0.1


@contextmanager
def holding(folder: Path, *requests: tuple[Sequence[str], int]) -> Iterator[list[list[str]]]:
    """Wait for slots, and hold them during the block. A request is some names and a count."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        # One job acquires at a time, so none deadlock and small ones cannot starve a large one.
        with (folder / "queue").open("w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            taken = [_acquire(folder, names, count, held) for names, count in requests]
        yield taken


def _acquire(folder: Path, names: Sequence[str], count: int, held: ExitStack) -> list[str]:
    taken: list[str] = []
    while True:
        for name in names:
            if len(taken) < count and name not in taken:
                file = (folder / name).open("w")
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    file.close()
                else:
                    held.enter_context(file)
                    taken.append(name)
        if len(taken) == count:
            return taken
        time.sleep(POLL_S)
