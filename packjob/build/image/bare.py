"""Build the default base without Python, as an image for running a few shell commands."""

from functools import partial

from packjob import progress
from packjob.build.archives.contents import Contents
from packjob.build.image import builder
from packjob.build.lock import package_files
from packjob.build.lock.base.inspection import DEFAULT_PATH
from packjob.build.lock.debian import mirrors, release
from packjob.build.lock.debian import system as debian_system
from packjob.store.cache import Cache
from packjob.store.oci import Image


def system(platform: str, cache: Cache) -> Image:
    """Return the image. No job runs in it, so it is not locked; it is built once and cached."""
    key = f"bare-{platform.replace('/', '-')}"
    if image := Image.cached(cache, cache.get_json("images", key)):
        return image
    base = debian_system.definition()
    debian, index = release.load(base.suite, platform, cache)
    packages = index.closure(base.packages, base.without)
    package_files.fetch(cache, packages, partial(mirrors.locate, debian=debian))
    contents = Contents(cache, sorted(packages))
    with contents.explain_errors():
        entries = contents.as_system(platform)
        layer = builder.write(cache, f"Debian {debian.suite}", entries, progress.Meter())
    image = Image.assemble(cache, platform, [layer], {"Env": [f"PATH={DEFAULT_PATH}"]})
    cache.put_json("images", key, image.digest)
    return image
