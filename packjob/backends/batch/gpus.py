"""A choice among a site's GPUs, for a scheduler that takes one type in a request."""

from packjob.spec.tables.gpus import GpuType
from packjob.spec.units import Unit


def choice(unit: Unit, table: dict[str, GpuType]) -> tuple[str | None, list[str]]:
    """The type to ask for, or the features of which a node is to have one."""
    asked, fitting = unit.resources.gpu_type, unit.gpu_types
    if not fitting or (len(fitting) == len(table) and not asked):
        return None if table else asked, []
    features = [table[name].feature or "" for name in fitting]
    return (None, features) if len(fitting) > 1 and all(features) else (fitting[0], [])
