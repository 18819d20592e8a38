"""Send layers to a site's store while the others are still being built."""

import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from packjob.errors import PackjobError
from packjob.store.cache import Blob, Cache
from packjob.transport.store import Store, read_from

# A connection that hangs must not hold up the submission, which would report it.
MAX_WAIT_S = 5


class _StoppedError(Exception):
    pass


@contextmanager
def sending(store: Store | None, cache: Cache) -> Iterator[Cache]:
    """Yield a cache whose new layers go to the store.

    When the block ends, so does the sending. The submission's own upload resumes from there, and
    reports any failure.
    """
    if store is None:
        yield cache
        return
    sender = _Sender(store, cache)
    try:
        yield replace(cache, on_layers=sender.add)
    finally:
        sender.stop()


class _Sender:
    def __init__(self, store: Store, cache: Cache) -> None:
        self._store, self._cache = store, cache
        self._waiting = queue.SimpleQueue[Sequence[Blob]]()
        self._is_stopped = False
        self._thread: threading.Thread | None = None

    def add(self, layers: Sequence[Blob]) -> None:
        if self._thread is None:
            self._store.missing([])  # ssh may ask for a password, which a build's output would hide
            self._thread = threading.Thread(target=self._work, daemon=True)
            self._thread.start()
        self._waiting.put(layers)

    def stop(self) -> None:
        self._is_stopped = True
        self._waiting.put([])
        if self._thread:
            self._thread.join(MAX_WAIT_S)

    def _work(self) -> None:
        with suppress(_StoppedError, PackjobError, OSError):
            while True:
                layers = self._waiting.get()
                self._check()
                missing = self._store.missing(layers)
                if self._store.check_room(sum(blob.size for blob in missing)):
                    return  # the submission reports it before any more is sent
                for blob, arrived in missing.items():
                    self._store.put(blob, arrived, partial(self._content, blob))

    def _content(self, blob: Blob, start: int) -> Iterator[bytes]:
        for chunk in read_from(self._cache, blob, start):
            self._check()
            yield chunk

    def _check(self) -> None:
        if self._is_stopped:
            raise _StoppedError
