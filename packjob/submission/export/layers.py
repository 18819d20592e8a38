"""Check the layers of an image that came in someone else's export."""

import hashlib
from collections.abc import Iterable

from packjob import parallel, progress
from packjob.build.archives import entries, layer, overlay
from packjob.build.archives.entries import Entry, File, Folder
from packjob.build.image.build import BASE_TITLE
from packjob.store.cache import Cache, chunks
from packjob.store.oci import Image, Layer

# enter.sh copies these from outside the sandbox, where a link would lead to the user's own files.
_COPIED = {"etc": Folder, "etc/passwd": File, "etc/group": File}


def check(image: Image, cache: Cache) -> None:
    """Raise a ValueError if the layers are not the config's, or are unsafe to unpack.

    The cache keeps an unpacked image under its config's hash, so the layers have to be those that
    the config names. A node unpacks all layers but the base's with plain tar, so they have to be
    as packjob writes them: with no path that leaves the root or that leads through a link.
    """
    if cache.get_json("admitted", image.manifest.sha256):
        return
    parts = image.as_layers(cache)
    if len(parts) != len(image.layers):
        raise ValueError("its image has other layers than its config")
    of_base = [part.title for part in parts].count(BASE_TITLE)

    with progress.step("Checking the image") as meter:
        parallel.each(lambda part: _check_content(part, cache, meter), parts, parallel.workers())
        own = parallel.each(
            lambda part: _check_format(part, cache), parts[of_base:], parallel.workers()
        )
    if {path: kind for found in own for path, kind in found.items()} != _COPIED:
        raise ValueError("its image has no /etc/passwd and /etc/group of its own")
    cache.put_json("admitted", image.manifest.sha256, True)


def _check_content(part: Layer, cache: Cache, meter: progress.Meter) -> None:
    with overlay.unpacked(cache.path(part.blob.sha256)) as file:
        if _digest(meter.watch(part.blob.sha256[:12], chunks(file), None)) != part.diff_id:
            raise ValueError(f"the layer {part.blob.digest} is not the one that its image names")


def _check_format(part: Layer, cache: Cache) -> dict[str, type[Entry]]:
    """Check that rewriting a layer gives the same bytes, and return its entries in _COPIED."""
    found: dict[str, type[Entry]] = {}

    def recorded(entry: Entry) -> Entry:
        if entry.path in _COPIED:
            found[entry.path] = type(entry)
        return entry

    tree = entries.as_tree(overlay.read(cache.path(part.blob.sha256)))
    if _digest(layer.tar(map(recorded, tree))) != part.diff_id:
        raise ValueError(f"the layer {part.blob.digest} was not written by packjob")
    return found


def _digest(content: Iterable[bytes]) -> str:
    hasher = hashlib.sha256()
    for chunk in content:
        hasher.update(chunk)
    return f"sha256:{hasher.hexdigest()}"
