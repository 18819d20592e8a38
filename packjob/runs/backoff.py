"""Poll a site with backoff."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from packjob import progress
from packjob.errors import PackjobError

Answer = TypeVar("Answer")

MAX_PAUSE_S = 10
# How long a site that has answered once may fail before polling gives up.
MAX_OUTAGE_S = 600


def ticks(first_pause_s: float) -> Iterator[None]:
    """Yield at once, and then after pauses that grow with the time that has passed."""
    started = time.monotonic()
    while True:
        yield
        time.sleep(min(first_pause_s + (time.monotonic() - started) / 20, MAX_PAUSE_S))


def poll(ask: Callable[[], Answer], is_final: Callable[[Answer], bool]) -> Answer:
    answered, is_failing = None, False
    for _ in ticks(0.1):
        try:
            if is_final(answer := ask()):
                break
            answered, is_failing = time.monotonic(), False
        except PackjobError as error:
            if answered is None or time.monotonic() - answered > MAX_OUTAGE_S:
                raise
            if not is_failing:
                progress.say(f"Still trying, after this: {error}")
            is_failing = True
    return answer
