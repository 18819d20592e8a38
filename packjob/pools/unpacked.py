"""Make a mini cluster's image as one layer of its packages' files, without running anything."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from docker import DockerClient

from packjob import platforms, progress
from packjob.build.archives import layer
from packjob.build.archives.contents import Contents
from packjob.build.archives.entries import PREFIX, Entry, File, Link, as_tree
from packjob.build.lock import package_files, tools
from packjob.build.lock.conda.channels import Channels
from packjob.build.lock.debian import mirrors, release
from packjob.errors import PackjobError
from packjob.store.cache import Cache

_PATH = f"/usr/local/bin:/{PREFIX}/bin:/usr/sbin:/usr/bin"


def load(client: DockerClient, name: str, wanted: dict[str, Any], root: Path, cache: Cache) -> None:
    """Load the image into Docker. `wanted` is a packages.toml, and `root` has extra files."""
    platform, how = platforms.of_processor(), wanted["unpacked"]
    remedy = "Start the pool on an x86-64 machine."
    conda = tools.solved(cache, wanted["conda"], remedy, platforms.PLATFORMS[platform].conda)
    package_files.fetch(cache, conda, Channels().locate)
    debian, index = release.load(wanted["suite"], platform, cache)
    packages = index.closure(wanted["packages"], how["without"])
    package_files.fetch(cache, packages, partial(mirrors.locate, debian=debian))

    progress.say("Unpacking the pool's system")
    links = (Link(path, target) for path, target in how["links"].items())
    system = Contents(cache, packages).as_system(platform)
    entries = chain(_own(root), links, system, Contents(cache, conda))
    used = (entry for entry in entries if not re.fullmatch(how["unused"], entry.path))
    # An empty piece would end the request's body.
    tar = filter(None, layer.tar(as_tree(used)))
    reply = client.api.import_image_from_data(tar, *name.split(":"), changes=[f"ENV PATH={_PATH}"])
    if not client.images.list(name):
        raise PackjobError(
            f"Docker refused the pool's image: {reply.strip()}\nCheck that it has 1 GiB of room."
        )


def _own(root: Path) -> Iterator[Entry]:
    """Yield the files with fixed modes, whatever the user's umask was."""
    for path in sorted(root.rglob("*")):
        if path.is_file():
            mode = 0o755 if path.parent.name == "bin" else 0o644
            yield File.from_bytes(str(path.relative_to(root)), path.read_bytes(), mode)
