"""Walk, move and remove files without following a link or entering a mount."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import Callable, Iterator

_MOUNT_TABLE = Path("/proc/self/mountinfo")


def is_folder(path: Path) -> bool:
    """Return whether a path is a folder, and not a link to one."""
    return os.path.isdir(path) and not os.path.islink(path)  # noqa: PTH112, PTH114 (pathlib can raise)


def mount_points() -> set[Path]:
    """Read the kernel's mount table. A bind mount cannot be recognised by its device number."""
    lines = _MOUNT_TABLE.read_bytes().splitlines() if _MOUNT_TABLE.exists() else []
    return {Path(_unescaped(line.split()[4])) for line in lines}


def stamp(top: Path) -> str | None:
    """Hash the names, sizes and dates of a folder's files. Return None if some cannot be read."""
    digest = hashlib.sha256()
    try:
        for path in sorted(top.rglob("*")):
            if not stat.S_ISDIR((own := path.lstat()).st_mode):
                name = os.fsencode(path.relative_to(top))
                digest.update(b"%s\0%d %d\0" % (name, own.st_size, own.st_mtime_ns))
    except OSError:
        return None
    return digest.hexdigest()[:32]


def walk(
    top: Path,
    is_skipped: Callable[[Path], bool] = lambda _: False,
    on_error: Callable[[Path, OSError], None] = lambda _path, _error: None,
) -> Iterator[Path]:
    """Yield every path under a folder, each folder before its content.

    `top` must be a real path, without links.
    """
    mounts, folders = mount_points(), [top]
    while folders:
        folder = folders.pop()
        try:
            ensure_mode(folder, stat.S_IRUSR | stat.S_IXUSR)
            children = sorted(folder.iterdir())
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            on_error(folder, error)
            continue
        for path in children:
            if path not in mounts and not is_skipped(path):
                yield path
                if is_folder(path):
                    folders.append(path)


def remove(path: Path) -> None:
    """Remove a file or a tree, read-only folders too. A mount in it stays, with its parents."""
    top = Path(os.path.realpath(path.parent), path.name)
    if not is_folder(top):
        with suppress(OSError):
            top.unlink()
    elif top not in mount_points():
        folders = [top]
        with suppress(OSError):
            ensure_mode(top, stat.S_IRWXU)
        for inner in walk(top):
            with suppress(OSError):
                if is_folder(inner):
                    folders.append(inner)
                    ensure_mode(inner, stat.S_IRWXU)
                else:
                    inner.unlink()
        for folder in reversed(folders):
            with suppress(OSError):
                folder.rmdir()


def ensure_mode(path: Path, bits: int) -> None:
    """Add permission bits for the owner, which the job may have removed."""
    if (mode := path.stat().st_mode) & bits != bits:
        with suppress(PermissionError):  # it is another user's, so the owner's bits do not apply
            path.chmod(stat.S_IMODE(mode) | bits)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    """Hard-link a file, or copy it where the file system has no hard links."""
    ensure_mode(Path(source), stat.S_IRUSR)
    try:
        os.link(source, target)
    except FileNotFoundError:
        raise
    except OSError:
        copy(source, target)


def copy(source: str | Path, target: str | Path) -> None:
    """Copy a file with its time and mode. The target appears only once the copy is complete."""
    draft = Path(target).with_name(f".packjob-{os.urandom(4).hex()}.part")
    try:
        shutil.copy2(source, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def move_aside(path: Path, target: Path) -> None:
    """Rename a file or a folder. If the new name is taken, it gets a suffix."""
    target.parent.mkdir(parents=True, exist_ok=True)
    while os.path.lexists(target):
        target = target.with_name(f"{target.name}~")
    path.rename(target)


def _unescaped(field: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), field))
