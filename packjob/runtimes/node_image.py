"""Prepare an image for a site's store: as a SIF, or as layers that plain tar can unpack."""

from dataclasses import dataclass, field

from packjob import platforms, progress, records
from packjob.build.archives import entries, overlay
from packjob.build.archives.entries import Entry, File, Folder
from packjob.build.archives.layer import LayerStream
from packjob.build.image import sif
from packjob.build.image.build import BASE_TITLE
from packjob.build.lock import tools
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image

_DISK_BLOCK = 4096


@dataclass(frozen=True)
class NodeImage:
    env: dict[str, str]  # the image's own
    sif: Blob | None = None
    layers: list[Blob] = field(default_factory=list)
    tools: Blob | None = None  # bubblewrap, where packjob has one for the platform
    unpacked_mib: int = 0

    @property
    def blobs(self) -> list[Blob]:
        """Return the archives that a node unpacks."""
        return list(dict.fromkeys([*self.layers, *filter(None, [self.tools])]))

    @property
    def key(self) -> str:
        """Return the name of the unpacked image in a node's cache."""
        return records.fingerprint(self.blobs)[:32]


def pack(image: Image, cache: Cache, as_sif: bool) -> NodeImage:
    if as_sif:
        return NodeImage(image.env(cache), sif=sif.of(cache, image))
    count = [layer.title for layer in image.as_layers(cache)].count(BASE_TITLE)
    layers = [*_flattened(cache, image.layers[:count]), *image.layers[count:]]
    has_tools = image.platform(cache) == platforms.DEFAULT
    return NodeImage(
        image.env(cache),
        layers=layers,
        tools=tools.bubblewrap_archive(cache) if has_tools else None,
        unpacked_mib=(sum(_unpacked_bytes(cache, layer) for layer in layers) >> 20) + 1,
    )


def _flattened(cache: Cache, base: list[Blob]) -> list[Blob]:
    """Merge a base image's layers into one that tar can unpack.

    They may delete files, deny their owner access, or use another compression.
    """

    def make() -> Blob:
        with progress.step("Merging the base's layers") as meter:
            merged = entries.as_tree(map(entries.plain, overlay.merged(cache, base)))
            return cache.add(meter.watch("the base", LayerStream(merged), None))

    return [cache.derived("merged", records.fingerprint(base), make)] if base else []


def _unpacked_bytes(cache: Cache, layer: Blob) -> int:
    if (known := cache.get_json("sizes", layer.sha256)) is None:
        known = sum(map(_on_disk, overlay.read(cache.path(layer.sha256))))
        cache.put_json("sizes", layer.sha256, known)
    return int(known)


def _on_disk(entry: Entry) -> int:
    if isinstance(entry, File):
        return entry.size + -entry.size % _DISK_BLOCK
    return _DISK_BLOCK if isinstance(entry, Folder) else 0
