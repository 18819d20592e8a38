"""Parse an input that names a model or a dataset on the Hugging Face Hub."""

import posixpath
import re
from dataclasses import dataclass
from typing import Self

PREFIX = "hf://"
DEFAULT_REVISION = "main"

_NAME = r"[A-Za-z0-9_][\w.-]*"
_PATH = re.compile(
    rf"{PREFIX}(?:(?P<kind>dataset|model)s/)?(?P<repository>{_NAME}(?:/{_NAME})?+)"
    r"(?:@(?P<revision>refs/(?:pr|convert)/[\w.-]+|\w[\w.-]*))?(?:/(?P<path>[^*?\n]*))?",
    re.ASCII,
)


@dataclass(frozen=True)
class HubPath:
    kind: str  # "model" or "dataset"
    repository: str
    revision: str = DEFAULT_REVISION
    path: str = ""  # a file or a folder; empty for the whole repository

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _PATH.fullmatch(text)
        if not found or ".." in text.split("/") or found["repository"].startswith("spaces/"):
            raise ValueError(
                f'"{text}" names no model or dataset. Write hf://ORG/NAME or '
                "hf://datasets/ORG/NAME. @REVISION and then /PATH may follow, with no wildcard."
            )
        path = posixpath.normpath(f"/{found['path'] or ''}").lstrip("/")
        revision = found["revision"] or DEFAULT_REVISION
        return cls(found["kind"] or "model", found["repository"], revision, path)

    def __str__(self) -> str:
        kind = "datasets/" if self.kind == "dataset" else ""
        revision = "" if self.revision == DEFAULT_REVISION else f"@{self.revision}"
        return f"{PREFIX}{kind}{self.repository}{revision}/{self.path}".rstrip("/")

    @property
    def place(self) -> str:
        """Return its path in the working folder, where the libraries look first for its name."""
        return f"{self.repository}/{self.path}".rstrip("/")

    @property
    def version(self) -> tuple[str, str, str]:
        """Return what the paths within one revision of a repository have in common."""
        return self.kind, self.repository, self.revision


def is_commit(revision: str) -> bool:
    return re.fullmatch(r"[0-9a-f]{40}", revision) is not None


def of(path: str) -> HubPath | None:
    return HubPath.parse(path) if path.startswith(PREFIX) else None
