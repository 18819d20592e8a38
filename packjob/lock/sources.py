"""The sources of packages, each of which can pin a file and later find it again."""

from collections.abc import Sequence

from packjob.lock import conda, pins
from packjob.lock.debian import archives, base
from packjob.lock.pins import Environment, Package, Source
from packjob.lock.pypi import wheels
from packjob.lock.supply import Addresses, Locate
from packjob.lock.wishes import Wishes
from packjob.store.cache import Cache


def resolve(asked: Wishes, previous: Environment | None, cache: Cache) -> Environment:
    python, runtime = conda.resolve(asked.python, previous, cache)
    libraries = wheels.resolve(asked, python, previous.of("pypi") if previous else [], cache)
    debian, system = (previous.debian, previous.of("debian")) if previous else base.resolve(cache)
    return Environment(
        name="default",
        platform=pins.PLATFORM,
        inputs=asked.inputs,
        inputs_sha256=asked.checksum,
        layer_format=pins.LAYER_FORMAT,
        compressor=pins.COMPRESSOR,
        debian=debian,
        python=python,
        packages=sorted(system + runtime + libraries),
    )


def locator(locked: Environment, asked: Wishes, cache: Cache) -> Locate:
    """Finds a lock's files wherever this user's settings point."""
    table: dict[Source, Locate] = {
        "debian": lambda packages: archives.locate(packages, locked.debian),
        "conda": conda.locate,
        "pypi": lambda packages: wheels.locate(packages, asked, locked.python, cache),
    }

    def locate(packages: Sequence[Package]) -> Addresses:
        addresses: Addresses = {}
        for source in sorted({package.source for package in packages}):
            addresses |= table[source]([p for p in packages if p.source == source])
        return addresses

    return locate
