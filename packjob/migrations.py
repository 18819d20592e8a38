"""Upgrade a stored file of an earlier format as it is read. The file itself is not changed."""

from collections.abc import Callable
from typing import Any

from packjob.errors import NewerFormatError

Migration = Callable[[dict[str, Any]], dict[str, Any]]

# By the file's name and the version that a step upgrades from.
STEPS: dict[tuple[str, int], Migration] = {
    ("run.json", 1): dict,  # version 2 only adds keys, for steps and for `retry --new-code`
}


def upgrade(kind: str, data: dict[str, Any], current: int, name: str | None = None) -> Any:
    """Return the data in the `current` version of its format. `name` is the file's, for errors."""
    if data["version"] > current:
        raise NewerFormatError(name or kind, data["version"], current)
    for version in range(data["version"], current):
        data = STEPS[kind, version](data) | {"version": version + 1}
    return data
