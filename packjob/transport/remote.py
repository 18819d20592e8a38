"""The transport for a remote site, whose store keeps blobs and a copy of each run's folder."""

import io
import os
import posixpath
import tarfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from packjob.store.cache import Blob, Cache
from packjob.transport.base import BLOBS, READ_LIMIT, Transport
from packjob.transport.process import Session
from packjob.transport.store import Store, command_for


class Connection(Protocol):
    """Starts commands on the remote site."""

    @property
    def destination(self) -> str: ...

    def session(self, command: Sequence[str]) -> AbstractContextManager[Session]: ...


class RemoteTransport(Transport):
    store: Store

    def __init__(self, connection: Connection, store: str) -> None:
        self.name = connection.destination
        self._connection = connection
        self.store = Store(self.name, store, connection.session)

    def session(self, folder: str, command: Sequence[str]) -> AbstractContextManager[Session]:
        return self._connection.session(command_for("run", folder, *command))

    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        return self.store.call("read", folder, name, str(start), str(READ_LIMIT))

    def read_all(self, folder: str, names: Sequence[str]) -> dict[str, bytes]:
        if not names:
            return {}
        with self._connection.session(command_for("read-all", folder)) as session:
            pieces = session.communicate(names).split(b"\0")
        return dict(zip(map(os.fsdecode, pieces[::2]), pieces[1::2], strict=False))

    def upload(
        self,
        run: Path,
        submitted: str,
        shared: Mapping[str, Blob],
        layers: Collection[Blob],
        cache: Cache,
    ) -> str:
        provided = self._provided_files()
        shared = {name: blob for name, blob in shared.items() if name not in provided}
        self.store.upload_missing(blobs := [*shared.values(), *layers], cache, run)
        links = {name: f"{BLOBS}/{blob.sha256}" for name, blob in shared.items()}
        links.update(provided)
        archive = _archive(run, submitted, links | ({BLOBS: BLOBS} if layers else {}))
        words = [self.store.folder, run.name, *(blob.sha256 for blob in blobs)]
        output = self.store.call("unpack-run", *words, stdin=[archive]).decode()
        found, _, path = output.removesuffix("\n").partition("\n")
        if found == "absent":  # `gc --site` on another machine has just removed some
            self.store.upload_missing(blobs, cache, run)
        return path

    def discard(self, folder: str) -> None:
        self.store.call("discard", folder)

    def _provided_files(self) -> Mapping[str, str]:
        """Return the submitted files that a job gets in another way, with their paths there."""
        return {}


def _archive(run: Path, submitted: str, links: Mapping[str, str]) -> bytes:
    """Return a tar file of the submitted files, in which `links` point into the store."""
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
