"""Inspect a base image's contents without running it."""

import posixpath
import re
from dataclasses import dataclass

from packjob import progress
from packjob.build.archives import overlay
from packjob.build.archives.entries import CA_BUNDLE
from packjob.build.archives.tree import Tree
from packjob.build.lock import installed
from packjob.build.lock.target import MUSL
from packjob.store.cache import Cache
from packjob.store.oci import Image

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_READ = re.compile(r"etc/(passwd|group)|.*/(pyvenv\.cfg|libc\.so\.6|libc-2\.\d+\.so)")


@dataclass(frozen=True)
class BasePython:
    """Describes the first Python on an image's PATH."""

    path: str
    minor: str
    is_venv: bool
    site: str  # the first folder in which it looks for packages
    packages: dict[str, str]  # each one's version


@dataclass(frozen=True)
class BaseContents:
    libc: str | None
    users: str  # /etc/passwd
    groups: str
    has_authorities: bool  # whether it has a CA bundle
    python: BasePython | None  # only if it has the full standard library and can be used


def of(image: Image, cache: Cache) -> BaseContents:
    key = f"{image.config.sha256}-2"  # earlier records leave out a Python older than 3.8
    if known := cache.get_json("surveys", key):
        return BaseContents(**known | {"python": known["python"] and BasePython(**known["python"])})
    progress.say("Looking into the base image")
    tree = Tree()
    for entry in overlay.merged(cache, image.layers):
        tree.add(entry, keep=bool(_READ.fullmatch(entry.path)))
    users, groups = (tree.texts.get(f"etc/{name}", b"") for name in ("passwd", "group"))
    contents = BaseContents(
        _libc(tree),
        users.decode(errors="surrogateescape"),
        groups.decode(errors="surrogateescape"),
        tree.exists(CA_BUNDLE),
        _python(tree, image.env(cache).get("PATH", DEFAULT_PATH)),
    )
    cache.put_json("surveys", key, contents)
    return contents


def _libc(tree: Tree) -> str | None:
    for path, content in sorted(tree.texts.items()):
        is_systems = path.startswith(("lib", "usr/lib", "nix/store"))
        if is_systems and (banner := re.search(rb"release version (2\.\d+)", content)):
            return banner[1].decode()
    return MUSL if any("ld-musl-" in path for path in tree.sizes) else None


def _python(tree: Tree, search_path: str) -> BasePython | None:
    places = (f"{folder}/{n}" for folder in search_path.split(":") for n in ("python3", "python"))
    if (python := next(filter(tree.exists, places), None)) is None:
        return None
    venv = tree.real(posixpath.dirname(posixpath.dirname(python)))
    settings = tree.texts.get(f"{venv}/pyvenv.cfg", b"").decode(errors="replace")
    home = re.search(r"(?m)^home\s*=\s*(.*\S)", settings)
    program = tree.real(python)
    prefix = posixpath.dirname(tree.real(home[1]) if home else posixpath.dirname(program))

    # The agent needs more of the standard library than Debian's python3-minimal has.
    complete = re.compile(rf"{re.escape(prefix)}/lib(?:64)?/python(3\.\d+)/tarfile\.py")
    minors = sorted(found[1] for found in map(complete.fullmatch, tree.sizes) if found)
    named = re.search(r"python(3\.\d+)$", program)
    minor = named[1] if named else next(iter(minors), "")
    # An older Python needs a second one for the agent, and that does not run on musl.
    if minor not in minors or int(minor[2:]) < (8 if _libc(tree) == MUSL else 6):
        return None

    sites = [f"{venv}/lib/python{minor}/site-packages"] if home else []
    if not home or re.search(r"system-site-packages\s*=\s*true", settings):
        if prefix == "usr" and tree.exists("usr/share/python3/debian_defaults"):
            sites += [f"usr/local/lib/python{minor}/dist-packages", "usr/lib/python3/dist-packages"]
        else:
            sites += [f"{prefix}/{lib}/python{minor}/site-packages" for lib in ("lib", "lib64")]
    sites = [tree.real(site) for site in sites]
    packages = {
        k: v for site in reversed(sites) for k, v in installed.versions(tree.sizes, site).items()
    }
    return BasePython(python, minor, bool(home), sites[0], packages)
