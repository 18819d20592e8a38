"""Build a project's image. If it is cached, this imports and reads almost nothing."""

from dataclasses import replace
from typing import TYPE_CHECKING

from packjob import pins, progress, records
from packjob.build.lock import lockfile
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.errors import InputError
from packjob.pins import Environment
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image

if TYPE_CHECKING:
    from packjob.build.lock.sources import Sources

BASE_TITLE = "the base"


def build(spec: EnvironmentSpec, locked: Environment, cache: Cache, offline: bool = False) -> Image:
    cache.register("projects", spec.folder)
    if image := cached(locked, cache):
        return image
    from packjob.build.lock.sources import Sources

    with cache.lock(f"image-{_key(locked)}"):
        image = assemble(Sources(spec, locked, cache, offline))
        cache.put_json("images", _key(locked), image.digest)
    return image


def cached(locked: Environment, cache: Cache) -> Image | None:
    return Image.cached(cache, cache.get_json("images", _key(locked)))


def split_at_base(image: Image, cache: Cache) -> tuple[list[Blob], list[Blob]]:
    """Return the layers that come from a base image, and those that packjob added."""
    count = [layer.title for layer in image.as_layers(cache)].count(BASE_TITLE)
    return image.layers[:count], image.layers[count:]


def _key(locked: Environment) -> str:
    return records.fingerprint(replace(locked, inputs={}, inputs_sha256=""))


def assemble(sources: "Sources") -> Image:
    """Build the image, reusing the layers that are in the cache."""
    from packjob.build.image import agent_layer, builder, closures, labels, setup_layer
    from packjob.build.lock.base import inspection

    locked, cache = sources.locked, sources.cache
    if not 1 <= locked.layer_format <= pins.LAYER_FORMAT or locked.compressor != pins.COMPRESSOR:
        raise InputError(
            f"{lockfile.FILE}: it asks for layer format {locked.layer_format} with "
            f"{locked.compressor}, which this packjob does not have. Upgrade packjob."
        )
    base = sources.base()
    found = inspection.of(base, cache) if base else None
    if locked.nix:
        closure = closures.of_lock(sources)
        layers = closure.layers
    else:
        closure = closures.of_flake(sources) if locked.flake else closures.Closure()
        layers = [*(base.as_layers(cache, BASE_TITLE) if base else []), *builder.layers(sources)]
        layers += [*agent_layer.layers(sources), *closure.layers]
    if setup_entries := list(setup_layer.entries(locked, found)):
        layers.append(builder.write(cache, "set-up", setup_entries, progress.Meter()))
    start = setup_layer.start(locked, found, base.env(cache) if base else {}, closure.variables)
    start["Labels"] = labels.of(locked, closure.packages)
    return Image.assemble(cache, locked.platform, layers, start)
