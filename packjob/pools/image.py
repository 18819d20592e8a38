"""Build a mini cluster's Docker image from Debian's and conda-forge's packages."""

import hashlib
import tarfile
import tempfile
import tomllib
from functools import partial
from pathlib import Path
from typing import IO, Any

from docker import DockerClient, errors

from packjob import engine, folders, platforms, plugins, progress, records
from packjob.build.archives.contents import Contents
from packjob.build.archives.entries import as_tree
from packjob.build.archives.layer import LayerStream
from packjob.build.lock import package_files, tools
from packjob.build.lock.debian import mirrors, release
from packjob.errors import PackjobError
from packjob.pools import unpacked
from packjob.store.cache import Blob, Cache

APPTAINER = "apptainer 1.4.*"
MODULE = "mini_cluster"


def mini_cluster(kind: str) -> Any:
    """Import a backend's mini cluster module."""
    return plugins.optional_module(kind, MODULE)


def tag(kind: str) -> str:
    """Return the image's name, which changes whenever its definition does."""
    hasher = hashlib.sha256()
    for path in _definition(kind).values():
        hasher.update(path.read_bytes())
    return f"packjob-mini-{kind}:{hasher.hexdigest()[:12]}"


def ensure(client: DockerClient, kind: str, cache: Cache) -> None:
    name = tag(kind)
    with cache.lock(f"pool-{kind}"):
        if client.images.list(name):
            return
        if "unpacked" in (wanted := _package_list(kind)):
            unpacked.load(client, name, wanted, _folder(kind) / "root", cache)
            return
        with tempfile.TemporaryFile(dir=cache.scratch()) as context:
            _write_context(context, kind, cache)
            progress.say("Installing the pool's system, which takes about a minute")
            _build(client, context, name)


def apptainer(cache: Cache) -> Blob:
    """Return conda-forge's Apptainer as a .tar.gz that unpacks to opt/apptainer."""
    subdir = platforms.PLATFORMS[platforms.of_processor()].conda
    packages = tools.solved(cache, [APPTAINER], "Start the pool on an x86-64 machine.", subdir)
    key = records.fingerprint(packages)
    return cache.derived("archives", key, lambda: tools.archive(cache, packages, "opt/apptainer"))


def _folder(kind: str) -> Path:
    return Path(mini_cluster(kind).__file__).with_name("mini_image")


def _package_list(kind: str) -> dict[str, Any]:
    return tomllib.loads((_folder(kind) / "packages.toml").read_text())


def _definition(kind: str) -> dict[str, Path]:
    """Return the shared files and the backend's own, by their names in the build context."""
    return {
        str(path.relative_to(folder)): path
        for folder in (folders.IMAGES / "pool", _folder(kind))
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def _write_context(file: IO[bytes], kind: str, cache: Cache) -> None:
    wanted = _package_list(kind)
    debian, index = release.load(wanted["suite"], platforms.of_processor(), cache)
    essential = index.closure([*index.essential(), "mawk"])  # of the awks, the smallest
    everything = index.closure([package.name for package in essential] + wanted["packages"])
    package_files.fetch(cache, everything, partial(mirrors.locate, debian=debian))

    root = cache.add(LayerStream(as_tree(Contents(cache, essential))))
    members = {"essential.tar.gz": cache.path(root.sha256)}
    members["conda.tar.gz"] = cache.path(apptainer(cache).sha256)
    for package in everything:
        group = "essential" if package in essential else "others"
        members[f"packages/{group}/{package.name}.deb"] = cache.path(package.sha256)
    members |= _definition(kind)
    with tarfile.open(fileobj=file, mode="w") as tar:
        for name, path in members.items():
            info = tarfile.TarInfo(name)  # with plain modes, whatever the user's umask was
            info.size = path.stat().st_size
            with path.open("rb") as content:
                tar.addfile(info, content)
    file.seek(0)


def _build(client: DockerClient, context: IO[bytes], name: str) -> None:
    try:
        client.images.build(
            fileobj=context, custom_context=True, tag=name, network_mode="none", forcerm=True
        )
    except errors.BuildError as error:
        raise PackjobError(
            f"the pool's image failed to build: {error.msg}{engine.log_end(error)}\n"
            "Check that Docker has 1 GiB of room, and that the Debian mirror is complete."
        ) from None
