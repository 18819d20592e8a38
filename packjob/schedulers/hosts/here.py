"""This machine. The scheduler works in the run's own folder."""

import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from packjob import atomic
from packjob.schedulers.hosts.host import BLOBS, MOST_READ, NOT_FOUND, Reply


class Here:
    name = "this machine"

    def __init__(self, store: str | None, submitted: str) -> None:
        """A cluster's nodes need a `store`: they may not see the cache, which is also trimmed."""
        self._store = store
        self._submitted = submitted

    def run(self, folder: str, command: Sequence[str]) -> Reply:
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
        except FileNotFoundError as error:
            return Reply(NOT_FOUND, "", str(error))
        return Reply(done.returncode, done.stdout, done.stderr)

    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        try:
            with Path(folder, name).open("rb") as file:
                file.seek(start)
                return file.read(MOST_READ)
        except FileNotFoundError:
            return b""

    def ship(self, run: Path, shared: Mapping[str, str], layers: Mapping[str, Path]) -> str:
        if self._store is None:
            return str(run)
        # Over ssh too, a relative path starts at home.
        blobs = Path.home() / re.sub(r"^~(/|$)", "", self._store) / BLOBS
        submitted = run / self._submitted
        for name, sha256 in shared.items():
            if (link := submitted / name).is_symlink():
                atomic.link(link, str(_stocked(link.resolve(), blobs / sha256)))
        for sha256, path in layers.items():
            _stocked(path, blobs / sha256)
        if layers:
            (submitted / BLOBS).symlink_to(blobs)
        return str(run)

    def discard(self, folder: str) -> None:
        pass

    def collect(self, folder: str, run: Path) -> None:
        pass


def _stocked(source: Path, blob: Path) -> Path:
    if not blob.exists():
        blob.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with source.open("rb") as content, atomic.writing(blob) as file:
            shutil.copyfileobj(content, file)
    return blob
