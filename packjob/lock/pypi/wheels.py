"""Which wheel stands for each package, and where it is to be had today."""

import re
import tempfile
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging import tags
from packaging.utils import parse_wheel_filename

from packjob import progress
from packjob.errors import InputError, PackjobError
from packjob.lock.debian import base
from packjob.lock.pins import Package, Python
from packjob.lock.pypi.resolver import Resolver
from packjob.lock.supply import Addresses
from packjob.lock.wishes import Wishes
from packjob.store import downloads
from packjob.store.cache import Cache


@dataclass(frozen=True)
class Offer:
    url: str
    sha256: str | None

    @property
    def filename(self) -> str:
        return unquote(urlsplit(self.url).path.rpartition("/")[2])


def resolve(asked: Wishes, python: Python, keep: Sequence[Package], cache: Cache) -> list[Package]:
    if asked.file is None:
        return []
    resolver = Resolver(asked, python, cache)
    kept = {package.file: package for package in keep}
    ranks = _tag_ranks(python)

    def rank(offer: Offer) -> tuple[bool, int, str]:
        supported = parse_wheel_filename(offer.filename)[3] & ranks.keys()
        best = min((ranks[tag] for tag in supported), default=len(ranks))
        return offer.filename not in kept or not supported, best, offer.filename

    pinned = []
    for entry in _entries(resolver, [asked.file], keep):
        offer = min(_offers(entry, asked), key=rank)
        name, version, _, _ = parse_wheel_filename(offer.filename)
        sha256 = kept[offer.filename].sha256 if offer.filename in kept else offer.sha256
        if sha256 is None:
            url = _with_login(offer.url, _logins(resolver, [asked.file]))
            sha256 = downloads.download(cache, offer.filename, [url], None, progress.Meter()).sha256
        pinned.append(Package("pypi", name, str(version), offer.filename, sha256))
    return pinned


def locate(packages: Sequence[Package], asked: Wishes, python: Python, cache: Cache) -> Addresses:
    """Only uv knows which indexes apply, so it is asked for the pinned versions once more."""
    resolver = Resolver(asked, python, cache)
    with tempfile.NamedTemporaryFile("w", dir=cache.scratch(), suffix=".txt") as pins:
        pins.writelines(f"{package.name}=={package.version}\n" for package in packages)
        pins.flush()
        arguments = ["--no-deps", pins.name, *([asked.file] if asked.file else [])]
        entries, logins = _entries(resolver, arguments, ()), _logins(resolver, arguments)
    urls = {offer.filename: offer.url for entry in entries for offer in _offers(entry, asked)}
    for package in packages:
        if package.file not in urls:
            raise PackjobError(
                f"{package.file} is pinned, but your package index does not offer it. "
                "Check your pip or uv settings, or run `packjob lock --upgrade`."
            )
    return {package: [_with_login(urls[package.file], logins)] for package in packages}


def _entries(resolver: Resolver, arguments: list[str], keep: Sequence[Package]) -> list[Any]:
    with tempfile.TemporaryDirectory(dir=resolver.cache.scratch()) as folder:
        # uv prefers the versions that it finds in the file that it is to write.
        pylock = Path(folder, "pylock.toml")
        pylock.write_text(
            'lock-version = "1.0"\ncreated-by = "packjob"\n'
            + "".join(f'[[packages]]\nname = "{p.name}"\nversion = "{p.version}"\n' for p in keep)
            + ("" if keep else "packages = []\n")
        )
        entries = tomllib.loads(resolver.compile("-o", str(pylock), *arguments)).get("packages", [])
        for entry in entries:
            for file in _files(entry):
                if "url" not in file:
                    file["url"] = Path(folder, file["path"]).resolve().as_uri()
        return list(entries)


def _files(entry: dict[str, Any]) -> list[dict[str, Any]]:
    return [entry["archive"]] if "archive" in entry else list(entry.get("wheels", []))


def _offers(entry: dict[str, Any], asked: Wishes) -> list[Offer]:
    offers = [Offer(file["url"], file.get("hashes", {}).get("sha256")) for file in _files(entry)]
    if not offers or not all(offer.filename.endswith(".whl") for offer in offers):
        raise InputError(
            f"{asked.file}: {entry['name']} comes as source code, and only wheels can be locked. "
            "Build it with `pip wheel` and list the wheel's path; the project's own modules "
            "need no entry, as they travel with the job."
        )
    return offers


def _logins(resolver: Resolver, arguments: list[str]) -> dict[str, str]:
    """The user:password of each index that has one, which uv leaves out of a file's address."""
    listing = resolver.compile("--emit-index-url", "--emit-find-links", *arguments)
    found = re.findall(r"(https?://)([^/\s]+)@([^/\s]+)", listing)
    return {scheme + host: login for scheme, login, host in found}


def _with_login(url: str, logins: dict[str, str]) -> str:
    parts = urlsplit(url)
    login = logins.get(f"{parts.scheme}://{parts.netloc}")
    return url.replace("://", f"://{login}@", 1) if login else url


def _tag_ranks(python: Python) -> dict[tags.Tag, int]:
    """The tags that the image supports, best first, as pip would rank them there."""
    version = tuple(map(int, python.version.split(".")[:2]))
    newest = int(base.definition().glibc.split(".")[1])
    names = [f"manylinux_2_{minor}" for minor in range(newest, 4, -1)]
    names += ["manylinux2014", "manylinux2010", "manylinux1", "linux"]
    platforms = [f"{name}_x86_64" for name in names]
    cpython = "cp{}{}".format(*version)
    supported = [
        *tags.cpython_tags(version, [cpython], platforms),
        *tags.compatible_tags(version, cpython, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(supported)}
