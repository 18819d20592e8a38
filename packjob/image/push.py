"""An image, sent to a registry."""

from dataclasses import replace

from packjob.image import oci
from packjob.image.oci import Image
from packjob.store.cache import Cache
from packjob.store.reference import Reference
from packjob.store.registry import Repository


def push(cache: Cache, image: Image, reference: Reference) -> str:
    """Gives the image's name by digest."""
    # Registries clear out untagged images, and a tag made from the digest is never reused.
    tagged = replace(reference, tag=reference.tag or image.tag)
    Repository(tagged).push(cache, [*image.layers, image.config], image.manifest, oci.MANIFEST)
    return f"{reference.name}@{image.digest}"
