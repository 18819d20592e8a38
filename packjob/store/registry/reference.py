"""Parse the name of an image in a registry."""

import re
from dataclasses import dataclass
from typing import Self

from packjob.errors import InputError, redacted

HUB = "docker.io"

_HOST = r"(?:[A-Za-z0-9.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"


@dataclass(frozen=True)
class Reference:
    registry: str
    repository: str
    tag: str | None = None
    digest: str | None = None

    @classmethod
    def parse(cls, text: str, place: str) -> Self:
        """Parse a name as Docker does: the first part is a host only if it has a dot or a port."""
        first, _, rest = text.partition("/")
        has_host = bool(rest) and (first == "localhost" or "." in first or ":" in first)
        registry, name = (first, rest) if has_host else (HUB, text)
        match = re.fullmatch(rf"({_PART}(?:/{_PART})*)(?::(\w[\w.-]{{0,127}}))?", name, re.ASCII)
        # Nobody can push to a lone word on Docker Hub, and it is more often meant as a host.
        if not match or not re.fullmatch(_HOST, registry) or "/" not in text:
            raise InputError(
                f'{place}: "{redacted(text)}" is not an image name. Write HOST/PATH[:TAG] in lower '
                "case and without https://, like registry.example.org/alex/digits."
            )
        return cls(registry, match[1], match[2])

    @classmethod
    def parse_source(cls, text: str, place: str) -> Self:
        """Parse an image to pull, which may be an official Docker Hub image or have a digest."""
        pinned = re.fullmatch(r"(.*)@(sha256:[0-9a-f]{64})", text)
        name, digest = pinned.groups() if pinned else (text, None)
        found = cls.parse(name if "/" in name else f"{HUB}/{name}", place)
        is_official = found.registry == HUB and "/" not in found.repository
        repository = f"library/{found.repository}" if is_official else found.repository
        return cls(found.registry, repository, found.tag, digest)

    @property
    def name(self) -> str:
        return f"{self.registry}/{self.repository}"

    @property
    def is_loopback(self) -> bool:
        return bool(re.fullmatch(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", self.registry))


def component(name: str) -> str:
    """Convert a project's name to a valid component of a repository's path."""
    return "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:64].rstrip("-") or "job"
