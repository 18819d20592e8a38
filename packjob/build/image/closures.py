"""Turn Nix closures into layers, for the lock's packages or for a user's flake."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from packjob import folders, parallel, platforms, progress, records
from packjob.build.archives import overlay, unpack
from packjob.build.archives.debian import system
from packjob.build.archives.entries import Entry, File, Folder
from packjob.build.image import agent_layer, builder, layout
from packjob.build.image.layout import Group
from packjob.build.lock.nix import outputs
from packjob.build.lock.nix.program import Nix, NixError
from packjob.build.lock.sources import Sources
from packjob.errors import InputError, PackjobError
from packjob.pins import Package
from packjob.store.oci import Layer

# The store keeps no mode but "executable".
_MODES = {
    **dict.fromkeys(["tmp", "var/tmp"], 0o1777),
    **dict.fromkeys(["etc/passwd", "etc/group"], system.USER_FILE_MODE),
}


@dataclass(frozen=True)
class Closure:
    packages: list[Package] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def of_flake(sources: Sources) -> Closure:
    nix = Nix.find(sources.cache, sources.from_scratch)
    paths, variables = outputs.realise(nix, sources)
    sizes = nix.closure(paths)
    return Closure(list(sizes), _layers(nix, sizes, sources), variables)


def of_lock(sources: Sources) -> Closure:
    """Build the lock with nix/default.nix.

    Its root goes at /, and its dependencies in the store.
    """
    locked, cache = sources.locked, sources.cache
    if locked.base:
        raise InputError(
            f"a Nix closure is made of packjob's own base, not of {locked.base.name}. "
            "Leave out the base, or Nix."
        )
    if not platforms.runs_here(locked.platform):
        raise PackjobError(
            f"Nix builds for {locked.platform} only on such a machine, and this one is "
            f"{platforms.here()}. Build on the cluster's login node, or without Nix."
        )
    nix = Nix.find(cache, sources.from_scratch)
    root = _realise(nix, builder.layers(sources) + agent_layer.layers(sources), sources)
    sizes = nix.closure([root])
    layers = _layers(nix, {each: sizes[each] for each in sizes if each.file != root}, sources)
    top = builder.write(cache, "packjob-root", _as_root(nix.on_disk(root)), progress.Meter())
    return Closure(list(sizes), [*layers, top])


def _realise(nix: Nix, parts: list[Layer], sources: Sources) -> str:
    cache, platform = sources.cache, platforms.PLATFORMS[sources.locked.platform]
    debian, *others = (
        {
            "name": re.sub(r"[^a-z0-9+._]+", "-", part.title.lower()),
            "path": str(cache.path(part.blob.sha256).resolve()),
            "sha256": part.blob.sha256,
        }
        for part in parts
    )
    progress.say("Building the closure with Nix")
    with cache.workspace() as scratch:
        (folder := scratch / "debian").mkdir()
        unpack.write(overlay.read(Path(debian["path"])), folder)
        order = {
            "system": platform.nix,
            "debian": debian | {"path": str(folder)},
            "loader": f"usr/lib/{platform.machine}-linux-gnu/{platform.loader}",
            "parts": others,
        }
        (file := scratch / "order.json").write_text(json.dumps(order))
        words = ["--file", str(folders.NIX.resolve()), "--argstr", "order", str(file)]
        try:
            return nix.build("--offline", "--max-jobs", str(parallel.workers()), *words)[0]
        except NixError as error:
            raise PackjobError(
                f"Nix could not build the closure:{error}\nCheck that it is version 2.8 or later."
            ) from None


def _as_root(folder: Path) -> Iterator[Entry]:
    for entry in unpack.read(folder, ""):
        if isinstance(entry, Folder | File) and entry.path in _MODES:
            entry = replace(entry, mode=_MODES[entry.path])
        yield entry


def _layers(nix: Nix, sizes: dict[Package, int], sources: Sources) -> list[Layer]:
    cache, groups = sources.cache, layout.spread([list(sizes)], sizes.__getitem__)
    rules = [sources.locked.layer_format, sources.locked.compressor]

    def pack(group: Group) -> Layer:
        key = records.fingerprint([rules, group.packages])
        if layer := builder.cached_layer(cache, key, group.title):
            return layer
        trees = (unpack.read(nix.on_disk(p.file), p.file.lstrip("/")) for p in group.packages)
        layer = builder.write(cache, group.title, itertools.chain(*trees), meter)
        return builder.cache_layer(cache, key, layer)

    with progress.step(f"Packing {progress.counted(len(sizes), 'store path')}") as meter:
        return parallel.each(pack, groups, parallel.workers())
