"""An image: a manifest, a config and layers, all of them blobs in the cache."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from packjob.store.cache import Blob, Cache

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"

CREATED = "1980-01-02T00:00:00Z"

ENV = {
    "PATH": "/opt/env/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "LANG": "C.UTF-8",
    "PYTHONNOUSERSITE": "1",
    "PYTHONUNBUFFERED": "1",
    # One bundle for every client, so that a site can put its own in place with one mount.
    "SSL_CERT_FILE": "/etc/ssl/certs/ca-certificates.crt",
    "REQUESTS_CA_BUNDLE": "/etc/ssl/certs/ca-certificates.crt",
}
PYTHON = "/opt/env/bin/python"


@dataclass(frozen=True)
class Layer:
    blob: Blob
    diff_id: str
    title: str


@dataclass(frozen=True)
class Image:
    manifest: Blob
    config: Blob  # its hash covers the uncompressed content, whatever the compressor
    layers: list[Blob]

    @classmethod
    def assemble(cls, cache: Cache, platform: str, layers: Sequence[Layer]) -> Self:
        system, architecture = platform.split("/")
        config = {
            "architecture": architecture,
            "os": system,
            "created": CREATED,
            # No entry point: runtimes differ in what they do with one.
            "config": {"Env": [f"{key}={value}" for key, value in ENV.items()], "Cmd": ["python"]},
            "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
            "history": [{"created": CREATED, "created_by": layer.title} for layer in layers],
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": descriptor(CONFIG, cache.add([encode(config)])),
            "layers": [descriptor(LAYER, layer.blob) for layer in layers],
        }
        return cls.load(cache, cache.add([encode(manifest)]).digest)

    @classmethod
    def load(cls, cache: Cache, digest: str) -> Self:
        sha256 = digest.removeprefix("sha256:")
        source = cache.path(sha256).read_bytes()
        manifest = json.loads(source)
        config, *layers = map(_blob, [manifest["config"], *manifest["layers"]])
        return cls(Blob(sha256, len(source)), config, layers)

    @property
    def digest(self) -> str:
        return self.manifest.digest

    @property
    def size(self) -> int:
        """The bytes that a node with nothing cached has to pull."""
        return sum(blob.size for blob in (self.manifest, self.config, *self.layers))

    @property
    def tag(self) -> str:
        return f"env-{self.manifest.sha256[:12]}"

    def env(self, cache: Cache) -> dict[str, str]:
        config = json.loads(b"".join(cache.read(self.config)))
        return dict(pair.split("=", 1) for pair in config["config"]["Env"])


def descriptor(media_type: str, blob: Blob) -> dict[str, object]:
    return {"mediaType": media_type, "digest": blob.digest, "size": blob.size}


def encode(document: object) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def _blob(described: dict[str, Any]) -> Blob:
    return Blob(described["digest"].removeprefix("sha256:"), described["size"])
