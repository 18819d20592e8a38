"""Write and read an image's labels. They depend only on the lock, so the digest does too."""

from collections.abc import Iterable

from packjob.pins import Environment, Package
from packjob.store import oci
from packjob.store.cache import Cache
from packjob.store.oci import Image

_PACKAGES = "packjob.packages"
_CLOSURE = "packjob.closure"


def of(locked: Environment, closure: list[Package]) -> dict[str, str]:
    standard = {
        "created": oci.CREATED,
        "title": "packjob environment",
        "description": f"Python {locked.python.minor} and its packages, pinned by packjob",
    }
    if locked.base:
        standard |= {"base.digest": locked.base.digest}
        standard |= {} if locked.base.is_built_here else {"base.name": locked.base.name}
    custom = {_PACKAGES: "\n".join(" ".join(row) for row in locked_rows(locked))}
    custom |= {_CLOSURE: "\n".join(f"{p.file} {p.sha256}" for p in closure)} if closure else {}
    return {oci.KEYS + key: value for key, value in standard.items()} | custom


def rows(packages: Iterable[Package]) -> list[list[str]]:
    """Return each package's source, name, version, and enough of its hash to tell builds apart."""
    return [[p.source, p.name, p.version, p.sha256[:12]] for p in packages]


def locked_rows(locked: Environment) -> list[list[str]]:
    """Return the rows of a lock's packages. Those of the agent's Python have the source "agent"."""
    return rows(locked.packages) + [["agent", *row[1:]] for row in rows(locked.agent_packages)]


def packages(image: Image, cache: Cache) -> list[list[str]] | None:
    """Return the image's packages in the form of `rows`, or None if packjob did not build it."""
    listed = image.label(cache, _PACKAGES)
    return None if listed is None else [line.split(" ") for line in listed.splitlines()]


def closure(image: Image, cache: Cache) -> list[Package]:
    lines = (image.label(cache, _CLOSURE) or "").splitlines()
    return [Package.of_store(*line.split()) for line in lines]
