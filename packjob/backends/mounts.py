"""Mounts that lie within other mounts."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from packjob.spec.paths import Mount


def read_only_point(mount: Mount, mounts: Sequence[Mount]) -> str | None:
    """The host's path that it is mounted on, if that is in a read-only mount and cannot be made."""
    target = PurePosixPath(mount.target)
    around = [each for each in mounts if PurePosixPath(each.target) in target.parents]
    nearest = max(around, key=lambda each: len(each.target), default=None)
    if nearest is None or nearest.writable:
        return None
    return str(nearest.source / target.relative_to(nearest.target))
