"""List the files that differ between two folders or two images."""

import csv
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from packjob.build.archives import overlay, unpack
from packjob.build.archives.entries import Entry, File, Folder, Link
from packjob.store.cache import Cache, sha256_of
from packjob.store.oci import Image, Layer

_RECORD = re.compile(r"(.*)/([^/]+)-([^-/]+)\.dist-info/RECORD")
# A store path's hash changes with any of its inputs, and would hide which file did.
_STORE_HASH = re.compile(r"(?<=nix/store/)\w{32}(?=-)")


@dataclass(frozen=True)
class Difference:
    package: str | None
    file: str
    kind: str  # content, mode, link, type, missing, extra, compression
    detail: str

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.package, self.file, self.detail]))


@dataclass(frozen=True)
class Item:
    type: str
    content: str = ""  # a file's hash, or a link's target
    mode: int = 0
    size: int = 0


@dataclass
class Listing:
    items: dict[str, Item] = field(default_factory=dict)
    owners: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_folder(cls, folder: Path) -> Self:
        return cls().add(entry for entry in unpack.read(folder, "") if entry.path)

    def add(self, entries: Iterable[Entry], title: str | None = None) -> Self:
        """Add entries. `title` is the owner of files that belong to no wheel or Nix store path."""
        claimed: dict[str, str] = {}
        for entry in entries:
            path = _STORE_HASH.sub("*", entry.path)
            if isinstance(entry, File) and (record := _RECORD.fullmatch(path)):
                entry = replace(entry, content=[content := b"".join(entry.content)])
                rows = filter(None, csv.reader(content.decode(errors="replace").splitlines()))
                paths = (posixpath.normpath(f"{record[1]}/{row[0]}") for row in rows)
                claimed |= dict.fromkeys(paths, f"{record[2]} {record[3]}")
            self.items[path] = _item(entry)
            if title:
                in_store = re.match(r"nix/store/\*-([^/]+)", path)
                self.owners[path] = in_store[1] if in_store else title
        self.owners |= claimed
        return self

    def owner(self, path: str) -> str | None:
        source = re.sub(r"__pycache__/([^/]+)\.[^./]+\.pyc$", r"\1.py", path)
        return self.owners.get(source) or self.owners.get(path)


def compare(first: Listing, second: Listing) -> list[Difference]:
    found = []
    for path in sorted(first.items.keys() | second.items.keys()):
        if difference := _difference(first.items.get(path), second.items.get(path)):
            found.append(Difference(second.owner(path) or first.owner(path), path, *difference))
    return found


def between_images(first: tuple[Image, Cache], second: tuple[Image, Cache]) -> list[Difference]:
    """Compare the layers that two images do not share.

    Different digests give at least one result.
    """
    (image, cache), (other, other_cache) = first, second
    if image.digest == other.digest:
        return []
    layers, others = image.as_layers(cache), other.as_layers(other_cache)
    found = compare(_unshared(layers, others, cache), _unshared(others, layers, other_cache))
    if found:
        return [replace(each, file=f"/{each.file}") for each in _causes(found)]
    before, after = image.configuration(cache), other.configuration(other_cache)
    if keys := [key for key in before | after if before.get(key) != after.get(key)]:
        return [Difference(None, "the config", "content", f"it differs in {', '.join(keys)}")]
    return [Difference(None, "the layers", "compression", "the same content is packed differently")]


def _unshared(layers: list[Layer], others: list[Layer], cache: Cache) -> Listing:
    listing, shared = Listing(), {layer.diff_id for layer in others}
    for layer in (layer for layer in layers if layer.diff_id not in shared):
        entries = overlay.read(cache.path(layer.blob.sha256))
        # Every layer repeats the folders above its files.
        listing.add((entry for entry in entries if not isinstance(entry, Folder)), layer.title)
    return listing


def _causes(found: list[Difference]) -> Iterator[Difference]:
    """Omit bytecode and RECORD files whose changes follow from a package's other files."""
    by_package = defaultdict(list)
    for each in found:
        by_package[each.package].append(each)
    for group in by_package.values():
        yield from [d for d in group if not d.file.endswith((".pyc", "-info/RECORD"))] or group


def _item(entry: Entry) -> Item:
    if isinstance(entry, Folder):
        return Item("folder")
    if isinstance(entry, Link):
        return Item("link", _STORE_HASH.sub("*", entry.target))
    return Item("file", sha256_of(entry.content), entry.mode, entry.size)


def _difference(first: Item | None, second: Item | None) -> tuple[str, str] | None:
    if first == second:
        return None
    if first is None or second is None:
        return ("missing", "only in the first") if first else ("extra", "only in the second")
    if first.type != second.type:
        return "type", f"a {first.type}, and then a {second.type}"
    if first.type == "link":
        return "link", f"it points at {first.content}, and then at {second.content}"
    if first.content != second.content:
        return "content", f"its content differs ({first.size} and {second.size} bytes)"
    return "mode", f"its mode is {first.mode:o}, and then {second.mode:o}"
