"""Compare tables by their keys."""

from collections.abc import Iterable, Mapping


def differing(tables: Iterable[Mapping[str, object]]) -> list[str]:
    """Return the keys that some tables lack or that have several values, in order of appearance."""
    each = list(tables)
    keys = dict.fromkeys(key for table in each for key in table)
    return [key for key in keys if any(table.get(key) != each[0].get(key) for table in each)]
