"""Asking a site again and again, ever less often."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from packjob import progress
from packjob.errors import PackjobError

Answer = TypeVar("Answer")

LONGEST_PAUSE_S = 10
# How long a site that has answered once may fail.
PATIENCE_S = 600


def pauses(first_s: float) -> Iterator[None]:
    started = time.monotonic()
    while True:
        yield
        time.sleep(min(first_s + (time.monotonic() - started) / 20, LONGEST_PAUSE_S))


def insist(ask: Callable[[], Answer], is_enough: Callable[[Answer], bool]) -> Answer:
    answered, is_failing = None, False
    for _ in pauses(0.1):
        try:
            if is_enough(answer := ask()):
                break
            answered, is_failing = time.monotonic(), False
        except PackjobError as error:
            if answered is None or time.monotonic() - answered > PATIENCE_S:
                raise
            if not is_failing:
                progress.say(f"Still trying, after this: {error}")
            is_failing = True
    return answer
