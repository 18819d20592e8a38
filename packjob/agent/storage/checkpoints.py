"""Save and restore a checkpoint with its times and modes.

It is saved as plain files, which every scheduler can carry, and a list of its links and empty
folders.
"""

from __future__ import annotations

import json
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import Callable

from .. import files, selection
from ..protocol import NOTES, WORK
from . import workspace

SHAPE = ".packjob-shape.json"


def locations(scratch: Path, names: list[str]) -> dict[str, Path]:
    """The real path of each checkpoint that holds a file, unless it is behind a link to a mount."""
    found = {name: Path(os.path.realpath(scratch / WORK / name)) for name in names}
    return {
        name: top
        for name, top in found.items()
        if _is_the_jobs(scratch, top) and any(path.is_file() for path in contents(top))
    }


def contents(top: Path) -> list[Path]:
    return [top, *files.walk(top)]


def save(
    scratch: Path,
    top: Path,
    target: Path,
    transfer: Callable[[Path, Path], None] = files.duplicate,
) -> None:
    """Copy a checkpoint. An earlier one at `target` goes only once the copy is whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    files.remove(draft := scratch / NOTES / "checkpoint")
    try:
        if top.is_dir():
            _copy_folder(scratch, top, draft, transfer)
        else:
            transfer(top, draft)
        if target.is_dir() or (target.exists() and draft.is_dir()):
            files.remove(earlier := draft.with_name("earlier-checkpoint"))
            target.rename(earlier)
        draft.replace(target)
    finally:
        files.remove(draft)
    files.remove(draft.with_name("earlier-checkpoint"))


def restore(scratch: Path, names: list[str], saved: Path) -> None:
    """Take each from `saved`, which keeps its copy, or else as it came among the inputs."""
    work = scratch / WORK
    for name in names:
        if (source := saved / name).exists():
            files.remove(top := workspace.place(work, name))
            if source.is_dir():
                shutil.copytree(source, top, copy_function=files.duplicate)
            else:
                files.duplicate(source, top)
    for top in locations(scratch, names).values():
        if (top / SHAPE).is_file():
            _restore_shape(top)


def _copy_folder(
    scratch: Path, top: Path, target: Path, transfer: Callable[[Path, Path], None]
) -> None:
    def fail(_path: Path, error: OSError) -> None:
        raise error

    target.mkdir()
    shape: dict[str, str | None] = {}
    folders = {target: top.stat()}
    for path in files.walk(top, on_error=fail):
        inner, real = path.relative_to(top), Path(os.path.realpath(path))
        with suppress(FileNotFoundError):  # a program that outlived the job has removed it
            if files.is_folder(path):
                folders[target / inner] = path.stat()
                (target / inner).mkdir()
                continue
            if has_content := _is_the_jobs(scratch, real) and real.is_file():
                transfer(real, target / inner)
            # The next attempt has none of the job's other files, so a link to one is a copy.
            if path.is_symlink() and (top in real.parents or not has_content):
                shape[str(inner)] = _portable(path, scratch)
    empty = [folder for folder in folders if not any(folder.iterdir())]
    shape.update((str(folder.relative_to(target)), None) for folder in empty)
    if shape:
        (target / SHAPE).unlink(missing_ok=True)
        (target / SHAPE).write_text(json.dumps(shape))
    for folder, status in folders.items():
        folder.chmod(stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
        _set_time(folder, status)


def _restore_shape(top: Path) -> None:
    times = {folder: folder.stat() for folder in contents(top) if files.is_folder(folder)}
    shape = json.loads((top / SHAPE).read_text())
    (top / SHAPE).unlink()
    for inner, link in shape.items():
        path = workspace.place(top, inner)
        if link is None:
            path.mkdir(exist_ok=True)
        else:
            files.remove(path)
            path.symlink_to(link)
    for folder, status in times.items():
        _set_time(folder, status)


def _portable(link: Path, scratch: Path) -> str:
    """The next attempt's scratch space may have another path."""
    target = os.readlink(link)
    return os.path.relpath(target, link.parent) if scratch in Path(target).parents else target


def _is_the_jobs(scratch: Path, path: Path) -> bool:
    return scratch in path.parents and bool(selection.output_name(str(path.relative_to(scratch))))


def _set_time(path: Path, status: os.stat_result) -> None:
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
