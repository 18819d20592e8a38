"""Build a lock's layers in parallel, and cache them by their inputs."""

from collections.abc import Iterable

from packjob import parallel, progress, records
from packjob.build.archives.contents import Contents
from packjob.build.archives.entries import Entry, as_tree
from packjob.build.archives.layer import LayerStream
from packjob.build.image import layout
from packjob.build.image.bytecode import Compiler
from packjob.build.image.layout import Group
from packjob.build.lock import tools
from packjob.build.lock.sdists import wheel_builder
from packjob.build.lock.sources import Sources
from packjob.pins import Environment, Package
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Layer


def layers(sources: Sources) -> list[Layer]:
    locked, cache = sources.locked, sources.cache

    def size(package: Package) -> int:
        return cache.path(package.sha256).stat().st_size

    def weight(group: Group) -> int:
        return sum(map(size, group.packages))

    absent = [package for package in locked.packages if not cache.path(package.sha256).exists()]
    sources.fetch(absent)
    groups = layout.groups(locked, size)
    cached = [cached_layer(cache, _key(locked, group), group.title) for group in groups]
    missing = [group for group, layer in zip(groups, cached, strict=True) if layer is None]
    built: list[Layer] = []
    if missing:
        # Only what is about to be read is checked against its hash again.
        sources.fetch([p for group in missing for p in group.packages if p not in absent])
        if layout.groups(locked, size) != groups:  # a damaged file had the wrong size
            return layers(sources)
        missing.sort(key=weight, reverse=True)
        wheels = {
            package: wheel_builder.built(sources, package, build)
            for package in (package for group in missing for package in group.packages)
            if (build := locked.build_of(package))
        }
        compiler = Compiler(lambda: tools.python(locked, cache, sources.fetch), cache.scratch())
        with progress.step(f"Building {progress.counted(len(missing), 'layer')}") as meter:
            built = parallel.each(
                lambda group: _build(cache, locked, group, wheels, compiler, meter),
                missing,
                parallel.workers(),
            )
    return [
        layer or built[missing.index(group)] for group, layer in zip(groups, cached, strict=True)
    ]


def write(cache: Cache, title: str, entries: Iterable[Entry], meter: progress.Meter) -> Layer:
    stream = LayerStream(as_tree(entries))
    return Layer(cache.add(meter.watch(title, stream, None)), stream.diff_id, title)


def cache_layer(cache: Cache, key: str, layer: Layer) -> Layer:
    cache.put_json("layers", key, {"blob": layer.blob, "diff_id": layer.diff_id})
    return layer


def cached_layer(cache: Cache, key: str, title: str) -> Layer | None:
    known = cache.get_json("layers", key)
    if known and cache.has(blob := Blob(**known["blob"])):
        return Layer(blob, known["diff_id"], title)
    return None


def _build(
    cache: Cache,
    locked: Environment,
    group: Group,
    wheels: dict[Package, Package],
    compiler: Compiler,
    meter: progress.Meter,
) -> Layer:
    contents = Contents(cache, [wheels.get(each, each) for each in group.packages], locked.python)
    if group.is_system:
        entries = contents.as_system(locked.platform)
    else:
        entries = compiler.extend(as_tree(contents))
    with contents.explain_errors():
        layer = write(cache, group.title, entries, meter)
    return cache_layer(cache, _key(locked, group), layer)


def _key(locked: Environment, group: Group) -> str:
    # Python affects a layer through its bytecode and its paths.
    python = None if group.is_system else [locked.python.version, locked.python.site_packages]
    builds = [wheel_builder.key(locked, p, b) for p in group.packages if (b := locked.build_of(p))]
    rules = [locked.layer_format, locked.compressor]
    return records.fingerprint([rules, group.packages, python, builds])
