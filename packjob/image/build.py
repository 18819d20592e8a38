"""A project's image. When it is cached, this imports and reads almost nothing."""

import platform

from packjob import records
from packjob.errors import InputError, PackjobError
from packjob.image.oci import Image
from packjob.lock import lockfile, pins, wishes
from packjob.lock.pins import Environment
from packjob.spec.project import Project
from packjob.store.cache import Cache


def build(project: Project, locked: Environment, cache: Cache, offline: bool = False) -> Image:
    if (locked.layer_format, locked.compressor) != (pins.LAYER_FORMAT, pins.COMPRESSOR):
        raise InputError(
            f"{lockfile.FILE}: it asks for layer format {locked.layer_format} with "
            f"{locked.compressor}, which this packjob does not have. Upgrade packjob."
        )
    key = records.fingerprint(locked)
    if image := _cached(cache, key):
        return image
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise PackjobError(
            f"this machine ({platform.system()} {platform.machine()}) cannot run the image's "
            "Python to compile bytecode. Build on x86-64 Linux, such as the cluster's login node."
        )

    from packjob.image import builder
    from packjob.lock import sources, supply

    locate = supply.offline if offline else sources.locator(locked, wishes.gather(project), cache)
    with cache.turn(f"image-{key}"):
        supply.fetch(cache, locked.packages, locate)
        image = Image.assemble(cache, locked.platform, builder.layers(locked, cache))
        cache.remember("images", key, image.digest)
    return image


def _cached(cache: Cache, key: str) -> Image | None:
    digest = cache.recall("images", key)
    if digest is None or not cache.is_sound(digest.removeprefix("sha256:")):
        return None
    image = Image.load(cache, digest)
    return image if all(map(cache.has, [image.config, *image.layers])) else None
