"""Look up paths in a root file system that exists only as a sequence of entries."""

import posixpath
from dataclasses import dataclass, field, replace

from packjob.build.archives.entries import Entry, File, Link

MAX_LINKS = 40  # the kernel's limit


@dataclass
class Tree:
    """Indexes files and links by path, without a leading slash."""

    sizes: dict[str, int] = field(default_factory=dict)  # of files
    links: dict[str, str] = field(default_factory=dict)
    texts: dict[str, bytes] = field(default_factory=dict)  # of the files that were kept

    def add(self, entry: Entry, keep: bool = False) -> Entry:
        """Record the entry, and return one whose content can still be read."""
        if isinstance(entry, Link):
            self.links.setdefault(entry.path, entry.target)
        elif isinstance(entry, File):
            self.sizes[entry.path] = entry.size
            if keep:
                self.texts[entry.path] = b"".join(entry.content)
                return replace(entry, content=[self.texts[entry.path]])
        return entry

    def real(self, path: str) -> str:
        """Return the path with its links resolved."""
        done, waiting, followed = "", path.split("/")[::-1], 0
        while waiting:
            step = posixpath.normpath(f"/{done}/{waiting.pop()}").lstrip("/")
            if step in self.links and followed < MAX_LINKS:
                followed += 1
                waiting += self.links[step].split("/")[::-1]
                done = "" if self.links[step].startswith("/") else done
            else:
                done = step
        return done

    def exists(self, path: str) -> bool:
        """Return whether the path resolves to a file."""
        return self.real(path) in self.sizes
