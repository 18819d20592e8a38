"""The files that a solved package comes as."""

from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

from packjob.build.lock.pypi.uv import Entry
from packjob.build.lock.target import Target


@dataclass(frozen=True)
class Offer:
    filename: str
    url: str
    sha256: str | None

    @classmethod
    def of(cls, file: Entry) -> Self:
        name = file.get("name") or unquote(urlsplit(file["url"]).path.rpartition("/")[2])
        return cls(name, file["url"], file.get("hashes", {}).get("sha256"))


def every(entry: Entry) -> list[Offer]:
    singles = [entry[key] for key in ("archive", "sdist") if key in entry]
    return [Offer.of(file) for file in entry.get("wheels", []) + singles]


def wheels(entry: Entry, target: Target) -> list[Offer]:
    """Those that fit the target, the best first."""
    ranked = ((target.rank(offer.filename), offer.filename, offer) for offer in every(entry))
    fitting = [(rank, name, offer) for rank, name, offer in ranked if rank is not None]
    return [offer for *_, offer in sorted(fitting, key=lambda row: row[:2])]


def usable(entry: Entry, target: Target) -> list[Offer]:
    """The fitting wheels, and after them the source archive."""
    sources = (offer for offer in every(entry) if not offer.filename.endswith(".whl"))
    return [*wheels(entry, target), *sources]


def with_login(url: str, logins: dict[str, str]) -> str:
    parts = urlsplit(url)
    login = logins.get(f"{parts.scheme}://{parts.netloc}")
    return url.replace("://", f"://{login}@", 1) if login else url
