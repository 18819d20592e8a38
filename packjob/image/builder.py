"""A lock's layers, built side by side and cached by their inputs."""

from packjob import parallel, progress, records
from packjob.image import layout, system, tools
from packjob.image.bytecode import Compiler
from packjob.image.contents import Contents
from packjob.image.entries import as_tree
from packjob.image.layer import LayerStream
from packjob.image.layout import Group
from packjob.image.oci import Layer
from packjob.lock.pins import Environment, Package
from packjob.store.cache import Blob, Cache


def layers(locked: Environment, cache: Cache) -> list[Layer]:
    """Every package of the lock must be in the cache."""

    def size(package: Package) -> int:
        return cache.path(package.sha256).stat().st_size

    groups = layout.groups(locked, size)
    ready = {group.title: layer for group in groups if (layer := _recall(cache, locked, group))}
    if missing := [group for group in groups if group.title not in ready]:
        missing.sort(key=lambda group: -sum(map(size, group.packages)))  # the longest first
        with progress.step(f"Building {progress.counted(len(missing), 'layer')}") as meter:
            prefix = tools.installed(cache, locked.of("conda"))
            compiler = Compiler(prefix / "bin/python", cache.scratch())
            built = parallel.each(
                lambda group: _build(cache, locked, group, compiler, meter),
                missing,
                parallel.workers(),
            )
        ready |= {layer.title: layer for layer in built}
    return [ready[group.title] for group in groups]


def _build(
    cache: Cache, locked: Environment, group: Group, compiler: Compiler, meter: progress.Meter
) -> Layer:
    contents = Contents(cache, group.packages, locked.python)
    entries = system.configured(contents) if group.is_base else compiler.extend(as_tree(contents))
    stream = LayerStream(as_tree(entries))
    with contents.blamed():
        blob = cache.add(meter.watch(group.title, stream, None))
    cache.remember("layers", _key(locked, group), {"blob": blob, "diff_id": stream.diff_id})
    return Layer(blob, stream.diff_id, group.title)


def _recall(cache: Cache, locked: Environment, group: Group) -> Layer | None:
    known = cache.recall("layers", _key(locked, group))
    if known and cache.has(blob := Blob(**known["blob"])):
        return Layer(blob, known["diff_id"], group.title)
    return None


def _key(locked: Environment, group: Group) -> str:
    # The interpreter shapes a layer through its bytecode and its paths.
    interpreter = [p for p in locked.of("conda") if p.name in ("python", "libpython")]
    shaped_by = None if group.is_base else [locked.python, interpreter]
    return records.fingerprint([locked.layer_format, locked.compressor, group.packages, shaped_by])
