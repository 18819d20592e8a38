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
    return process.script(_SCRIPT.read_text(), *words)


@dataclass(frozen=True)
class Store:
    host: str
    folder: str
    start: Callable[[Sequence[str]], AbstractContextManager[Session]]

    def stock(self, blobs: Collection[Blob], cache: Cache) -> None:
        """Send those that are missing there, or damaged."""
        by_hash = {blob.sha256: blob for blob in blobs}
        if missing := self.ask("lacks", self.folder, *by_hash).decode().split():
            count = progress.counted(len(missing), "file")
            with progress.step(f"Sending {count} to {self.host}") as meter:
                for blob in map(by_hash.__getitem__, missing):
                    content = meter.watch(blob.sha256[:12], cache.read(blob), blob.size)
                    self.ask("put", self.folder, blob.sha256, stdin=content)

    def adopt(self, folder: str, path: str) -> Blob:
        """Add a path that is on the site already, as a .tar with its times and modes."""
        sha256, size = self.ask("adopt", self.folder, folder, path).decode().split()
        return Blob(sha256, int(size))

    def ask(self, *words: str, stdin: Iterable[bytes] = ()) -> bytes:
        with self.start(command_for(*words)) as session:
            with suppress(BrokenPipeError):
                session.stdin.writelines(stdin)
            session.hang_up()
            answer = session.stdout.read()
        if session.code:
            raise PackjobError(
                f"{self.host}: {words[1]}: {session.stderr.strip()}. Check that the folder is "
                "writable and within your quota, or set `store:` in the site's file."
            )
        return answer
