"""Build a lock's layers in parallel, and cache them by their inputs."""

import itertools
import threading
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from packjob import parallel, progress, records
from packjob.build.archives import elf, ensurepip, overlay
from packjob.build.archives.contents import Contents
from packjob.build.archives.entries import Entry, as_tree
from packjob.build.archives.layer import LayerStream
from packjob.build.archives.listing import Listing
from packjob.build.image import layout, overlaps
from packjob.build.image.bytecode import Compiler
from packjob.build.image.layout import Group
from packjob.build.lock import tools
from packjob.build.lock.sdists import wheel_builder
from packjob.build.lock.sources import Sources
from packjob.errors import InputError
from packjob.pins import Environment, Package
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Layer


def layers(sources: Sources) -> list[Layer]:
    locked, cache = sources.locked, sources.cache
    if locked.nix:  # then the image has other layers, which are made of these
        cache = Cache(cache.root)

    def size(package: Package) -> int:
        return cache.path(package.sha256).stat().st_size

    def weight(group: Group) -> int:
        return sum(map(size, group.packages))

    absent = [package for package in locked.packages if not cache.path(package.sha256).exists()]
    sources.fetch(absent)
    laid_out = layout.groups(locked, size)
    groups = _without_overlaps(laid_out, sources) if locked.layer_format >= 2 else laid_out
    cached = [cached_layer(cache, _key(locked, group), group.title) for group in groups]
    missing = [group for group, layer in zip(groups, cached, strict=True) if layer is None]
    built: list[Layer] = []
    cache.on_layers([layer.blob for layer in cached if layer])
    if missing:
        # Only what is about to be read is checked against its hash again.
        sources.fetch([p for group in missing for p in group.packages if p not in absent])
        if layout.groups(locked, size) != laid_out:  # a damaged file had the wrong size
            return layers(sources)
        missing.sort(key=weight, reverse=True)
        wheels = {
            package: wheel_builder.built(sources, package, build)
            for package in (package for group in missing for package in group.packages)
            if (build := locked.build_of(package))
        }
        compiler = Compiler(lambda: tools.python(locked, cache, sources.fetch), cache.scratch())
        with progress.step(f"Building {progress.counted(len(missing), 'layer')}") as meter:
            writer = _Writer(cache, locked, groups[0], wheels, compiler, meter)
            built = parallel.each(writer.layer, missing, parallel.workers())
    return [
        layer or built[missing.index(group)] for group, layer in zip(groups, cached, strict=True)
    ]


def write(cache: Cache, title: str, entries: Iterable[Entry], meter: progress.Meter) -> Layer:
    stream = LayerStream(as_tree(entries))
    blob = cache.add(meter.watch(title, stream, None))
    cache.put_json("sizes", blob.sha256, stream.unpacked_bytes)
    return Layer(blob, stream.diff_id, title)


def cache_layer(cache: Cache, key: str, layer: Layer) -> Layer:
    cache.put_json("layers", key, {"blob": layer.blob, "diff_id": layer.diff_id})
    return layer


def cached_layer(cache: Cache, key: str, title: str) -> Layer | None:
    known = cache.get_json("layers", key)
    if known and cache.has(blob := Blob(**known["blob"])):
        return Layer(blob, known["diff_id"], title)
    return None


def _without_overlaps(groups: list[Group], sources: Sources) -> list[Group]:
    """Note in each group the files of its wheels that another wheel provides."""
    locked, cache = sources.locked, sources.cache
    if len(locked.distributions) < 2:
        return groups

    def listing(package: Package) -> Listing:
        build = locked.build_of(package)
        wheel = wheel_builder.built(sources, package, build) if build else package
        try:
            return Listing.of(package, cache.path(wheel.sha256))
        except InputError:  # perhaps the cache's copy is damaged
            sources.fetch([package])
            return Listing.of(package, cache.path(wheel.sha256))

    paths = overlaps.omitted(list(map(listing, locked.distributions)), locked.cuda)
    omitted = {p: sorted(paths[p.name]) for p in locked.distributions if paths[p.name]}
    return [
        replace(group, omitted={p.name: omitted[p] for p in group.packages if p in omitted})
        for group in groups
    ]


@dataclass(frozen=True)
class _Writer:
    cache: Cache
    locked: Environment
    base: Group
    wheels: dict[Package, Package]  # those that were built from source
    compiler: Compiler
    meter: progress.Meter
    _base_lock: threading.Lock = field(default_factory=threading.Lock)

    def layer(self, group: Group) -> Layer:
        """Build a layer. The base's is built once, though the layer above it asks for it too."""
        cache, key = self.cache, _key(self.locked, group)
        with self._base_lock if group == self.base else nullcontext():
            if layer := cached_layer(cache, key, group.title):
                return layer
            packages = [self.wheels.get(each, each) for each in group.packages]
            contents = Contents(cache, packages, self.locked.python, group.omitted)
            with contents.explain_errors():
                layer = write(cache, group.title, self._entries(group, contents), self.meter)
            cache.on_layers([layer.blob])
            return cache_layer(cache, key, layer)

    def _entries(self, group: Group, contents: Contents) -> Iterable[Entry]:
        locked, cache = self.locked, self.cache
        if group.kind == "extra":
            cache.check(below := self.layer(self.base).blob)
            return contents.on_system(locked, overlay.read(cache.path(below.sha256)))
        if group.is_system:
            return contents.as_system_of(locked, group.kind == "base")
        if group.kind == "ensurepip":
            # Few jobs run pip, and compiling it would take every first build a second.
            pip, setuptools = (
                ensurepip.installed(name, contents, locked, cache.scratch())
                for name in ("pip", "setuptools")
            )
            return itertools.chain(pip, self.compiler.extend(as_tree(setuptools)))
        if locked.layer_format >= 2:
            return self.compiler.extend(as_tree(map(elf.without_executable_stack, contents)))
        return self.compiler.extend(as_tree(contents))


def _key(locked: Environment, group: Group) -> str:
    # Python affects a layer through its bytecode and its paths.
    python = None if group.is_system else [locked.python.version, locked.python.site_packages]
    builds = [wheel_builder.key(locked, p, b) for p in group.packages if (b := locked.build_of(p))]
    rules: list[object] = [locked.layer_format, locked.compressor]
    if locked.layer_format >= 2:
        rules += [group.kind, group.omitted]
        if group.is_system and (debian := locked.debian):
            rules += [debian.parts, group.kind == "base" or [debian.extra, locked.of("debian")]]
        if group.kind == "ensurepip":
            rules.append(ensurepip.wanted(locked))
    return records.fingerprint([rules, group.packages, python, builds])
