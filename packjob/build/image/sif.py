"""Write an image as an Apptainer SIF: a header, and a squashfs of the image's files."""

import hashlib
import itertools
import shlex
import struct
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packjob import atomic, parallel, progress
from packjob.build.archives import entries, layer, overlay
from packjob.build.archives.entries import MTIME, Entry, File, Folder
from packjob.build.lock import tools
from packjob.errors import PackjobError, check_disk_full
from packjob.store.cache import Blob, Cache, chunks
from packjob.store.oci import Image
from packjob.store.selection.exclusions import SIF_START

# gzip, because it is the one compressor that every kernel's squashfs has.
_SQUASH = (
    *("-tar", "-noappend", "-comp", "gzip", "-Xcompression-level", "3", "-mem", "128M"),
    *("-mkfs-time", str(MTIME), "-all-time", str(MTIME), "-all-root", "-root-mode", "755"),
    *("-no-xattrs", "-quiet", "-no-progress", "-exit-on-error"),
)
_MOUNT_POINTS = ("dev", "home", "proc", "sys", "tmp", "var/tmp", ".singularity.d/libs")

_HEADER = struct.Struct("<32s10s3s3s16s8q")
_DESCRIPTOR = struct.Struct("<i?3I7q128s384s")
_ARCHITECTURES = {"linux/amd64": b"02", "linux/arm64": b"04"}
_SLOTS = 48  # as Apptainer leaves, so that a signature can be added
_SLOTS_START, _DATA_START = 4096, 32768
_PARTITION, _FIRST_GROUP, _SQUASHFS, _PRIMARY_SYSTEM = 0x4004, 0xF0000001, 1, 2


def of(cache: Cache, image: Image) -> Blob:
    return cache.derived("sifs", image.config.sha256, lambda: _make(cache, image))


def save(cache: Cache, image: Image, path: Path) -> None:
    made = of(cache, image)
    with atomic.writing(path) as file:
        file.writelines(cache.read(made))


def _make(cache: Cache, image: Image) -> Blob:
    program = tools.mksquashfs(cache)
    with cache.workspace() as folder, progress.step("Writing the SIF") as meter:
        for each in image.layers:
            cache.check(each)
        tree = entries.as_tree(_entries(cache, image))
        _squash(program, meter.watch("files", layer.tar(tree), None), packed := folder / "squashfs")
        with packed.open("rb") as file:
            header = _header(image, image.platform(cache), packed.stat().st_size)
            return cache.add(itertools.chain([header], chunks(file)))


def _squash(program: Path, tar: Iterator[bytes], path: Path) -> None:
    command = [str(program), "-", str(path), *_SQUASH, "-processors", str(parallel.workers())]
    with tempfile.TemporaryFile(dir=path.parent) as log:
        with subprocess.Popen(
            command, env={}, stdin=subprocess.PIPE, stdout=log, stderr=log
        ) as run:
            assert run.stdin is not None
            with suppress(BrokenPipeError), run.stdin:
                run.stdin.writelines(tar)
        log.seek(0)
        output = log.read().decode(errors="replace").strip()
    if run.returncode:
        check_disk_full(output)
        raise PackjobError(f"mksquashfs could not write the SIF: {output}. Use --runtime isolate.")


def _entries(cache: Cache, image: Image) -> Iterator[Entry]:
    """Yield the image's files, and its variables and command where Apptainer looks for them."""
    config = image.configuration(cache).get("config") or {}
    # Keep the variables that the user passes to Apptainer, except PATH, which Apptainer sets.
    lines = [
        f"export PATH={shlex.quote(value)}"
        if name == "PATH"
        else f'[ -n "${{{name}-}}" ] || export {name}={shlex.quote(value)}'
        for name, value in image.env(cache).items()
        if name.isidentifier()
    ]
    start = [
        "#!/bin/sh",
        f"[ $# -gt 0 ] || set -- {shlex.join(config.get('Cmd') or [])}",
        f'{shlex.join(["exec", *(config.get("Entrypoint") or [])])} "$@"',
    ]
    # Apptainer sets the user's variables after this script, and not at all without it.
    base = ["export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/.singularity.d/libs"]
    scripts = {"env/10-docker2singularity.sh": lines, "env/99-base.sh": base, "runscript": start}
    scripts["test"] = ["#!/bin/sh"]  # HTCondor runs `apptainer test`, which fails without one
    for name, text in scripts.items():
        content = "\n".join([*text, ""]).encode(errors="surrogateescape")
        yield File.from_bytes(f".singularity.d/{name}", content, 0o755)
    yield from map(entries.plain, overlay.merged(cache, image.layers))
    yield from map(Folder, _MOUNT_POINTS)


def _header(image: Image, platform: str, size: int) -> bytes:
    """Return a header without the random id and the current time that Apptainer would write."""
    architecture = _ARCHITECTURES[platform]
    identity = uuid.UUID(
        bytes=hashlib.sha256(image.config.sha256.encode()).digest()[:16], version=4
    )
    slots = (_SLOTS - 1, _SLOTS, _SLOTS_START, _SLOTS * _DESCRIPTOR.size)
    head = _HEADER.pack(
        *(SIF_START, b"SIF_MAGIC", b"01", architecture, identity.bytes),
        *(MTIME, MTIME, *slots, _DATA_START, size),
    )
    partition = _DESCRIPTOR.pack(
        *(_PARTITION, True, 1, _FIRST_GROUP, 0, _DATA_START, size, size, MTIME, MTIME, 0, 0),
        *(b"packjob", struct.pack("<ii3s", _SQUASHFS, _PRIMARY_SYSTEM, architecture)),
    )
    return (head.ljust(_SLOTS_START, b"\0") + partition).ljust(_DATA_START, b"\0")
