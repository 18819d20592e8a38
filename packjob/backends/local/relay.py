"""Forward this process's signals to a job."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from packjob.agent.process.supervisor import FORWARDED
from packjob.runtimes.runtime import Process


class Relay:
    """A signal handler that forwards to processes, and queues signals until they have started."""

    def __init__(self) -> None:
        self.was_signalled = False
        self._held: list[int] = []
        self._processes: Sequence[Process] = ()

    def __call__(self, number: int, _frame: object) -> None:
        self.was_signalled |= number not in (signal.SIGUSR1, signal.SIGUSR2)
        self._held.append(number)
        self.connect(self._processes)

    def hold(self) -> None:
        self._processes = ()

    def connect(self, processes: Sequence[Process]) -> None:
        self._processes = processes
        while processes and self._held:
            number = self._held.pop(0)
            for process in processes:
                process.signal(number)


@contextmanager
def relaying() -> Iterator[Relay]:
    relay = Relay()
    # A signal that is being ignored, as under nohup, stays so.
    handled = [number for number in FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, relay) for number in handled}
    try:
        yield relay
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
