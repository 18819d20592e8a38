"""Create the files that Debian's install scripts would have created."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace

from packjob.build.archives.debian import alternatives, file_types, graphviz, linker
from packjob.build.archives.entries import CA_BUNDLE, Entry, File, Folder, Link
from packjob.build.archives.tree import Tree

PASSWD = b"root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"
GROUP = b"root:x:0:\nnogroup:x:65534:\n"
# A scheduler runs the job under a uid that no image can know, and the agent must add it.
USER_FILE_MODE = 0o666

# Scripts copy these defaults into /etc, or link to them.
_DEFAULTS = {
    "etc/profile": "usr/share/base-files/profile",
    "etc/fonts/conf.d/10-hinting-slight.conf": "usr/share/fontconfig/conf.avail/"
    "10-hinting-slight.conf",
}


class Setup:
    """Records the packages' entries as they are read, and then adds the files derived from them."""

    def __init__(self, platform: str, layer_format: int) -> None:
        self._platform = platform
        self._format = layer_format
        self._tree = Tree()

    def initial_entries(self) -> Iterator[Entry]:
        yield File.from_bytes("etc/passwd", PASSWD, USER_FILE_MODE)
        yield File.from_bytes("etc/group", GROUP, USER_FILE_MODE)
        yield File.from_bytes(
            "etc/nsswitch.conf", b"passwd: files\ngroup: files\nhosts: files dns\n"
        )
        yield File.from_bytes("etc/hosts", b"127.0.0.1 localhost\n::1 localhost\n")
        yield File.from_bytes("etc/resolv.conf", b"")
        yield Folder("tmp", 0o1777)

    def record(self, entry: Entry) -> Entry:
        is_read = entry.path.startswith(("usr/share/ca-certificates/", linker.SETTINGS))
        if self._format >= 2:
            is_read |= entry.path == file_types.DEFINITIONS or bool(
                graphviz.PLUGIN.fullmatch(entry.path)
            )
        return self._tree.add(entry, keep=is_read)

    def added(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Record and yield the entries of a higher layer.

        They replace nothing that is recorded. A folder such as /lib would replace the link to it.
        """
        tree = self._tree
        for entry in entries:
            folder, name = posixpath.split(entry.path)
            path = posixpath.join(tree.real(folder), name)
            if path not in tree.links and path not in tree.sizes:
                yield self.record(replace(entry, path=path))

    def final_entries(self, scripts: Iterable[str]) -> Iterator[Entry]:
        tree = self._tree
        certificates = (text for path, text in tree.texts.items() if "ca-certificates" in path)
        yield File.from_bytes(CA_BUNDLE, b"".join(text.rstrip() + b"\n" for text in certificates))
        # Where Debian's OpenSSL looks when no variable tells it.
        yield Link("usr/lib/ssl/cert.pem", f"/{CA_BUNDLE}")

        if self._format >= 2:
            yield from graphviz.configs(tree.texts)
            yield from file_types.entries(tree)
            scripts = map(alternatives.with_lists, scripts)
        wanted = alternatives.links(scripts) | {f"/{k}": f"/{v}" for k, v in _DEFAULTS.items()}
        for link, target in wanted.items():
            if tree.exists(target):
                folder, name = posixpath.split(link)
                yield tree.add(Link(posixpath.join(tree.real(folder), name), target))
        yield File.from_bytes("etc/ld.so.cache", linker.cache(tree, self._platform))
