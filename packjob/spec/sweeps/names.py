"""Names for units and environments, which can be read, typed and given to a folder."""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

MOST_LENGTH = 100
MOST_VALUE_LENGTH = 40

Pairs = tuple[tuple[str, str], ...]


def label(pairs: Iterable[tuple[str, str]]) -> str:
    """As in `lr=0.1,seed=1`. It depends on these pairs alone."""
    return _cut(",".join([f"{name}={_plain(value)}" for name, value in pairs]))


def of_units(points: Sequence[tuple[int, Pairs]]) -> list[str]:
    """Takes each one's row and variables. Of two names that are too alike, the first stays."""
    counts, taken, found = Counter(pairs for _, pairs in points), set(), []
    for row, pairs in points:
        name = label(pairs)
        if counts[pairs] > 1 or not pairs:
            name = _cut(f"row-{row + 1},{name}".rstrip(","))
        while name.lower() in taken:  # some file systems ignore case
            name = _marked(name, (name, pairs), MOST_LENGTH)
        taken.add(name.lower())
        found.append(name)
    return found


@functools.lru_cache(maxsize=4096)
def _plain(value: str) -> str:
    kept = re.sub(r"[^A-Za-z0-9._=+-]+", "_", value)
    if kept == value and len(value) <= MOST_VALUE_LENGTH:
        return value
    return _marked(kept.strip("_"), value, MOST_VALUE_LENGTH)


def _cut(name: str) -> str:
    return name if len(name) <= MOST_LENGTH else _marked(name, name, MOST_LENGTH, digits=10)


def _marked(text: str, original: object, length: int, digits: int = 6) -> str:
    mark = hashlib.sha256(ascii(original).encode()).hexdigest()[:digits]
    return f"{text[: length - digits - 1]}-{mark}" if text else mark
