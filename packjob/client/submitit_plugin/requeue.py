"""Make a call as submitit would: when the job is stopped, its `checkpoint` says how it goes on."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from submitit.core.utils import UncompletedJobError

from packjob.client.archive import Call
from packjob.client.submitit_plugin.checkpoint import Checkpoint
from packjob.client.submitit_plugin.environment import PackjobJobEnvironment

_EARLY_S = 1  # by which the clocks of the agent and of the job may differ


class _Requeued(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


def checkpoint_method(function: object) -> Any:
    return getattr(function, "__submitit_checkpoint__", getattr(function, "checkpoint", None))


def run(call: Call, max_timeouts: int, start_again: Callable[[], None] | None) -> Any:
    """Return the call's value. If it is requeued, end this process in place of returning."""
    try:
        return _Resumable(call, Checkpoint(Path.cwd())).run(max_timeouts)
    except _Requeued as requeued:
        sys.stdout.flush()
        sys.stderr.flush()
        if requeued.number != signal.SIGTERM and start_again:  # no scheduler is stopping the job
            start_again()
        os._exit(128 + requeued.number)


class _Resumable:
    def __init__(self, call: Call, kept: Checkpoint) -> None:
        self._kept, self._process = kept, os.getpid()
        self._call, self._timeouts = kept.restore() or (call, 0)
        self._is_first = PackjobJobEnvironment().global_rank == 0

    def run(self, max_timeouts: int) -> Any:
        if self._timeouts > max_timeouts:
            if self._is_first:
                self._kept.save(self._call, 0)
            raise UncompletedJobError(
                f"it has met its time limit {self._timeouts} times, which is more than "
                "max_num_timeout allows. `packjob retry` goes on from its checkpoint."
            )
        for number in (signal.SIGTERM, PackjobJobEnvironment._usr_sig()):
            signal.signal(number, self._on_signal)
        value = self._call.function(*self._call.args, **self._call.kwargs)
        if self._is_first:
            self._kept.remove()
        return value

    def _on_signal(self, number: int, _frame: object) -> None:
        if os.getpid() != self._process:  # a worker that the call has forked
            os._exit(128 + number)
        signal.signal(number, signal.SIG_IGN)
        if not self._is_first:  # it keeps running, in case the first task needs it to save
            return
        function, args, kwargs = self._call
        method = checkpoint_method(function)
        if (following := method(*args, **kwargs) if method else None) is None:
            raise UncompletedJobError("it is not requeued, since `checkpoint` returned None.")
        is_timeout = time.time() > float(os.environ.get("PACKJOB_STOP_TIME", "inf")) - _EARLY_S
        call = Call(following.function, following.args, following.kwargs)
        self._kept.save(call, self._timeouts + is_timeout)
        raise _Requeued(number)
