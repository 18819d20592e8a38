"""Send results to HTCondor's access point while the job is still on its node.

HTCondor transfers nothing from a job that is held or removed, or whose node dies. So the agent
uploads the results of such a job itself, as one tar file.
"""

from __future__ import annotations

import tarfile
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Callable, Mapping, cast

from .. import selection
from ..protocol import CHECKPOINT_ARCHIVE, RESULTS, attempt_folder, warn
from . import chirp

_CHUNK = 4 << 20  # each costs a round trip to the access point


class Uploader:
    def __init__(self, scratch: Path, submitted: Path, rank: int) -> None:
        self._results, self._submitted = scratch / RESULTS, submitted
        self._name = CHECKPOINT_ARCHIVE.replace(".", f"-{rank}.") if rank else CHECKPOINT_ARCHIVE
        self._client: chirp.Chirp | None = None
        self._has_warned = False

    def send(self, extra: Mapping[str, Path], is_valid: Callable[[], bool] = lambda: True) -> bool:
        """Upload the results, with `extra` replacing files of the same names. Return the success.

        The new upload replaces the last one only if `is_valid` returns true once all is sent.
        """
        try:
            with chirp.connect(self._submitted) as self._client:
                folder = self._client.folder()
                self._client.create(draft := f"{folder}.{self._name}.part")
                self._write(cast(BinaryIO, self._client), extra)
                self._client.finish()
                if succeeded := is_valid():
                    self._client.ask(f"rename {draft} {folder}{self._name}")
                return succeeded
        except OSError as error:
            if not (self._has_warned or (self._client and self._client.is_aborted)):
                self._has_warned = True
                warn(
                    f"files cannot be uploaded to the access point: {error}. Check your quota "
                    "there, or ask the admin to allow Chirp."
                )
            return False

    def has_folder_moved(self) -> bool:
        """Return whether the project was renamed, which makes HTCondor's own transfer fail."""
        with suppress(OSError), chirp.connect(self._submitted) as client:
            return bool(client.folder())
        return False

    def abort(self) -> None:
        """Abort the current upload from another thread."""
        if self._client:
            self._client.abort()

    def keep_as(self, attempt: int) -> None:
        """Give the last upload an attempt's name, so that no later one replaces it."""
        with suppress(OSError), chirp.connect(self._submitted) as client:
            client.ask(f"rename {self._name} {attempt_folder(attempt)}.tar")

    def _write(self, stream: BinaryIO, extra: Mapping[str, Path]) -> None:
        def unless_replaced(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
            return None if selection.is_within(member.name, list(extra)) else member

        stamp = {"comment": str(time.time())}
        with tarfile.open(mode="w|", fileobj=stream, bufsize=_CHUNK, pax_headers=stamp) as tar:
            tar.copybufsize = _CHUNK  # type: ignore[attr-defined]
            for path in self._results.iterdir():
                tar.add(path, path.name, filter=unless_replaced)
            for name, path in extra.items():
                with suppress(FileNotFoundError, PermissionError):
                    tar.add(path, name)
