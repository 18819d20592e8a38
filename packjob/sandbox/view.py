"""What a sandboxed command sees, as bubblewrap's arguments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

_KERNEL = ("dev", "proc", "sys")


@dataclass(frozen=True)
class Bind:
    source: Path
    target: str
    writable: bool = False


@dataclass(frozen=True)
class View:
    root: Path  # shown read-only
    folder: str  # where the command starts
    binds: Sequence[Bind] = ()
    devices: Sequence[Path] = ()

    def arguments(self) -> list[str]:
        binds = [Bind(b.source, self._followed(b.target), b.writable) for b in self.binds]
        words = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"]
        words += self._tree(PurePosixPath("/"), [PurePosixPath(bind.target) for bind in binds])
        words += ["--proc", "/proc", "--ro-bind", "/sys", "/sys"]
        words += ["--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm"]
        for device in self.devices:
            words += ["--dev-bind", str(device), str(device)]
        for bind in sorted(binds, key=lambda bind: bind.target):
            words += ["--bind" if bind.writable else "--ro-bind", str(bind.source), bind.target]
        return [*words, "--remount-ro", "/", "--chdir", self.folder]

    def _tree(self, folder: PurePosixPath, targets: list[PurePosixPath]) -> Iterator[str]:
        """Show a folder entry by entry, which leaves room for mount points that it lacks."""
        for source in sorted(self._on_host(folder).iterdir()):
            path = folder / source.name
            if path in targets or str(path)[1:] in _KERNEL:
                continue
            if source.is_symlink():
                yield from ("--symlink", str(source.readlink()), str(path))
            elif source.is_dir() and any(self._lacks(path, target) for target in targets):
                yield from ("--dir", str(path), *self._tree(path, targets))
            else:
                yield from ("--ro-bind", str(source), str(path))

    def _lacks(self, folder: PurePosixPath, target: PurePosixPath) -> bool:
        return folder in target.parents and not self._on_host(target).exists()

    def _followed(self, target: str) -> str:
        """A target under one of the root's own links, such as /lib, at its real place."""
        path = PurePosixPath("/")
        for part in PurePosixPath(target).parts[1:]:
            link = self._on_host(path / part)
            path = path / (link.readlink() if link.is_symlink() else part)
        return str(path)

    def _on_host(self, path: PurePosixPath) -> Path:
        return self.root / path.relative_to("/")
