"""OCI images: a manifest, a config and layers, all stored as blobs in the cache."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from packjob.store.cache import Blob, Cache

INDEX = "application/vnd.oci.image.index.v1+json"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"

KEYS = "org.opencontainers.image."
CREATED = "1980-01-02T00:00:00Z"


@dataclass(frozen=True)
class Layer:
    blob: Blob
    diff_id: str
    title: str
    media_type: str = LAYER


def tag_of(digest: str) -> str:
    """Return the tag under which an image is pushed. No other image has it."""
    return f"env-{digest.removeprefix('sha256:')[:12]}"


@dataclass(frozen=True)
class Image:
    manifest: Blob
    config: Blob  # its hash covers the uncompressed content, whatever the compressor
    layers: list[Blob]

    @classmethod
    def assemble(
        cls, cache: Cache, platform: str, layers: Sequence[Layer], container_config: dict[str, Any]
    ) -> Self:
        """Create an image. The standard labels in `container_config` also annotate the manifest."""
        system, architecture = platform.split("/")
        config = {
            "architecture": architecture,
            "os": system,
            "created": CREATED,
            "config": container_config,
            "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
            "history": [{"created": CREATED, "created_by": layer.title} for layer in layers],
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": descriptor(CONFIG, cache.add([encode(config)])),
            "layers": [descriptor(layer.media_type, layer.blob) for layer in layers],
            "annotations": {
                k: v for k, v in container_config.get("Labels", {}).items() if k.startswith(KEYS)
            },
        }
        return cls.load(cache, cache.add([encode(manifest)]).digest)

    @classmethod
    def load(cls, cache: Cache, digest: str) -> Self:
        sha256 = digest.removeprefix("sha256:")
        source = cache.path(sha256).read_bytes()
        manifest = json.loads(source)
        config, *layers = map(_blob, [manifest["config"], *manifest["layers"]])
        return cls(Blob(sha256, len(source)), config, layers)

    @classmethod
    def cached(cls, cache: Cache, digest: str | None) -> Self | None:
        """Return the image if all its blobs are in the cache, else None."""
        if digest is None or not cache.is_intact(digest.removeprefix("sha256:")):
            return None
        image = cls.load(cache, digest)
        return image if all(map(cache.has, image.blobs)) else None

    @property
    def digest(self) -> str:
        return self.manifest.digest

    @property
    def blobs(self) -> list[Blob]:
        return list(dict.fromkeys([self.manifest, self.config, *self.layers]))

    @property
    def size(self) -> int:
        """Return the bytes that a node with an empty cache has to pull."""
        return sum(blob.size for blob in self.blobs)

    @property
    def tag(self) -> str:
        return tag_of(self.digest)

    def configuration(self, cache: Cache) -> dict[str, Any]:
        return dict(json.loads(b"".join(cache.read(self.config))))

    def platform(self, cache: Cache) -> str:
        return "{os}/{architecture}".format(**self.configuration(cache))

    def label(self, cache: Cache, name: str) -> str | None:
        return ((self.configuration(cache).get("config") or {}).get("Labels") or {}).get(name)

    def env(self, cache: Cache) -> dict[str, str]:
        pairs = (self.configuration(cache).get("config") or {}).get("Env") or []
        return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}

    def as_layers(self, cache: Cache, title: str | None = None) -> list[Layer]:
        """Return the layers. Without `title`, each one's title comes from the image's history."""
        config = self.configuration(cache)
        steps = [step for step in config.get("history") or [] if not step.get("empty_layer")]
        titles = {number: step.get("created_by", "") for number, step in enumerate(steps)}
        described = json.loads(b"".join(cache.read(self.manifest)))["layers"]
        return [
            Layer(
                self.layers[number],
                diff_id,
                title or titles.get(number, ""),
                # Docker's name for a gzipped layer differs from OCI's, but the bytes are equal.
                LAYER if (kind := described[number]["mediaType"]).endswith("gzip") else kind,
            )
            for number, diff_id in enumerate(config["rootfs"]["diff_ids"])
        ]


def descriptor(media_type: str, blob: Blob) -> dict[str, object]:
    return {"mediaType": media_type, "digest": blob.digest, "size": blob.size}


def encode(document: object) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def _blob(described: dict[str, Any]) -> Blob:
    sha256 = bytes.fromhex(described["digest"].removeprefix("sha256:")).hex()  # it names a file
    return Blob(sha256, described["size"])
