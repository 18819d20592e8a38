"""A checkpoint's links and empty folders, which travel as a list among its plain files."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from . import world

SHAPE = ".packjob-shape.json"


def note_shape(names: list[str], work: Path) -> set[Path]:
    """Gives the links that it has listed."""
    listed = set()
    for top in (work / name for name in names if not (work / name).is_symlink()):
        shape: dict[str, str | None] = {}
        for parent, folders, files in os.walk(top):
            if not folders + files and Path(parent) != top:
                shape[os.path.relpath(parent, top)] = None
            for link in filter(Path.is_symlink, (Path(parent, name) for name in folders + files)):
                target = os.readlink(link)
                if work in Path(target).parents:  # the next attempt's may have another path
                    target = os.path.relpath(target, parent)
                shape[os.path.relpath(link, top)] = target
                listed.add(link)
        if shape:
            (top / SHAPE).write_text(json.dumps(shape))
    return listed


def restore(names: list[str], gathered: Path, work: Path) -> None:
    """From the last attempt's outputs, or else as it came among the inputs."""
    for name in names:
        top = work / name
        if (gathered / name).exists():
            world.remove(top)
            top.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(str(gathered / name), top)
        if (top / SHAPE).is_file():
            for inner, target in json.loads((top / SHAPE).read_text()).items():
                (top / inner).parent.mkdir(parents=True, exist_ok=True)
                if target is None:
                    (top / inner).mkdir(exist_ok=True)
                else:
                    world.remove(top / inner)
                    (top / inner).symlink_to(target)
            (top / SHAPE).unlink()
