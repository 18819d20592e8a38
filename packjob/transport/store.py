"""A site's store, which keeps blobs by hash and a copy of each run's folder."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from pathlib import Path

from packjob import parallel, progress
from packjob.errors import PackjobError
from packjob.store.cache import Blob, Cache
from packjob.transport import process, quota
from packjob.transport.process import Session

# In a run's folder on this machine, while files are being sent: the percentage sent so far.
SENDING = ".sending"
# One is sent while the site checks another. sshd allows ten sessions on a connection.
UPLOADS_AT_ONCE = 3
# An edit of the code is sent without a look at the quota.
LEAST_CHECKED_BYTES = 1 << 20

_SCRIPT = Path(__file__).with_suffix(".sh")
_WRITE_FAILED = 3  # the exit code by which store.sh reports a failed write


class RefusedWriteError(PackjobError):
    """Reports that the site could not store what had reached it."""


def command_for(*words: str) -> list[str]:
    """Return the command that runs one action of store.sh."""
    return process.script(_SCRIPT.read_text(), *words)


@dataclass(frozen=True)
class Store:
    site_name: str
    folder: str
    start: Callable[[Sequence[str]], AbstractContextManager[Session]]

    def missing(self, blobs: Collection[Blob]) -> dict[Blob, int]:
        """Return the absent or damaged blobs, each with the bytes that a cut upload left."""
        by_hash = {blob.sha256: blob for blob in blobs}
        rows = map(str.split, self.call("missing", self.folder, *by_hash).decode().splitlines())
        return {by_hash[sha256]: int(arrived) for sha256, arrived in rows}

    def upload_missing(self, blobs: Collection[Blob], cache: Cache, run: Path) -> None:
        if not (missing := self.missing(blobs)):
            return
        total = sum(max(blob.size - arrived, 1) for blob, arrived in missing.items())
        if warning := self.check_room(total):
            progress.say(warning)
        count = progress.counted(len(missing), "file")
        with (
            progress.step(f"Sending {count} to {self.site_name}") as meter,
            progress.noted(run / SENDING, lambda: str(min(meter.moved * 100 // total, 100))),
        ):
            try:
                self._put_all(missing, cache, meter)
            except RefusedWriteError:
                with suppress(PackjobError):  # what has arrived would keep the quota full
                    self.call("discard-partial", self.folder, *(blob.sha256 for blob in missing))
                raise

    def check_room(self, size: int) -> str | None:
        """Refuse an upload that cannot fit, and return a warning for one that nearly fills up."""
        if size < LEAST_CHECKED_BYTES:
            return None
        rooms = quota.parse(self.call("room", self.folder).decode(errors="replace"))
        remedy = (
            "Run `packjob gc --site NAME`, or set `store:` in the site's file to another folder."
        )
        for room in (room for room in rooms if room.is_hard and room.free < size):
            raise PackjobError(
                f"{self.site_name}: {progress.size(size)} have to be sent, and the {room.kind} of "
                f"{self.folder} has {progress.size(room.free)} left. {remedy}"
            )
        for room in (room for room in rooms if room.is_nearly_full_after(size)):
            return (
                f"Warning: the {room.kind} of {self.folder} on {self.site_name} is nearly full. "
                f"It has {progress.size(room.free)} of {progress.size(room.limit)} left, and "
                f"{progress.size(size)} are to be sent. The job's outputs go there too. {remedy}"
            )
        return None

    def _put_all(self, starts: dict[Blob, int], cache: Cache, meter: progress.Meter) -> None:
        """Send several blobs at a time. A failure is raised once the others have stopped."""
        errors: list[PackjobError] = []

        def content(blob: Blob, start: int) -> Iterator[bytes]:
            wanted = takewhile(lambda _: not errors, read_from(cache, blob, start))
            return meter.watch(blob.sha256[:12], wanted, blob.size - start)

        def upload(blob: Blob) -> None:
            try:
                if not errors:
                    self.put(blob, starts[blob], partial(content, blob))
            except PackjobError as error:
                errors.append(error)

        parallel.each(upload, sorted(starts, key=lambda blob: -blob.size), UPLOADS_AT_ONCE)
        if errors:
            raise errors[0]

    def put(self, blob: Blob, start: int, content: Callable[[int], Iterable[bytes]]) -> None:
        """Send a blob from an offset on. If what was there proves damaged, send all of it."""
        for offset in (min(start, blob.size), 0):
            words = blob.sha256, str(blob.size), str(offset)
            if not self.call("put", self.folder, *words, stdin=content(offset)):
                return
        raise PackjobError(f"{self.site_name}: an upload arrived damaged. Run the command again.")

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
            raise (RefusedWriteError if session.code == _WRITE_FAILED else PackjobError)(
                f"{self.site_name}: {words[1]}: {session.stderr.strip()}. Check that the folder is "
                "writable and within your quota, or set `store:` in the site's file."
            )
        return output


def read_from(cache: Cache, blob: Blob, start: int) -> Iterator[bytes]:
    """Yield a blob from an offset on. All of it is read, so that its hash is checked."""
    for chunk in cache.read(blob):
        yield chunk[start:]
        start = max(start - len(chunk), 0)
