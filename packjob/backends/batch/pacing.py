"""Decide when a command that waits may ask the scheduler again."""

import time

from packjob.backends.status import query_interval_s
from packjob.spec.settings import Settings

FIRST_FOLLOW_UP_S = 0.25


class Pacing:
    """Sites forbid frequent queries, so they are `poll_interval` apart, and more in a long wait.

    When a job is about to end, follow-ups come sooner. Each waits twice as long as the last.
    """

    def __init__(self) -> None:
        self._least_s = Settings.load().poll_interval
        self._started = time.monotonic()
        self._queried: float | None = None
        self._follow_up_s = FIRST_FOLLOW_UP_S

    def allows_query(self) -> bool:
        if self._queried is None:
            return True
        growing_s = query_interval_s(self._queried - self._started)
        return time.monotonic() >= self._queried + max(self._least_s, growing_s)

    def allows_follow_up(self) -> bool:
        if is_due := time.monotonic() >= (self._queried or 0) + self._follow_up_s:
            self._follow_up_s *= 2
        return is_due

    def note_query(self) -> None:
        self._queried = time.monotonic()
