"""Turn a job's mounts into volumes. The site's table says which volume holds which path."""

import posixpath
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from packjob.backends.kubernetes import pods
from packjob.backends.kubernetes.client.kubectl import Object
from packjob.backends.kubernetes.config import SiteTable, Volume
from packjob.errors import InputError
from packjob.spec.paths import Mount


def find(mount: Mount, table: Mapping[str, Volume]) -> tuple[Volume, str]:
    """Return the volume that holds a mount's source, and the path within that volume."""
    source = PurePosixPath(mount.source)
    if not (tops := list(filter(source.is_relative_to, table))):
        raise InputError(
            f"mounts: no volume of the site holds {source}. In the site's file, add a line like "
            f'`"{source}": claim:NAME` under kubernetes.volumes.'
        )
    volume = table[top := max(tops, key=len)]
    return volume, posixpath.normpath(f"{volume.path}/{source.relative_to(top)}").strip("/")


def render(mounts: Sequence[Mount], table: SiteTable) -> tuple[list[Object], list[Object]]:
    """Return the volumes other than the store's, and the container's volume mounts.

    A claim is listed once, since a pod that has one twice may never start.
    """
    sources: dict[str, Object] = {}
    names: dict[tuple[str, str | None], str] = {("claim", table.claim): pods.STORE}
    volume_mounts = []
    for mount in mounts:
        volume, inner = find(mount, table.volumes)
        if volume.kind == "claim":
            key, source = volume.source, {"persistentVolumeClaim": {"claimName": volume.source}}
        elif volume.kind == "nfs":
            key, source = mount.source, {"nfs": {"server": volume.source, "path": f"/{inner}"}}
        else:
            key, source = mount.source, {"hostPath": {"path": mount.source}}
        name = names.setdefault((volume.kind, key), f"mount-{len(names)}")
        sources[name] = source
        within = inner if volume.kind == "claim" else ""
        volume_mounts.append(pods.mount(name, mount.target, within, mount.writable))
    return [
        {"name": name, **each} for name, each in sources.items() if name != pods.STORE
    ], volume_mounts
