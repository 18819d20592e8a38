"""The work that building or unpacking an image cannot leave out, spread over these cores."""

import hashlib
import time
import zipfile
from pathlib import Path

import deflate
from isal import igzip

from benchmarks.bench import Bench
from packjob import parallel
from packjob.store.cache import chunks


def report(wheels: list[Path], python: Path, bench: Bench) -> None:
    """`python` is that of a virtual environment which has the wheels."""
    inflating = hashing = 0.0
    size = 0
    for wheel in wheels:
        content = memoryview(wheel.read_bytes())
        with zipfile.ZipFile(wheel) as archive:
            members = [m for m in archive.infolist() if m.compress_type == zipfile.ZIP_DEFLATED]
        for member in members:
            lengths = content[member.header_offset + 26 :][:4].cast("H")
            packed = content[member.header_offset + 30 + sum(lengths) :][: member.compress_size]
            started = time.process_time()
            plain = deflate.deflate_decompress(packed, member.file_size)
            inflated = time.process_time()
            hashlib.sha256(plain), hashlib.sha256(packed)
            inflating += inflated - started
            hashing += time.process_time() - inflated
            size += member.file_size

    (site,) = python.parents[1].glob("lib/*/site-packages")
    compiling = bench.seconds([python, "-m", "compileall", "-fqq", "-j0", "-x", "/tests/", site])
    parts = [inflating / parallel.cpus(), hashing / parallel.cpus(), compiling]
    print(f"{len(wheels)} wheels, {size >> 20} MiB unpacked, on {parallel.cpus()} cores")
    print("floor: {:.1f} s to inflate, {:.1f} s to hash, {:.1f} s for bytecode".format(*parts))


def of_unpacking(layers: list[Path], scratch: Path) -> None:
    """Each layer is written as one file, so the cost of creating many is left out."""
    hashing = inflating = writing = 0.0
    size = 0
    for layer in layers:
        started = time.process_time()
        with layer.open("rb") as file:
            hashlib.file_digest(file, "sha256")
        hashing += time.process_time() - started
        with igzip.open(layer) as tar, (scratch / "floor").open("wb") as file:
            started = time.process_time()
            for chunk in chunks(tar):
                inflating += (inflated := time.process_time()) - started
                size += file.write(chunk)
                writing += (started := time.process_time()) - inflated
    (scratch / "floor").unlink()
    packed = sum(layer.stat().st_size for layer in layers)
    print(f"{len(layers)} layers, {packed >> 20} MiB, {size >> 20} MiB unpacked")
    parts = (seconds / parallel.cpus() for seconds in (hashing, inflating, writing))
    print("floor: {:.1f} s to read and hash, {:.1f} s to inflate, {:.1f} s to write".format(*parts))
