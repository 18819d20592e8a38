"""What Debian's install scripts would have done, had they run."""

from collections.abc import Iterable, Iterator

from packjob.image.entries import Entry, File, Folder, Link

CA_BUNDLE = "etc/ssl/certs/ca-certificates.crt"

_PASSWD = b"root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"
_GROUP = b"root:x:0:\nnogroup:x:65534:\n"


def configured(unpacked: Iterable[Entry]) -> Iterator[Entry]:
    # A scheduler runs the job under a uid that no image can know, and the agent must add it.
    # The image has no setuid program, so writing these files gains a job nothing.
    yield File.holding("etc/passwd", _PASSWD, 0o666)
    yield File.holding("etc/group", _GROUP, 0o666)
    yield File.holding("etc/nsswitch.conf", b"passwd: files\ngroup: files\nhosts: files dns\n")
    yield File.holding("etc/hosts", b"127.0.0.1 localhost\n::1 localhost\n")
    yield File.holding("etc/resolv.conf", b"")
    yield Folder("tmp", 0o1777)
    yield Link("usr/bin/awk", "mawk")

    authorities = []
    for entry in unpacked:
        if isinstance(entry, File) and entry.path.startswith("usr/share/ca-certificates/"):
            authorities.append(certificate := b"".join(entry.content))
            yield File.holding(entry.path, certificate)
        else:
            yield entry
    yield File.holding(CA_BUNDLE, b"".join(text.rstrip() + b"\n" for text in authorities))
