"""Prepare an image for a site's store: as a SIF, or as layers that plain tar can unpack."""

from contextlib import suppress
from dataclasses import replace

from packjob import platforms, progress, records
from packjob.build.archives import entries, overlay
from packjob.build.archives.layer import LayerStream
from packjob.build.image import sif
from packjob.build.image.build import split_at_base
from packjob.build.lock import tools
from packjob.errors import PackjobError
from packjob.runtimes.node_image import NodeImage
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image

# For a smaller image, the faster programs would not save the time that it takes to send them.
LEAST_FOR_FAST_TOOLS = 200 << 20


def pack(image: Image, cache: Cache, as_sif: bool) -> NodeImage:
    if as_sif:
        return NodeImage(image.env(cache), sif=sif.of(cache, image))
    base, added = split_at_base(image, cache)
    layers = [*_flattened(cache, base), *added]
    has_tools = image.platform(cache) == platforms.DEFAULT
    packed = NodeImage(image.env(cache), layers=layers)
    if has_tools:
        packed = replace(packed, tools=tools.for_nodes("isolate", cache))
    if has_tools and image.size >= LEAST_FOR_FAST_TOOLS:
        with suppress(PackjobError):  # an export must rerun with no network, and lacks these
            packed = replace(packed, fast_tools=tools.for_nodes("unpack", cache))
    sizes = {blob: (_unpacked_bytes(cache, blob) >> 20) + 1 for blob in packed.blobs}
    return replace(packed, sizes_mib=sizes)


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
        known = sum(map(entries.size_on_disk, overlay.read(cache.path(layer.sha256))))
        cache.put_json("sizes", layer.sha256, known)
    return int(known)
