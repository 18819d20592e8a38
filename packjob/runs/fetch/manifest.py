"""Record each fetched file, so that a later fetch can tell it from the user's own."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Container, Mapping
from contextlib import suppress
from pathlib import Path

from packjob.agent.protocol import attempt_folder
from packjob.runs.layout import RunLayout


class FetchManifest:
    """A line is added before its file is put in place, so a crash leaves nothing unaccounted."""

    def __init__(self, run: Path) -> None:
        self._path = run / RunLayout.FETCH_MANIFEST
        self._known: dict[str, dict[str, str]] = defaultdict(dict)
        for line in self._path.read_text().splitlines() if self._path.exists() else ():
            with suppress(ValueError):  # it is blank, or was cut short
                name, here, there = json.loads(line)
                self._known[name][here] = there

    def current(self, prefixes: Container[str]) -> set[str]:
        """Return the names of some units' files, except those of earlier attempts."""
        return {
            name
            for name in self._known
            if (prefix := RunLayout.prefix_of(name)) in prefixes
            and not name.startswith(prefix + attempt_folder(""))
        }

    def origin(self, name: str, path: Path) -> str | None:
        """Return the stamp that a file had on the site, or None if the user has changed it."""
        known = self._known[name]
        if (stamp := _stamp(path)) not in known and known and path.is_file():
            # In a copy of the project, each file has a new time.
            is_likely = any(here.split()[0] == stamp.split()[0] for here in known)
            if is_likely and (there := known.get(_content(path))):
                self._add(name, stamp, there)
        return known.get(stamp)

    def is_edited(self, name: str, path: Path) -> bool:
        """Return whether a file was fetched, and has changed since."""
        return bool(self._known[name]) and self.origin(name, path) is None

    def has_seen(self, name: str, stamp: str) -> bool:
        return stamp in self._known[name].values()

    def note(self, name: str, path: Path, stamp: str) -> None:
        self._add(name, _content(path), stamp)
        self._add(name, _stamp(path), stamp)

    def note_moved(self, folders: Mapping[str, str]) -> None:
        """Record that `JobFiles.set_aside` moves the files of these units."""
        for name in self.current(folders):
            prefix = RunLayout.prefix_of(name)
            for here, there in self._known[name].items():
                self._add(f"{prefix}{folders[prefix]}/{name.removeprefix(prefix)}", here, there)

    def _add(self, name: str, here: str, there: str) -> None:
        self._known[name][here] = there
        with self._path.open("a") as file:
            file.write("\n" + json.dumps([name, here, there]))


def _content(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stamp(path: Path) -> str:
    stat = path.lstat()
    return f"{stat.st_size} {stat.st_mtime_ns}"
