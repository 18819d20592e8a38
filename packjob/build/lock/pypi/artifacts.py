"""List the wheels and source archives of a solved package."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

from packjob.build.lock.pypi.uv import Entry
from packjob.build.lock.target import Target


@dataclass(frozen=True)
class Artifact:
    filename: str
    url: str
    sha256: str | None

    @classmethod
    def of(cls, file: Entry) -> Self:
        name = file.get("name") or unquote(urlsplit(file["url"]).path.rpartition("/")[2])
        return cls(name, file["url"], file.get("hashes", {}).get("sha256"))


def every(entry: Entry) -> list[Artifact]:
    singles = [entry[key] for key in ("archive", "sdist") if key in entry]
    return [Artifact.of(file) for file in entry.get("wheels", []) + singles]


def wheels(entry: Entry, target: Target) -> list[Artifact]:
    """Return the wheels that are compatible with the target, best first."""
    ranked = (
        (target.rank(artifact.filename), artifact.filename, artifact) for artifact in every(entry)
    )
    fitting = [(rank, name, artifact) for rank, name, artifact in ranked if rank is not None]
    return [artifact for *_, artifact in sorted(fitting, key=lambda row: row[:2])]


def usable(entry: Entry, target: Target) -> list[Artifact]:
    """Return the compatible wheels, followed by the source archive."""
    sources = (artifact for artifact in every(entry) if not artifact.filename.endswith(".whl"))
    return [*wheels(entry, target), *sources]


def with_login(url: str, logins: dict[str, str]) -> str:
    parts = urlsplit(url)
    login = logins.get(f"{parts.scheme}://{parts.netloc}")
    return url.replace("://", f"://{login}@", 1) if login else url
