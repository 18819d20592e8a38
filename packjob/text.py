"""A user's text file, however their editor or shell saved it."""

import json
from pathlib import Path

from packjob.errors import InputError

MAX_BYTES = 8 << 20


def read(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path}: larger than the limit of 8 MiB. Check that it is the right file."
        )
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data), "replace")
