"""Choose and pin one file for each solved package."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packjob import progress
from packjob.build.lock import local
from packjob.build.lock.pypi import artifacts, git
from packjob.build.lock.pypi.artifacts import Artifact
from packjob.build.lock.pypi.uv import Entry, Uv
from packjob.errors import InputError, redacted
from packjob.pins import Package, Source
from packjob.store import downloads

UNKNOWN = "0"  # uv gives no version for a folder


@dataclass(frozen=True)
class Pinner:
    uv: Uv
    keep: Sequence[Package] = ()

    def pin(self, entry: Entry) -> Package:
        name, version, cache = entry["name"], entry.get("version", UNKNOWN), self.uv.cache
        if vcs := entry.get("vcs"):
            url = vcs["url"].removeprefix("git+")
            file = f"{redacted(url) if url.startswith('http') else url}@{vcs['commit-id']}"
            sha256 = self._kept(name, file) or git.archive(file, self._logins, cache).sha256
            return Package("git", name, version, file, sha256)
        if path := path_of(entry, self.uv):
            blob = cache.add(local.content(self.uv.folder, path))
            return Package("local", name, version, path, blob.sha256)

        artifact = self._choose(entry)
        known = artifact.sha256 if "archive" in entry else self._kept(name, artifact.filename)
        sha256 = known or artifact.sha256 or self._hash_of(artifact)
        if (allowed := self._hashes.get(name)) and sha256 not in allowed:
            raise InputError(
                f"{artifact.filename}: its sha256 is {sha256}, which is not among the hashes for"
                f"{self.uv.requested.mentioned_lines(name)}\n"
                "If you trust the file, add its hash there."
            )
        source: Source = "url" if "archive" in entry else "pypi"
        return Package(source, name, version, artifact.filename, sha256)

    def _choose(self, entry: Entry) -> Artifact:
        target, name = self.uv.target, entry["name"]
        if not (usable := artifacts.usable(entry, target)):
            raise InputError(
                f"{name} {entry.get('version', '')} has no wheel for Python {target.python} on "
                f"{target.platform}, and no source archive. Lock another version of it, "
                "or choose another environment.python or --platform."
            )
        allowed = self._hashes.get(name)
        usable = [artifact for artifact in usable if artifact.sha256 in (allowed or ())] or usable
        return next(
            (artifact for artifact in usable if self._kept(name, artifact.filename)), usable[0]
        )

    def _kept(self, name: str, file: str) -> str | None:
        return next((p.sha256 for p in self.keep if (p.name, p.file) == (name, file)), None)

    def _hash_of(self, artifact: Artifact) -> str:
        url = artifacts.with_login(artifact.url, self._logins)
        return downloads.download(
            self.uv.cache, artifact.filename, [url], None, progress.Meter()
        ).sha256

    @functools.cached_property
    def _logins(self) -> dict[str, str]:
        return self.uv.logins()

    @functools.cached_property
    def _hashes(self) -> dict[str | None, set[str]]:
        """Return the hashes that the dependency files require, by package."""
        found: dict[str | None, set[str]] = {}
        for line in self.uv.requested.pip + self.uv.requested.constraints:
            hashes = re.findall(r"--hash[= ]sha256:(\w+)", line.text)
            found.setdefault(line.name, set()).update(hashes)
        return found


def path_of(entry: Entry, uv: Uv) -> str | None:
    """Return the project-relative path of a package that was requested by path."""
    url = (entry.get("directory") or entry.get("archive") or {}).get("url", "")
    return uv.relative(url2pathname(urlsplit(url).path)) if url.startswith("file:") else None


def subdirectory(entry: Entry) -> str:
    place = entry.get("vcs") or entry.get("archive") or entry.get("directory") or {}
    return str(place.get("subdirectory", ""))
