"""Choose among a site's GPU types, for a scheduler whose request names only one type."""

from packjob.spec.tables.gpus import GpuType
from packjob.spec.units import Unit


def choose(unit: Unit, table: dict[str, GpuType]) -> tuple[str | None, list[str]]:
    """Return either the GPU type to request, or node features of which any one will do."""
    asked, fitting = unit.resources.gpu_type, unit.gpu_types
    if not fitting or (len(fitting) == len(table) and not asked):
        return None if table else asked, []
    features = [table[name].feature or "" for name in fitting]
    return (None, features) if len(fitting) > 1 and all(features) else (fitting[0], [])
