"""Describe an image in the form in which a site's store holds it."""

from dataclasses import dataclass, field

from packjob import records
from packjob.store.cache import Blob


@dataclass(frozen=True)
class NodeImage:
    env: dict[str, str]  # the image's own
    sif: Blob | None = None
    layers: list[Blob] = field(default_factory=list)
    tools: Blob | None = None  # bubblewrap, where packjob has one for the platform
    fast_tools: Blob | None = None  # igzip and OpenSSL, to unpack the layers with
    sizes_mib: dict[Blob, int] = field(default_factory=dict)  # of each archive, unpacked

    @property
    def unpacked_mib(self) -> int:
        return sum(self.sizes_mib.values())

    @property
    def blobs(self) -> list[Blob]:
        """Return the archives that a node unpacks."""
        return list(dict.fromkeys([*self.layers, *filter(None, [self.tools, self.fast_tools])]))

    @property
    def key(self) -> str:
        """Return the name of the unpacked image in a node's cache."""
        return records.fingerprint(self.blobs)[:32]
