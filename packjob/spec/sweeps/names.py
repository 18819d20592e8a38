"""Name units and environments. The names are readable, easy to type and valid as folder names."""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

MAX_LENGTH = 100
MAX_VALUE_LENGTH = 40

Pairs = tuple[tuple[str, str], ...]


def label(pairs: Iterable[tuple[str, str]]) -> str:
    """Return a name such as `lr=0.1,seed=1`, which depends only on the pairs."""
    return _shortened(",".join([f"{name}={_sanitized(value)}" for name, value in pairs]))


def of_units(points: Sequence[tuple[int, Pairs]]) -> list[str]:
    """Name each (row, variables) point.

    When two names collide, the later one gets a hash suffix.
    """
    counts, taken, found = Counter(pairs for _, pairs in points), set(), []
    for row, pairs in points:
        name = label(pairs)
        if counts[pairs] > 1 or not pairs:
            name = _shortened(f"row-{row + 1},{name}".rstrip(","))
        while name.lower() in taken:  # some file systems ignore case
            name = _with_hash(name, (name, pairs), MAX_LENGTH)
        taken.add(name.lower())
        found.append(name)
    return found


@functools.lru_cache(maxsize=4096)
def _sanitized(value: str) -> str:
    kept = re.sub(r"[^A-Za-z0-9._=+-]+", "_", value)
    if kept == value and len(value) <= MAX_VALUE_LENGTH:
        return value
    return _with_hash(kept.strip("_"), value, MAX_VALUE_LENGTH)


def _shortened(name: str) -> str:
    return name if len(name) <= MAX_LENGTH else _with_hash(name, name, MAX_LENGTH, digits=10)


def _with_hash(text: str, original: object, length: int, digits: int = 6) -> str:
    suffix = hashlib.sha256(ascii(original).encode()).hexdigest()[:digits]
    return f"{text[: length - digits - 1]}-{suffix}" if text else suffix
