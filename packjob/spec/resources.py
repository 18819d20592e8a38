"""The resources that a job requests from a scheduler."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from packjob.spec.parsing import quantities
from packjob.spec.parsing.schema import Line, Section, parsed

Size = Annotated[int, parsed(quantities.mebibytes)]
MAX_REPEATS = 100_000

Count = Annotated[int, parsed(partial(quantities.whole, least=1))]
Repeats = Annotated[int, parsed(partial(quantities.whole, least=1, most=MAX_REPEATS))]


@dataclass(frozen=True)
class Resources:
    nodes: int = 1
    tasks_per_node: int = 1
    cpus: int = 1
    memory_mib: int = 4096
    disk_mib: int | None = None  # None: computed from the image and the inputs
    gpus: int = 0
    gpu_type: str | None = None
    gpu_memory_mib: int | None = None
    gpu_capability: str | None = None
    gpu_fit: bool = True  # whether to add the locked packages' GPU requirements
    time_s: int | None = None  # None: the site's default limit
    queue: str | None = None
    exclusive: bool = False

    @property
    def tasks(self) -> int:
        return self.nodes * self.tasks_per_node


class Request(Section):
    """Describes the `resources` table and the flags of the same names."""

    nodes: Count | None = None
    tasks_per_node: Count | None = None
    cpus: Count | None = None
    memory: Size | None = None
    disk: Size | None = None
    gpus: Annotated[int, parsed(partial(quantities.whole, least=0))] | None = None
    gpu_type: Line | None = None
    gpu_memory: Size | None = None
    gpu_capability: Annotated[str, parsed(quantities.capability)] | None = None
    gpu_fit: bool | None = None
    time: Annotated[int, parsed(quantities.seconds)] | None = None
    queue: Line | None = None
    exclusive: bool | None = None


_WITH_UNIT = {
    "memory": "memory_mib",
    "disk": "disk_mib",
    "gpu_memory": "gpu_memory_mib",
    "time": "time_s",
}


def merge(*requests: Request, base: Resources | None = None) -> Resources:
    """Merge requests key by key. Later ones override earlier ones."""
    values = {
        _WITH_UNIT.get(key, key): value
        for request in requests
        for key, value in request
        if value is not None and key in Request.model_fields
    }
    return replace(base or Resources(), **values)
