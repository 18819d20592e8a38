"""Describe a sandboxed build's file system as bubblewrap arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_KERNEL = ("/dev", "/proc", "/sys")


@dataclass(frozen=True)
class Bind:
    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class View:
    root: Path  # shown read-only
    folder: str  # where the command starts
    binds: Sequence[Bind] = ()  # each onto a name at the top of the root

    def arguments(self) -> list[str]:
        words = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        # Entry by entry, which leaves room for mount points that the root lacks.
        for source in sorted(self.root.iterdir()):
            if (path := f"/{source.name}") in (*_KERNEL, *(bind.target for bind in self.binds)):
                continue
            if source.is_symlink():
                words += ["--symlink", str(source.readlink()), path]
            else:
                words += ["--ro-bind", str(source), path]
        words += ["--proc", "/proc", "--ro-bind", "/sys", "/sys"]
        words += ["--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm"]
        for bind in self.binds:
            words += ["--bind" if bind.writable else "--ro-bind", str(bind.source), bind.target]
        return [*words, "--remount-ro", "/", "--chdir", self.folder]
