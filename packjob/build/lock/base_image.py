"""Pin a project's base image."""

from dataclasses import replace

from packjob.build.lock.base import dockerfile, inspection
from packjob.build.lock.base.inspection import BaseContents
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.errors import InputError
from packjob.pins import Base, Environment
from packjob.store.cache import Cache
from packjob.store.oci import Image
from packjob.store.registry.pull import pull
from packjob.store.registry.reference import Reference


def resolve(
    spec: EnvironmentSpec, platform: str, previous: Environment | None, cache: Cache
) -> tuple[Base, BaseContents]:
    keys, project = spec.keys, spec.project
    name = keys.base or str(keys.dockerfile)
    pinned = (
        previous.base.digest if previous and previous.base and previous.base.name == name else None
    )
    if keys.base:
        reference = Reference.parse_source(name, project.document.place("environment", "base"))
        reference = replace(reference, digest=pinned or reference.digest)
        image = Image.cached(cache, pinned) or pull(cache, reference, platform)
    else:
        is_same = previous and dockerfile.is_unchanged(project, previous.inputs)
        kept = Image.cached(cache, pinned) if is_same else None
        image = kept or dockerfile.build(project, platform, cache)

    config = image.configuration(cache)
    if (actual := f"{config.get('os')}/{config.get('architecture')}") != platform:
        raise InputError(
            f"{name} is for {actual}, not {platform}. Choose another image, or pass --platform."
        )
    found = inspection.of(image, cache)
    if found.libc is None:
        raise InputError(f"{name} has no C library, so no Python runs on it. Choose another base.")
    return Base(name, image.digest, found.libc, not keys.base), found
