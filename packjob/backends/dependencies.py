"""Describe the jobs of earlier steps that a batch waits for."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources

from packjob.agent.protocol import RECEIVE_SCRIPT

# Python and `find -regextype posix-extended` read it alike.
STEP_BATCH_PATTERN = "batch-([0-9]+)-[^/]+"


@dataclass(frozen=True)
class Dependency:
    """Units of an earlier batch that have to be done before those of this batch start."""

    batch: str  # its folder within the run's
    units: dict[int, str]  # their names, by their positions in that batch
    # Maps a position in this batch to the one that it waits for. None: each waits for them all.
    pairs: dict[int, int] | None = None
    is_submitted: bool = False  # whether an earlier command has submitted that batch

    def folder(self, beside: str) -> str:
        """Return that batch's folder on the site, from this batch's."""
        return posixpath.join(posixpath.dirname(beside), self.batch)


# An earlier batch, and the position of a unit in it.
Awaited = tuple[Dependency, int]


def of_all(after: Sequence[Dependency]) -> list[Awaited]:
    """Return what every unit of a batch waits for."""
    return [(each, position) for each in after if each.pairs is None for position in each.units]


def of_one(after: Sequence[Dependency], position: int) -> list[Awaited]:
    """Return what one unit waits for besides."""
    return [(it, it.pairs[position]) for it in after if it.pairs and position in it.pairs]


def step_batch(index: int, step: str) -> str:
    """Return the folder of a step's batch. `index` counts the run's batches."""
    return f"batch-{index}-{step}"


def index_of(batch: str) -> int | None:
    """Return the index of a step's batch from its folder, or None for any other batch."""
    found = re.fullmatch(STEP_BATCH_PATTERN, posixpath.basename(batch))
    return int(found[1]) if found else None


def receive_script() -> str:
    return (resources.files(__package__) / RECEIVE_SCRIPT).read_text()
