"""Save and load an image as one tar file, which both `docker load` and OCI tools accept."""

import io
import json
import os
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from packjob import atomic, progress
from packjob.errors import InputError
from packjob.store import oci
from packjob.store.cache import Blob, Cache, MismatchError, chunks
from packjob.store.oci import Image
from packjob.store.selection import exclusions

_TAG = "org.opencontainers.image.ref.name"


def check_destination(path: Path) -> None:
    if path.suffix not in (".tar", ".sif"):
        raise InputError(f"-o: {path} ends in neither .tar nor .sif. Name a file like image.tar.")
    if not path.parent.is_dir():
        raise InputError(f"-o: there is no folder {path.parent}. Make it first.")
    if os.path.lexists(path) and not _is_ours(path):
        raise InputError(f"-o: {path} exists and is not an image of packjob's. Name another file.")


def _is_ours(path: Path) -> bool:
    """Recognize packjob's archives by their tag, which only packjob derives from the digest."""
    if not exclusions.is_image_archive(path):
        return False
    with path.open("rb") as file:
        if file.read(len(exclusions.SIF_START)) == exclusions.SIF_START:
            return True
    with suppress(tarfile.TarError, LookupError, TypeError, ValueError), tarfile.open(path) as tar:
        (image,) = json.load(tar.extractfile("index.json") or io.BytesIO())["manifests"]
        return bool(image["annotations"][_TAG] == f"env-{image['digest'][7:19]}")
    return False


def save(cache: Cache, image: Image, name: str, path: Path) -> None:
    with progress.step(f"Writing {path}") as meter, atomic.writing(path) as file:
        file.writelines(meter.watch(path.name, stream(cache, image, name), image.size))


def load(cache: Cache, path: Path) -> Image:
    """Copy the first image of an OCI archive into the cache, and return it."""
    try:
        with tarfile.open(path) as tar:

            def add(digest: str) -> None:
                sha256 = bytes.fromhex(digest.removeprefix("sha256:")).hex()
                if not cache.path(sha256).exists():
                    cache.add(chunks(member(f"blobs/sha256/{sha256}")), sha256)

            def member(name: str) -> IO[bytes]:
                return tar.extractfile(name) or io.BytesIO()

            add(digest := json.load(member("index.json"))["manifests"][0]["digest"])
            for blob in (image := Image.load(cache, digest)).blobs:
                add(blob.digest)
    except (tarfile.TarError, MismatchError, LookupError, TypeError, ValueError):
        raise InputError(
            f"{path} is not a whole OCI archive. Write one with `packjob build -o`."
        ) from None
    return image


def stream(cache: Cache, image: Image, name: str) -> Iterator[bytes]:
    """Yield the archive. `name` is the REPOSITORY:TAG that Docker gives the image."""
    annotations = {
        "io.containerd.image.name": name,
        _TAG: name.rpartition(":")[2],
    }
    described = oci.descriptor(oci.MANIFEST, image.manifest) | {"annotations": annotations}
    layers = [_path(layer) for layer in image.layers]
    documents = {
        "oci-layout": {"imageLayoutVersion": "1.0.0"},
        "index.json": {"schemaVersion": 2, "manifests": [described]},
        # Docker before 25 reads only this.
        "manifest.json": [{"Config": _path(image.config), "RepoTags": [name], "Layers": layers}],
    }
    for path, document in documents.items():
        yield from _member(path, len(data := oci.encode(document)), [data])
    for blob in image.blobs:
        yield from _member(_path(blob), blob.size, cache.read(blob))
    yield bytes(2 * tarfile.BLOCKSIZE)


def _path(blob: Blob) -> str:
    return f"blobs/sha256/{blob.sha256}"


def _member(path: str, size: int, content: Iterable[bytes]) -> Iterator[bytes]:
    info = tarfile.TarInfo(path)
    info.size = size
    yield info.tobuf()
    yield from content
    if padding := -size % tarfile.BLOCKSIZE:
        yield bytes(padding)
