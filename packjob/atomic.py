"""Write files atomically: each appears complete or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from packjob.agent import files


@contextmanager
def writing(path: Path, is_durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` if the block ends without an error.

    One that is not durable spares the wait for the disk, and may be damaged by a power cut.
    """
    draft = draft_of(path)
    try:
        with draft.open("xb") as file:
            yield file
            if is_durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def link(path: Path, target: str) -> None:
    """Replace `path` with a symlink.

    A project that was copied with links followed has a folder there, which is moved aside.
    """
    if files.is_folder(path):
        files.move_aside(path, path.with_name(f"{path.name}~"))
    draft = draft_of(path)
    draft.symlink_to(target)
    draft.replace(path)


def draft_of(path: Path) -> Path:
    """Return an unused temporary name on the same file system, to be renamed to `path`."""
    return path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
