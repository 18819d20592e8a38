"""Push an image to a registry."""

from packjob import parallel, progress
from packjob.store import oci, web
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image
from packjob.store.registry.reference import Reference
from packjob.store.registry.session import CONNECTIONS, Session


def push(cache: Cache, image: Image, reference: Reference) -> str:
    """Upload the blobs that the repository lacks, and return the image's name by digest."""
    session, manifest, blobs = Session(reference, "push"), image.manifest, image.blobs[1:]
    with session.explained():
        session.has(manifest)  # logs in once, before the threads would each do so
        present = parallel.each(session.has, blobs, CONNECTIONS)
        missing = [blob for blob, there in zip(blobs, present, strict=True) if not there]
        if missing:
            missing.sort(key=lambda blob: -blob.size)
            count = progress.counted(len(missing), "blob")
            with progress.step(f"Pushing {count} to {reference.name}") as meter:
                parallel.each(lambda b: _upload(session, cache, b, meter), missing, CONNECTIONS)
        # Registries clear out untagged images, and a tag made from the digest is never reused.
        url = f"{session.base}/manifests/{reference.tag or image.tag}"
        headers = {"Content-Type": oci.MANIFEST, "Content-Length": str(manifest.size)}
        web.with_retries(lambda: session.send("PUT", url, headers, lambda: cache.read(manifest)))
    return f"{reference.name}@{image.digest}"


def _upload(session: Session, cache: Cache, blob: Blob, meter: progress.Meter) -> None:
    def attempt() -> None:
        opened = session.send("POST", f"{session.base}/blobs/uploads/")
        upload = opened.url.join(opened.headers.get("Location", ""))
        session.send(
            "PUT",
            str(upload.copy_merge_params({"digest": blob.digest})),
            {"Content-Type": "application/octet-stream", "Content-Length": str(blob.size)},
            lambda: meter.watch(blob.sha256[:12], cache.read(blob), blob.size),
        )

    web.with_retries(attempt)
