"""The transport for this machine, where the scheduler works in the run's own folder."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from packjob import atomic
from packjob.store.cache import Blob, Cache
from packjob.transport import process
from packjob.transport.base import BLOBS, READ_LIMIT, Transport
from packjob.transport.process import Session
from packjob.transport.store import Store


class LocalTransport(Transport):
    name = "this machine"

    def __init__(self, store: str | None = None) -> None:
        """Pass a `store` for a cluster: its nodes may not see the cache, and gc empties that."""
        if store is not None:  # a relative path starts in the home folder, as it does over ssh
            folder = str(Path.home() / re.sub(r"^~(/|$)", "", store))
            self.store = Store(folder, folder, process.spawn)

    def session(self, folder: str, command: Sequence[str]) -> AbstractContextManager[Session]:
        return process.spawn(process.script('exec "$@"', *command), folder)

    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        try:
            with open(f"{folder}/{name}", "rb") as file:  # noqa: PTH123 (a Path costs more than the read)
                file.seek(start)
                return file.read(READ_LIMIT)
        except (FileNotFoundError, NotADirectoryError):
            return b""

    def read_all(self, folder: str, names: Sequence[str]) -> dict[str, bytes]:
        return {name: content for name in names if (content := self.read(folder, name))}

    def upload(
        self,
        run: Path,
        submitted: str,
        shared: Mapping[str, Blob],
        layers: Collection[Blob],
        cache: Cache,
    ) -> str:
        if self.store is None:
            return str(run)
        linked = {name: b for name, b in shared.items() if (run / submitted / name).is_symlink()}
        self.store.upload_missing([*linked.values(), *layers], cache, run)
        blobs = Path(self.store.folder, BLOBS)
        for name, blob in linked.items():
            atomic.link(run / submitted / name, str(blobs / blob.sha256))
        if layers:
            atomic.link(run / submitted / BLOBS, str(blobs))
        return str(run)

    def discard(self, folder: str) -> None:
        pass
