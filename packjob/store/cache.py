"""The cache folder. Files enter it by rename, so a crash or a parallel build cannot corrupt it."""

import fcntl
import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from packjob import atomic, file_locks, progress, records
from packjob.errors import PackjobError
from packjob.store import layout, scratch

CHUNK = 1 << 20


@dataclass(frozen=True)
class Blob:
    sha256: str
    size: int

    @property
    def digest(self) -> str:
        return f"sha256:{self.sha256}"


class MismatchError(PackjobError):
    """Reports content that does not have its pinned hash."""

    def __init__(self, found: str) -> None:
        super().__init__(f"its sha256 is {found}")


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK), b"")


def sha256_of(content: Iterable[bytes]) -> str:
    hasher = hashlib.sha256()
    for chunk in content:
        hasher.update(chunk)
    return hasher.hexdigest()


@dataclass(frozen=True)
class Cache:
    root: Path
    # A build tells it of the image's layers as they become ready, possibly from several threads.
    on_layers: Callable[[Sequence[Blob]], None] = field(default=lambda _: None, compare=False)

    def path(self, sha256: str) -> Path:
        return self.root / layout.BLOBS / sha256

    def add(self, content: Iterable[bytes], expected: str | None = None) -> Blob:
        hasher = hashlib.sha256()
        draft = atomic.draft_of(self.scratch() / "blob")
        try:
            with draft.open("xb") as file:
                for chunk in content:
                    hasher.update(chunk)
                    file.write(chunk)
                blob = Blob(hasher.hexdigest(), file.tell())
            if expected not in (None, blob.sha256):
                raise MismatchError(blob.sha256)
            self._place(draft, blob)
        finally:
            draft.unlink(missing_ok=True)
        return blob

    def adopt(self, path: Path, expected: str | None) -> Blob:
        """Move a scratch file into the cache. Delete it if it does not have the expected hash."""
        with path.open("rb") as file:
            blob = Blob(hashlib.file_digest(file, "sha256").hexdigest(), file.tell())
        if expected not in (None, blob.sha256):
            path.unlink()
            raise MismatchError(blob.sha256)
        self._place(path, blob)
        return blob

    @contextmanager
    def unfinished(self, sha256: str | None) -> Iterator[Path]:
        """Yield a scratch file with a blob's partial download.

        Whatever is left in it is kept for later.
        """
        path, kept = atomic.draft_of(self.scratch() / "blob"), self._subfolder("unfinished")
        if sha256:
            with suppress(FileNotFoundError):  # a rename, so that only one process resumes it
                (kept / sha256).rename(path)
        try:
            yield path
        finally:
            if sha256 and path.exists() and path.stat().st_size:
                path.replace(kept / sha256)
            path.unlink(missing_ok=True)

    def has(self, blob: Blob) -> bool:
        path = self.path(blob.sha256)
        return path.exists() and path.stat().st_size == blob.size

    def is_intact(self, sha256: str) -> bool:
        """Return whether the blob exists and matches its hash."""
        with suppress(FileNotFoundError), self.path(sha256).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == sha256
        return False

    def read(self, blob: Blob) -> Iterator[bytes]:
        """Yield a blob's content. A damaged blob is deleted, so that it is made again."""
        hasher = hashlib.sha256()
        path = self.path(blob.sha256)
        with path.open("rb") as file:
            for chunk in chunks(file):
                hasher.update(chunk)
                yield chunk
        if hasher.hexdigest() != blob.sha256:
            path.unlink(missing_ok=True)
            raise PackjobError(f"{path}: damaged, and now removed. Run the command again.")

    def check(self, blob: Blob) -> None:
        """Verify the hash of a blob that will be read by its path."""
        for _ in self.read(blob):
            pass

    def derived(self, kind: str, key: str, make: Callable[[], Blob]) -> Blob:
        """Return a cached blob, calling `make` to add it the first time."""
        with self.lock(f"{kind}-{key}"):
            if not ((stored := self.get_json(kind, key)) and self.has(blob := Blob(**stored))):
                self.put_json(kind, key, blob := make())
        return blob

    def get_json(self, kind: str, key: str) -> Any:
        """Return the value stored under a key, or None."""
        with suppress(FileNotFoundError, ValueError):
            return json.loads((self.root / kind / key).read_bytes())
        return None

    def put_json(self, kind: str, key: str, value: object) -> None:
        atomic.write(self._subfolder(kind) / key, records.dumps(value))

    def all_json(self, kind: str) -> dict[str, Any]:
        """Return all the values whose keys are hashes."""
        return {p.name: self.get_json(kind, p.name) for p in layout.own_files(self.root / kind)}

    def delete_json(self, kind: str, key: str) -> None:
        (self.root / kind / key).unlink(missing_ok=True)

    def folder(self, kind: str, key: str, fill: Callable[[Path], object]) -> Path:
        """Return a cached folder, calling `fill` to fill it the first time."""
        path = self.root / kind / key
        if not path.exists():
            with self.lock(f"{kind}-{key}"):
                if not path.exists():
                    draft = Path(tempfile.mkdtemp(dir=self.scratch()))
                    fill(draft)
                    draft.rename(self._subfolder(kind) / key)
        return path

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold a lock, so that two processes do not do the same work at once."""
        import filelock

        lock = filelock.FileLock(self._subfolder("locks") / f"packjob-{name}")
        try:
            lock.acquire(timeout=1)
        except filelock.Timeout:
            progress.say("Waiting for another packjob that is doing the same work")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def in_use(self, exclusive: bool = False) -> Iterator[None]:
        """Hold the cache's lock, which commands share unless one is `exclusive`."""
        mode = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
        remedy = "Set PACKJOB_CACHE to a folder on another file system, such as a local disk."
        with (self._subfolder("locks") / "cache").open("a+") as file:
            if not file_locks.take(file, mode | fcntl.LOCK_NB, self.root, remedy):
                progress.say("Waiting for another packjob that is using the cache")
                fcntl.flock(file, mode)
            layout.make_private(self.root / layout.BLOBS)
            yield

    def register(self, kind: str, folder: Path) -> None:
        """Record a folder whose files refer to things that the cache must keep."""
        if not (self.root / kind / (key := records.fingerprint(str(folder)))).exists():
            self.put_json(kind, key, str(folder))

    def registered(self, kind: str) -> list[Path]:
        return [Path(folder) for folder in self.all_json(kind).values() if isinstance(folder, str)]

    def scratch(self) -> Path:
        """Return this process's temporary folder, which is removed when it exits."""
        return scratch.of_process(self._subfolder(layout.SCRATCH))

    def workspace(self) -> AbstractContextManager[Path]:
        """Create a temporary folder. Its path has no symlink, which Nix would refuse."""
        return scratch.temporary(self.scratch().resolve())

    def _place(self, draft: Path, blob: Blob) -> None:
        draft.chmod(0o600)  # it may hold the user's code or data
        draft.replace(self._subfolder(layout.BLOBS) / blob.sha256)

    def _subfolder(self, name: str) -> Path:
        path = self.root / name
        path.mkdir(parents=True, exist_ok=True)
        return path
