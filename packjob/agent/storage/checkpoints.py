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
from ..protocol import STATE, WORK
from . import workspace

LINKS_FILE = ".packjob-shape.json"


def locations(scratch: Path, names: list[str]) -> dict[str, Path]:
    """Return the real path of each checkpoint that holds a file and is not in a mount."""
    found = {name: Path(os.path.realpath(scratch / WORK / name)) for name in names}
    return {
        name: top
        for name, top in found.items()
        if _belongs_to_job(scratch, top) and any(path.is_file() for path in contents(top))
    }


def contents(top: Path) -> list[Path]:
    """List a path and all that is under it."""
    return [top, *files.walk(top)]


def save(
    scratch: Path,
    top: Path,
    target: Path,
    transfer: Callable[[Path, Path], None] = files.link_or_copy,
) -> None:
    """Copy a checkpoint. An earlier one at `target` is removed only once the copy is complete."""
    target.parent.mkdir(parents=True, exist_ok=True)
    files.remove(draft := scratch / STATE / "checkpoint")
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
    """Copy each checkpoint from `saved` to the working folder, and recreate its links.

    A checkpoint that `saved` lacks stays as it was unpacked from the inputs.
    """
    work = scratch / WORK
    for name in names:
        if (source := saved / name).exists():
            files.remove(top := workspace.place(work, name))
            if source.is_dir():
                shutil.copytree(source, top, copy_function=files.link_or_copy)
            else:
                files.link_or_copy(source, top)
    for top in locations(scratch, names).values():
        if (top / LINKS_FILE).is_file():
            _restore_links(top)


def _copy_folder(
    scratch: Path, top: Path, target: Path, transfer: Callable[[Path, Path], None]
) -> None:
    def fail(_path: Path, error: OSError) -> None:
        raise error

    target.mkdir()
    links: dict[str, str | None] = {}
    folders = {target: top.stat()}
    for path in files.walk(top, on_error=fail):
        inner, real = path.relative_to(top), Path(os.path.realpath(path))
        with suppress(FileNotFoundError):  # a program that outlived the job has removed it
            if files.is_folder(path):
                folders[target / inner] = path.stat()
                (target / inner).mkdir()
                continue
            if has_content := _belongs_to_job(scratch, real) and real.is_file():
                transfer(real, target / inner)
            # The next attempt has none of the job's other files, so a link to one is a copy.
            if path.is_symlink() and (top in real.parents or not has_content):
                links[str(inner)] = _link_target(path, scratch)
    empty = [folder for folder in folders if not any(folder.iterdir())]
    links.update((str(folder.relative_to(target)), None) for folder in empty)
    if links:
        (target / LINKS_FILE).unlink(missing_ok=True)
        (target / LINKS_FILE).write_text(json.dumps(links))
    for folder, status in folders.items():
        folder.chmod(stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
        _set_time(folder, status)


def _restore_links(top: Path) -> None:
    """Recreate the links and empty folders that a saved checkpoint lists."""
    times = {folder: folder.stat() for folder in contents(top) if files.is_folder(folder)}
    links = json.loads((top / LINKS_FILE).read_text())
    (top / LINKS_FILE).unlink()
    for inner, link in links.items():
        path = workspace.place(top, inner)
        if link is None:
            path.mkdir(exist_ok=True)
        else:
            files.remove(path)
            path.symlink_to(link)
    for folder, status in times.items():
        _set_time(folder, status)


def _link_target(link: Path, scratch: Path) -> str:
    """Return a link's target, relative if it is in the scratch folder, whose path may change."""
    target = os.readlink(link)
    return os.path.relpath(target, link.parent) if scratch in Path(target).parents else target


def _belongs_to_job(scratch: Path, path: Path) -> bool:
    return scratch in path.parents and bool(selection.output_name(str(path.relative_to(scratch))))


def _set_time(path: Path, status: os.stat_result) -> None:
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
