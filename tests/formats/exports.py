"""Keep an export without its layers and tools, which are large and can be built again."""

import hashlib
import io
import json
import tarfile

SMALL = 32 << 10


def keep(kept, user, run):
    user("export", run, "-o", path := user.folder.with_name("export.tar"))
    whole, rest, gaps = io.BytesIO(path.read_bytes()), b"", {}
    with tarfile.open(path) as tar:
        for member in (each for each in tar if each.size > SMALL):
            rest += whole.read(member.offset_data - whole.tell())
            gaps[member.name] = len(rest)
            whole.seek(member.size, io.SEEK_CUR)
    (kept / "export.part").write_bytes(rest + whole.read())
    listing = {"sha256": hashlib.sha256(whole.getvalue()).hexdigest(), "gaps": gaps}
    (kept / "export.json").write_text(json.dumps(listing, indent=2) + "\n")


def restore(kept, donor):
    """Return the kept export, byte for byte, with its gaps filled from the export `donor`."""
    listing = json.loads((kept / "export.json").read_text())
    rest, pieces = io.BytesIO((kept / "export.part").read_bytes()), []
    with tarfile.open(donor) as tar:
        for name, offset in listing["gaps"].items():
            pieces += [rest.read(offset - rest.tell()), tar.extractfile(name).read()]
    whole = b"".join([*pieces, rest.read()])
    assert hashlib.sha256(whole).hexdigest() == listing["sha256"]
    return whole
