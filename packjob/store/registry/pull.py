"""Pull an image from a registry into the cache."""

import json
from typing import Any

from packjob import parallel, progress
from packjob.errors import InputError, PackjobError
from packjob.store import downloads, oci, web
from packjob.store.cache import Blob, Cache, MismatchError
from packjob.store.oci import Image
from packjob.store.registry.reference import Reference
from packjob.store.registry.session import CONNECTIONS, Session

_KINDS = (
    *(oci.INDEX, "application/vnd.docker.distribution.manifest.list.v2+json"),
    *(oci.MANIFEST, "application/vnd.docker.distribution.manifest.v2+json"),
)
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


def pull(cache: Cache, reference: Reference, platform: str) -> Image:
    session = Session(reference, "pull")
    with session.explained():
        try:
            manifest = _manifest(session, cache, reference.digest or reference.tag or "latest")
            if entries := json.loads(b"".join(cache.read(manifest))).get("manifests"):
                manifest = _manifest(session, cache, _choose(entries, reference, platform))
            image = Image.load(cache, manifest.digest)
        except (*_MALFORMED, MismatchError):
            raise PackjobError(
                f"{reference.name}: the registry's answer is not the image that was asked for. "
                "Check the name."
            ) from None
        if missing := [blob for blob in image.blobs if not cache.has(blob)]:
            count = progress.counted(len(missing), "blob")
            with progress.step(f"Pulling {count} of {reference.name}") as meter:
                parallel.each(lambda b: _download(session, cache, b, meter), missing, CONNECTIONS)
    try:
        image.as_layers(cache), image.platform(cache)
    except _MALFORMED:
        raise InputError(
            f"{reference.name} is not an image. It may be a chart or a signature. Check the name."
        ) from None
    return image


def _manifest(session: Session, cache: Cache, name: str) -> Blob:
    url, headers = f"{session.base}/manifests/{name}", {"Accept": ", ".join(_KINDS)}
    content = web.with_retries(lambda: session.send("GET", url, headers)).content
    return cache.add([content], name.removeprefix("sha256:") if ":" in name else None)


def _choose(entries: list[Any], reference: Reference, platform: str) -> str:
    by_platform = {
        "{os}/{architecture}".format(**entry["platform"]): str(entry["digest"])
        for entry in reversed(entries)
        if "platform" in entry
    }
    if platform not in by_platform:
        raise InputError(
            f"{reference.name} has no image for {platform}, only for {', '.join(by_platform)}. "
            "Choose another image, or pass --platform."
        )
    return by_platform[platform]


def _download(session: Session, cache: Cache, blob: Blob, meter: progress.Meter) -> None:
    url = f"{session.base}/blobs/{blob.digest}"
    session.has(blob)  # renews a token that expired during a long pull
    downloads.download(cache, blob.sha256[:12], [url], blob.sha256, meter, session.login)
