"""A host elsewhere. Its store keeps blobs by hash, and a copy of each run's folder."""

import io
import os
import posixpath
import tarfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Protocol

from packjob import progress
from packjob.errors import PackjobError
from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import BLOBS, MOST_READ, Host
from packjob.schedulers.hosts.pipes import Session
from packjob.store.cache import Blob, chunks

_SCRIPT = Path(__file__).with_name("store.sh")


class Connection(Protocol):
    @property
    def destination(self) -> str: ...

    def session(self, command: Sequence[str]) -> AbstractContextManager[Session]: ...


class Remote(Host):
    def __init__(self, connection: Connection, store: str) -> None:
        self.name = connection.destination
        self._connection = connection
        self._store = store

    def session(self, folder: str, command: Sequence[str]) -> AbstractContextManager[Session]:
        return self._connection.session(_call("run", folder, *command))

    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        return self._ask("read", folder, name, str(start), str(MOST_READ))

    def read_all(self, folder: str, names: Sequence[str]) -> dict[str, bytes]:
        if not names:
            return {}
        with self._connection.session(_call("read-all", folder)) as session:
            pieces = session.exchange(names).split(b"\0")
        return dict(zip(map(os.fsdecode, pieces[::2]), pieces[1::2], strict=False))

    def ship(
        self, run: Path, submitted: str, shared: Mapping[str, str], layers: Mapping[str, Path]
    ) -> str:
        elsewhere = self._elsewhere()
        shared = {name: sha256 for name, sha256 in shared.items() if name not in elsewhere}
        paths = {sha256: run / submitted / name for name, sha256 in shared.items()}
        paths.update(layers)
        if missing := self._ask("lacks", self._store, *paths).decode().split():
            count = progress.counted(len(missing), "file")
            with progress.step(f"Sending {count} to {self.name}") as meter:
                for sha256 in missing:
                    with (path := paths[sha256]).open("rb") as file:
                        content = meter.watch(path.name, chunks(file), path.stat().st_size)
                        self._ask("put", self._store, sha256, stdin=content)
        links = {name: f"{BLOBS}/{sha256}" for name, sha256 in shared.items()}
        links.update(elsewhere)
        layout = _layout(run, submitted, links | ({BLOBS: BLOBS} if layers else {}))
        return self._ask("lay", self._store, run.name, stdin=[layout]).decode().removesuffix("\n")

    def discard(self, folder: str) -> None:
        self._ask("discard", folder)

    def adopt(self, folder: str, path: str) -> Blob:
        """Put a path that is on the site already into the store, as a .tar."""
        sha256, size = self._ask("adopt", self._store, folder, path).decode().split()
        return Blob(sha256, int(size))

    def _elsewhere(self) -> Mapping[str, str]:
        """The submitted files that reach a job in another way, each with its path there."""
        return {}

    def _ask(self, *words: str, stdin: Iterable[bytes] = ()) -> bytes:
        with self._connection.session(_call(*words)) as session:
            with suppress(BrokenPipeError):
                session.stdin.writelines(stdin)
            session.hang_up()
            answer = session.stdout.read()
        if session.code:
            raise PackjobError(
                f"{self.name}: {words[1]}: {session.stderr.strip()}. Check that the folder is "
                "writable and within your quota, or set `store:` in the site's file."
            )
        return answer


def _layout(run: Path, submitted: str, links: Mapping[str, str]) -> bytes:
    """The submitted files as a tar file, some of them as links into the store."""
    buffer, top = io.BytesIO(), run / submitted
    present = (path for path in top.rglob("*") if path.is_symlink() or path.is_file())
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name in sorted({*links, *(str(path.relative_to(top)) for path in present)}):
            info, data = tarfile.TarInfo(f"{submitted}/{name}"), b""
            if name in links:  # the run's folder is two levels below the store's
                info.linkname = posixpath.join("../" * (info.name.count("/") + 2), links[name])
            elif (top / name).is_symlink():
                info.linkname = str((top / name).readlink())
            else:
                info.size = len(data := (top / name).read_bytes())
            info.type = tarfile.SYMTYPE if info.linkname else tarfile.REGTYPE
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def _call(*words: str) -> list[str]:
    return pipes.script(_SCRIPT.read_text(), *words)
