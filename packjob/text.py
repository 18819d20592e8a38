"""Read users' text files, however their editor or shell saved them."""

import hashlib
import json
import re
from pathlib import Path

from packjob.errors import InputError

MAX_BYTES = 8 << 20


def read(path: Path) -> str:
    """Read UTF-8, with or without a byte-order mark, or the UTF-16 that PowerShell writes."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path}: larger than the limit of 8 MiB. Check that it is the right file."
        )
    return decode(path.read_bytes())


def decode(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "replace")


def lines(source: str) -> list[str]:
    """Split at any kind of line end, and strip trailing whitespace."""
    return [line.rstrip() for line in re.split(r"\r\n?|\n", source)]


def digest(*sources: str) -> str:
    """Return a short hash that ignores line ends, blank lines and trailing whitespace."""
    kept = [line for source in sources for line in lines(source) if line]
    return hashlib.sha256("\n".join(kept).encode()).hexdigest()[:16]


def without_controls(source: str) -> str:
    """Replace each line end, and each character that a terminal would act on, by a space."""
    return "".join(each if each.isprintable() else " " for each in source)
