"""Find out on the site's host whether the data in a mount has changed since some time.

A program can set a file's date back, but not its change time. A folder's change time moves when an
entry is added, removed or renamed.
"""

import functools
import os
import posixpath
import time
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from packjob.errors import PackjobError
from packjob.transport.base import Transport
from packjob.transport.remote import RemoteTransport

# The file systems that show every machine the same files, with their change times.
SHARED = {"beegfs", "ceph", "fuse.glusterfs", "gpfs", "lustre", "nfs", "nfs4", "panfs", "wekafs"}
_PATHS_AT_ONCE = 500


class MountChecker:
    """Runs `find` on a host. Its methods raise PackjobError if that fails."""

    def __init__(self, host: Transport) -> None:
        self._host = host

    def is_seen_by(self, source: str, nodes: set[str | None]) -> bool:
        """Return whether the host sees the same files there as these nodes. None is unknown."""
        if self._find("-L", source, "-maxdepth", "0", "-printf", r"%F\0")[0] in SHARED:
            return True
        return all(node and node.partition(".")[0] == self._name for node in nodes)

    def first_change(self, source: str, since: float) -> str | None:
        """Return a path that has changed after `since`, which is a time of this machine's clock."""
        since += self._clock_ahead_s
        found = self._find(
            *("-L", source, "-newerct", f"@{since:.6f}", "-printf", r"changed\0%p\0", "-quit"),
            *("-o", "-xtype", "l", "-printf", r"link\0%p\0"),
        )
        if found[-2:-1] == ["changed"]:
            return found[-1]
        return self._first_redirection([source, *found[1::2]], since)

    def _first_redirection(self, paths: list[str], since: float) -> str | None:
        """Return a link or a folder on the way to these paths that now leads to other files."""
        seen: set[PurePosixPath] = set()
        while steps := {s for p in map(PurePosixPath, paths) for s in (p, *p.parents)} - seen:
            seen |= steps
            paths = []
            for path, changed, modified, target in self._stat(sorted(map(str, steps))):
                # A new entry sets both of a folder's times. A rename sets only its change time.
                if float(changed) > since and (target or changed != modified):
                    return path
                if target:
                    paths.append(posixpath.join(posixpath.dirname(path), target))
        return None

    def _stat(self, paths: Sequence[str]) -> Iterator[list[str]]:
        for start in range(0, len(paths), _PATHS_AT_ONCE):
            some = paths[start : start + _PATHS_AT_ONCE]
            fields = self._find(*some, "-maxdepth", "0", "-printf", r"%p\0%C@\0%T@\0%l\0")
            yield from (fields[n : n + 4] for n in range(0, len(fields), 4))

    @functools.cached_property
    def _name(self) -> str:
        return self._ask("uname", "-n").strip().partition(".")[0]

    @functools.cached_property
    def _clock_ahead_s(self) -> float:
        """The host's clock minus ours. The delay makes it too small, which hides no change."""
        if not isinstance(self._host, RemoteTransport):
            return 0
        return float(self._ask("date", "+%s.%N")) - time.time()

    def _find(self, *words: str) -> list[str]:
        return self._ask("find", *words).split("\0")[:-1]

    def _ask(self, *command: str) -> str:
        with self._host.session("/", command) as session:
            answer = session.communicate([])
        if session.code:
            raise PackjobError(session.stderr.strip().partition("\n")[0] or session.cause)
        return os.fsdecode(answer)
