"""A site's login node. Its store keeps blobs by hash, and a copy of each run's folder."""

import io
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from packjob import progress
from packjob.archives import entries
from packjob.archives.entries import BadArchiveError, File
from packjob.errors import PackjobError
from packjob.schedulers.hosts.host import BLOBS, MOST_READ, Reply
from packjob.schedulers.hosts.ssh import Connection
from packjob.store.cache import chunks

_SCRIPT = Path(__file__).with_name("store.sh")


class Remote:
    def __init__(self, connection: Connection, store: str, submitted: str) -> None:
        self.name = connection.destination
        self._connection = connection
        self._store = store
        self._submitted = submitted

    def run(self, folder: str, command: Sequence[str]) -> Reply:
        with self._connection.session(_call("run", folder, *command)) as session:
            stdout = session.stdout.read().decode(errors="replace")
        return Reply(session.code, stdout, session.stderr)

    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        return self._ask("read", folder, name, str(start), str(MOST_READ))

    def ship(self, run: Path, shared: Mapping[str, str], layers: Mapping[str, Path]) -> str:
        paths = {sha256: run / self._submitted / name for name, sha256 in shared.items()}
        paths.update(layers)
        if missing := self._ask("lacks", self._store, *paths).decode().split():
            count = progress.counted(len(missing), "file")
            with progress.step(f"Sending {count} to {self.name}") as meter:
                for sha256 in missing:
                    with (path := paths[sha256]).open("rb") as file:
                        content = meter.watch(path.name, chunks(file), path.stat().st_size)
                        self._ask("put", self._store, sha256, stdin=content)
        links = {name: f"{BLOBS}/{sha256}" for name, sha256 in shared.items()}
        layout = self._layout(run / self._submitted, links | ({BLOBS: BLOBS} if layers else {}))
        return self._ask("lay", self._store, run.name, stdin=[layout]).decode().removesuffix("\n")

    def discard(self, folder: str) -> None:
        self._ask("discard", folder)

    def collect(self, folder: str, run: Path) -> None:
        with tempfile.TemporaryDirectory(dir=run, prefix=".arriving-") as arriving:
            with (
                progress.step(f"Fetching the results from {self.name}") as meter,
                self._stream("pack", folder, self._submitted) as stream,
            ):
                damage = _receive(stream, Path(arriving), meter)
            if damage:
                raise PackjobError(
                    f"{self.name}: the results in {folder} cannot be fetched: {damage}. "
                    "Try again, or copy them by hand."
                )
            _move_new(Path(arriving), run)

    def _layout(self, submitted: Path, links: Mapping[str, str]) -> bytes:
        """The submitted files as a tar file, some of them as links into the store."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for name in sorted({*links, *(path.name for path in submitted.iterdir())}):
                info = tarfile.TarInfo(f"{self._submitted}/{name}")
                if name in links:
                    info.type, info.linkname = tarfile.SYMTYPE, f"../../../{links[name]}"
                    tar.addfile(info)
                else:
                    info.size = len(data := (submitted / name).read_bytes())
                    tar.addfile(info, io.BytesIO(data))
        return buffer.getvalue()

    def _ask(self, *words: str, stdin: Iterable[bytes] = ()) -> bytes:
        with self._stream(*words, stdin=stdin) as stream:
            return stream.read()

    @contextmanager
    def _stream(self, *words: str, stdin: Iterable[bytes] = ()) -> Iterator[IO[bytes]]:
        with self._connection.session(_call(*words), stdin) as session:
            yield session.stdout
        if session.code:
            raise PackjobError(
                f"{self.name}: {words[1]}: {session.stderr.strip()}. Check that the folder is "
                "writable and within your quota, or set `store:` in the site's file."
            )


def _call(*words: str) -> list[str]:
    return ["sh", "-c", _SCRIPT.read_text(), "packjob", *words]


def _receive(stream: IO[bytes], folder: Path, meter: progress.Meter) -> str | None:
    """Takes only plain files, so that nothing can lead out of the folder. Gives what went wrong."""
    try:
        with tarfile.open(fileobj=stream, mode="r|", bufsize=64 << 10) as tar:
            for entry in entries.from_tar(tar):
                if isinstance(entry, File):
                    path = folder / entry.path
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.touch(0o777 if entry.mode & 0o100 else 0o666)
                    with path.open("wb") as file:
                        file.writelines(meter.watch(path.name, entry.content, entry.size))
    except (tarfile.TarError, BadArchiveError) as error:
        return str(error)
    return None


def _move_new(source: Path, target: Path) -> None:
    """What is there already came whole from an earlier fetch, or is the user's."""
    for path in source.iterdir():
        if not (target / path.name).exists():
            path.rename(target / path.name)
        elif path.is_dir():
            _move_new(path, target / path.name)
