"""Add the project's code to an image, so that `docker run` can start the job by itself."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from packjob import progress
from packjob.agent.protocol import PROJECT_VARIABLE
from packjob.build.archives import sdist
from packjob.build.archives.entries import Entry, File, Folder
from packjob.build.image import builder
from packjob.spec.units import Unit
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image

FOLDER = "work"
PACKED = "packjob"
TITLE = "code"
_OPEN_TO_ALL = 0o777  # the job writes its outputs here, under whichever uid it is given


def add(image: Image, snapshot: Blob, unit: Unit, cache: Cache) -> Image:
    config = image.configuration(cache)
    env = image.env(cache) | {PROJECT_VARIABLE: f"/{FOLDER}"} | unit.env
    container_config = config["config"] | {
        "Env": [f"{name}={value}" for name, value in env.items()],
        "Cmd": unit.command,
        "WorkingDir": f"/{FOLDER}",
    }
    return _with_top_layer(image, _entries(snapshot, cache), container_config, cache)


def add_packed(image: Image, files: Mapping[str, Blob], cache: Cache) -> Image:
    """Add a last layer that contains these files unchanged."""
    entries = (File(f"{PACKED}/{name}", b.size, cache.read(b)) for name, b in files.items())
    return _with_top_layer(image, entries, image.configuration(cache)["config"], cache)


def _with_top_layer(
    image: Image, entries: Iterable[Entry], container_config: dict[str, Any], cache: Cache
) -> Image:
    code = builder.write(cache, TITLE, entries, progress.Meter())
    return Image.assemble(
        cache, image.platform(cache), [*image.as_layers(cache), code], container_config
    )


def _entries(snapshot: Blob, cache: Cache) -> Iterator[Entry]:
    yield Folder(FOLDER, _OPEN_TO_ALL)
    for entry in sdist.read(cache.path(snapshot.sha256)):
        path = f"{FOLDER}/{entry.path}"
        yield Folder(path, _OPEN_TO_ALL) if isinstance(entry, Folder) else replace(entry, path=path)
