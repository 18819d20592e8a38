"""Wait for a py-rattler coroutine, whose result one of rattler's threads delivers.

That thread is still inside Python when the result arrives. If the interpreter exits before it has
left, as it does right after an error, the process crashes with a segmentation fault
(https://github.com/PyO3/pyo3-async-runtimes/issues/40).
"""

import asyncio
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


def wait(work: Coroutine[Any, Any, Result]) -> Result:
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(work)


class _Loop(asyncio.SelectorEventLoop):
    """Closes only when no other thread is delivering a result."""

    def __init__(self) -> None:
        self._handover = threading.RLock()  # the handler of Ctrl-C calls from the loop's own thread
        super().__init__()

    def call_soon_threadsafe(self, *call: Any, **options: Any) -> asyncio.Handle:  # type: ignore[override]
        with self._handover:
            return super().call_soon_threadsafe(*call, **options)

    def close(self) -> None:
        with self._handover:
            super().close()
