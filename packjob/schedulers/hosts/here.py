"""This machine. The scheduler works in the run's own folder."""

import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from packjob import atomic
from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import BLOBS, MOST_READ, Host
from packjob.schedulers.hosts.pipes import Session


class Here(Host):
    name = "this machine"

    def __init__(self, store: str | None) -> None:
        """A cluster's nodes need a `store`: they may not see the cache, which is also trimmed."""
        self._store = store

    def session(self, folder: str, command: Sequence[str]) -> AbstractContextManager[Session]:
        return pipes.started(pipes.script('exec "$@"', *command), folder)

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
        self, run: Path, submitted: str, shared: Mapping[str, str], layers: Mapping[str, Path]
    ) -> str:
        if self._store is None:
            return str(run)
        # Over ssh too, a relative path starts at home.
        blobs = Path.home() / re.sub(r"^~(/|$)", "", self._store) / BLOBS
        for name, sha256 in shared.items():
            if (link := run / submitted / name).is_symlink():
                atomic.link(link, str(_stocked(link.resolve(), blobs / sha256)))
        for sha256, path in layers.items():
            _stocked(path, blobs / sha256)
        if layers:
            atomic.link(run / submitted / BLOBS, str(blobs))
        return str(run)

    def discard(self, folder: str) -> None:
        pass


def _stocked(source: Path, blob: Path) -> Path:
    if not blob.exists():
        blob.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with source.open("rb") as content, atomic.writing(blob) as file:
            shutil.copyfileobj(content, file)
    return blob
