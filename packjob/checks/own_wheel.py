"""Pack the installed packjob as a wheel, for a CI that has no other source of it."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packjob.version import __version__

NAME = f"packjob-{__version__}-py3-none-any.whl"

_INFO = f"packjob-{__version__}.dist-info"


def content() -> bytes:
    installed = metadata.distribution("packjob")
    files = dict(_files(Path(__file__).parents[1], "packjob"))
    for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
        if text := installed.read_text(name):
            files[f"{_INFO}/{name}"] = text.encode()
    rows = [f"{name},sha256={_hash(data)},{len(data)}" for name, data in files.items()]
    files[f"{_INFO}/RECORD"] = "\n".join([*rows, f"{_INFO}/RECORD,,", ""]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _files(folder: Path, prefix: str) -> Iterator[tuple[str, bytes]]:
    for path in sorted(folder.iterdir()):
        if path.is_file():
            yield f"{prefix}/{path.name}", path.read_bytes()
        elif path.name != "__pycache__":
            yield from _files(path, f"{prefix}/{path.name}")


def _hash(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
