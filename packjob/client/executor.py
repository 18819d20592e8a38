"""A concurrent.futures.Executor whose calls are jobs."""

from __future__ import annotations

import concurrent.futures
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeVar

from packjob.client import calls
from packjob.client.archive import Call
from packjob.client.calls import CallRun

if TYPE_CHECKING:
    from typing import ParamSpec, Unpack

    from packjob.client.keywords import Keywords

    Parameters = ParamSpec("Parameters")

Result = TypeVar("Result")


class Executor(concurrent.futures.Executor):
    """Makes each call in a job, in the project's locked environment.

    Each `submit` is a run, and each `map` is one run with a unit for each call.
    """

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        project = calls.Options(keywords).project  # the working folder may change later
        self._options = calls.Options({**keywords, "project": project})
        self._followers: list[_Follower] = []
        self._is_shut_down = False

    def submit(
        self,
        fn: Callable[Parameters, Result],
        /,
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Future[Result]:
        """Submit one call, and return once the scheduler has it."""
        return self._submit([Call(fn, args, kwargs)])[0]

    def map(
        self,
        fn: Callable[..., Result],
        *iterables: Iterable[Any],
        timeout: float | None = None,
        chunksize: int = 1,
    ) -> Iterator[Result]:
        """Submit all calls at once, and yield their results in order. `chunksize` has no effect.

        If one call raises an exception, the others go on.
        """
        end = None if timeout is None else time.monotonic() + timeout
        futures = self._submit([Call(fn, args, {}) for args in zip(*iterables)])
        return (each.result(None if end is None else end - time.monotonic()) for each in futures)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, cancel the jobs that have not started."""
        self._is_shut_down = True
        for follower in self._followers if cancel_futures else ():
            for future in follower.futures:
                future.cancel()
        for follower in self._followers if wait else ():
            follower.join()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self.shutdown(wait=not isinstance(error, KeyboardInterrupt))
        finally:
            for follower in filter(_Follower.is_alive, self._followers):
                follower.calls.say_that_it_goes_on()

    def _submit(self, wanted: list[Call]) -> list[Future[Any]]:
        if self._is_shut_down:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if not wanted:
            return []
        futures = (follower := _Follower(calls.submit(wanted, self._options))).futures
        follower.start()
        self._followers.append(follower)
        return futures


class _Follower(threading.Thread):
    """Keeps the futures of one run in step with its units. The jobs outlive this thread."""

    def __init__(self, run: CallRun) -> None:
        super().__init__(daemon=True)
        self.calls = run
        self.futures = [Future[Any]() for _ in range(run.count)]
        self._has_cancelled = threading.Event()
        for future in self.futures:
            future.add_done_callback(self._on_done)

    def run(self) -> None:
        waiting = dict(enumerate(self.futures))
        try:
            while waiting:
                self._has_cancelled.wait(self.calls.pause_s)
                self._has_cancelled.clear()
                if cancelled := [n for n, future in waiting.items() if future.cancelled()]:
                    self.calls.cancel(cancelled)
                    for index in cancelled:
                        waiting.pop(index).set_running_or_notify_cancel()
                self.calls.refresh()
                waiting = {n: it for n, it in waiting.items() if not self._update(n, it)}
        except Exception as error:
            for future in (each for each in waiting.values() if not each.done()):
                future.set_exception(error)
        self.futures = []  # so that an executor does not keep every result

    def _on_done(self, future: Future[Any]) -> None:
        if future.cancelled():
            self._has_cancelled.set()

    def _update(self, index: int, future: Future[Any]) -> bool:
        """Return whether the future is done."""
        status = self.calls.statuses.get(index)
        if not status or future.cancelled() or status["state"] in ("queued", "held"):
            return False
        if not (future.running() or future.set_running_or_notify_cancel()):
            self.calls.cancel([index])
            return True
        if status["is_final"]:
            try:
                future.set_result(self.calls.result(index))
            except BaseException as error:
                future.set_exception(error)
        return status["is_final"]
