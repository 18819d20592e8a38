"""This machine's CPUs and GPUs, shared out with file locks, which a crash gives back."""

import fcntl
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

POLL_S = 0.1


@contextmanager
def holding(folder: Path, *wants: tuple[Sequence[str], int]) -> Iterator[list[list[str]]]:
    """Wait until, of each list of names, that many are free, and hold them."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        # One job gathers at a time: two can't starve each other, nor small ones a large one.
        with (folder / "queue").open("w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            taken = [_gather(folder, names, count, held) for names, count in wants]
        yield taken


def _gather(folder: Path, names: Sequence[str], count: int, held: ExitStack) -> list[str]:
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
