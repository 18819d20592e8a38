"""This machine. The scheduler works in the run's own folder."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from packjob import atomic
from packjob.store.cache import Blob, Cache
from packjob.transport import process
from packjob.transport.base import BLOBS, MOST_READ, Transport
from packjob.transport.process import Session
from packjob.transport.store import Store


class LocalTransport(Transport):
    name = "this machine"

    def __init__(self, store: str | None = None) -> None:
        """A cluster's nodes need a `store`: they may not see the cache, which is also trimmed."""
        self._store = store

    def session(self, folder: str, command: Sequence[str]) -> AbstractContextManager[Session]:
        return process.started(process.script('exec "$@"', *command), folder)

    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        try:
            with open(f"{folder}/{name}", "rb") as file:  # noqa: PTH123 (a Path costs more than the read)
                file.seek(start)
                return file.read(MOST_READ)
        except (FileNotFoundError, NotADirectoryError):
            return b""

    def read_all(self, folder: str, names: Sequence[str]) -> dict[str, bytes]:
        return {name: content for name in names if (content := self.read(folder, name))}

    def ship(
        self,
        run: Path,
        submitted: str,
        shared: Mapping[str, Blob],
        layers: Collection[Blob],
        cache: Cache,
    ) -> str:
        if self._store is None:
            return str(run)
        # Over ssh too, a relative path starts at home.
        store = Path.home() / re.sub(r"^~(/|$)", "", self._store)
        linked = {name: b for name, b in shared.items() if (run / submitted / name).is_symlink()}
        Store(str(store), str(store), process.started).stock([*linked.values(), *layers], cache)
        blobs = store / BLOBS
        for name, blob in linked.items():
            atomic.link(run / submitted / name, str(blobs / blob.sha256))
        if layers:
            atomic.link(run / submitted / BLOBS, str(blobs))
        return str(run)

    def discard(self, folder: str) -> None:
        pass
