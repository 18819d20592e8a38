"""What is known of a root folder that exists only as a row of entries."""

import posixpath
from dataclasses import dataclass, field, replace

from packjob.build.archives.entries import Entry, File, Link

MOST_LINKS = 40  # as the kernel


@dataclass
class Tree:
    """Paths have no slash in front."""

    sizes: dict[str, int] = field(default_factory=dict)  # of files
    links: dict[str, str] = field(default_factory=dict)
    texts: dict[str, bytes] = field(default_factory=dict)  # of the files that were kept

    def add(self, entry: Entry, keep: bool = False) -> Entry:
        """Gives the entry back, still fit to be read."""
        if isinstance(entry, Link):
            self.links.setdefault(entry.path, entry.target)
        elif isinstance(entry, File):
            self.sizes[entry.path] = entry.size
            if keep:
                self.texts[entry.path] = b"".join(entry.content)
                return replace(entry, content=[self.texts[entry.path]])
        return entry

    def real(self, path: str) -> str:
        """The path with its links followed."""
        done, waiting, followed = "", path.split("/")[::-1], 0
        while waiting:
            step = posixpath.normpath(f"/{done}/{waiting.pop()}").lstrip("/")
            if step in self.links and followed < MOST_LINKS:
                followed += 1
                waiting += self.links[step].split("/")[::-1]
                done = "" if self.links[step].startswith("/") else done
            else:
                done = step
        return done

    def exists(self, path: str) -> bool:
        """Whether it leads to a file."""
        return self.real(path) in self.sizes
