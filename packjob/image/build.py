"""A project's image. When it is cached, this imports and reads almost nothing."""

from dataclasses import replace

from packjob import pins, progress, records
from packjob.errors import InputError
from packjob.lock import lockfile
from packjob.lock.wishes import Wishes
from packjob.pins import Environment
from packjob.store.cache import Cache
from packjob.store.oci import Image


def build(asked: Wishes, locked: Environment, cache: Cache, offline: bool = False) -> Image:
    if (locked.layer_format, locked.compressor) != (pins.LAYER_FORMAT, pins.COMPRESSOR):
        raise InputError(
            f"{lockfile.FILE}: it asks for layer format {locked.layer_format} with "
            f"{locked.compressor}, which this packjob does not have. Upgrade packjob."
        )
    cache.enrol("projects", asked.folder)
    if image := cached(locked, cache):
        return image
    with cache.turn(f"image-{_key(locked)}"):
        image = _assemble(asked, locked, cache, offline)
        cache.remember("images", _key(locked), image.digest)
    return image


def cached(locked: Environment, cache: Cache) -> Image | None:
    return Image.cached(cache, cache.recall("images", _key(locked)))


def _key(locked: Environment) -> str:
    return records.fingerprint(replace(locked, inputs={}, inputs_sha256=""))


def _assemble(asked: Wishes, locked: Environment, cache: Cache, offline: bool) -> Image:
    from packjob.image import builder, joinery
    from packjob.lock.base import survey
    from packjob.lock.sources import Sources

    sources = Sources(asked, locked, cache, offline)
    base = sources.base()
    found = survey.of(base, cache) if base else None
    layers = [*(base.as_layers(cache, "the base") if base else []), *builder.layers(sources)]
    if joints := list(joinery.entries(locked, found)):
        layers.append(builder.write(cache, "set-up", joints, progress.Meter()))
    start = joinery.start(locked, found, base.env(cache) if base else {})
    return Image.assemble(cache, locked.platform, layers, start)
