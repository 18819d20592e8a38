"""Check mounts that lie within other mounts."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from packjob.spec.paths import Mount


def read_only_point(mount: Mount, mounts: Sequence[Mount]) -> str | None:
    """Return the host path of a mount point that lies in a read-only mount, or else None.

    A runtime cannot create such a mount point, so it has to exist already.
    """
    target = PurePosixPath(mount.target)
    parents = [each for each in mounts if PurePosixPath(each.target) in target.parents]
    nearest = max(parents, key=lambda each: len(each.target), default=None)
    if nearest is None or nearest.writable:
        return None
    return str(nearest.source / target.relative_to(nearest.target))
