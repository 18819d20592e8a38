"""A site's store, which keeps blobs by hash and a copy of each run's folder."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from packjob import progress
from packjob.errors import PackjobError
from packjob.store.cache import Blob, Cache
from packjob.transport import process
from packjob.transport.process import Session

_SCRIPT = Path(__file__).with_suffix(".sh")


def command_for(*words: str) -> list[str]:
    """Return the command that runs one action of store.sh."""
    return process.script(_SCRIPT.read_text(), *words)


@dataclass(frozen=True)
class Store:
    site_name: str
    folder: str
    start: Callable[[Sequence[str]], AbstractContextManager[Session]]

    def upload_missing(self, blobs: Collection[Blob], cache: Cache) -> None:
        """Upload the blobs that the store lacks or has a damaged copy of."""
        by_hash = {blob.sha256: blob for blob in blobs}
        if missing := self.call("missing", self.folder, *by_hash).decode().split():
            count = progress.counted(len(missing), "file")
            with progress.step(f"Sending {count} to {self.site_name}") as meter:
                for blob in map(by_hash.__getitem__, missing):
                    content = meter.watch(blob.sha256[:12], cache.read(blob), blob.size)
                    self.call("put", self.folder, blob.sha256, stdin=content)

    def archive(self, folder: str, path: str) -> Blob:
        """Store a path that is on the site already, as a tar file that keeps times and modes."""
        sha256, size = self.call("archive", self.folder, folder, path).decode().split()
        return Blob(sha256, int(size))

    def call(self, *words: str, stdin: Iterable[bytes] = ()) -> bytes:
        """Run one action of store.sh, and return its output."""
        with self.start(command_for(*words)) as session:
            with suppress(BrokenPipeError):
                session.stdin.writelines(stdin)
            session.close_stdin()
            output = session.stdout.read()
        if session.code:
            raise PackjobError(
                f"{self.site_name}: {words[1]}: {session.stderr.strip()}. Check that the folder is "
                "writable and within your quota, or set `store:` in the site's file."
            )
        return output
