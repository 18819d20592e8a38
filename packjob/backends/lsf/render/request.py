"""Turn a unit's resources into bsub options."""

import math
from collections.abc import Mapping
from dataclasses import replace

from packjob.backends.batch import gpus
from packjob.backends.batch.scripts import Line
from packjob.backends.lsf.config import Options
from packjob.spec.resources import Resources
from packjob.spec.tables.gpus import GpuType
from packjob.spec.templating import templates
from packjob.spec.units import Role, Unit


def host_resources(unit: Unit) -> Resources:
    """Return the request for each host. A group runs on one host, so its replicas are summed."""
    if not unit.roles:
        return unit.resources
    replicas = [role.resources for role in unit.roles for _ in range(role.replicas)]
    return replace(
        unit.resources,
        cpus=sum(replica.cpus for replica in replicas),
        memory_mib=sum(replica.memory_mib for replica in replicas),
        gpus=sum(replica.gpus for replica in replicas),
        gpu_memory_mib=max(replica.gpu_memory_mib or 0 for replica in replicas) or None,
        disk_mib=sum(replica.disk_mib or 0 for replica in replicas) or None,
    )


def minutes(time_s: int) -> int:
    return math.ceil(time_s / 60)


def lines(unit: Unit, table: dict[str, GpuType]) -> list[Line]:
    """Return the options. Each amount names its unit and scope, since sites set the defaults."""
    asked = host_resources(unit)
    slots = asked.tasks_per_node * asked.cpus
    model, features = gpus.choose(_max_gpu_unit(unit), table)
    own = (
        templates.from_request(it, asked, "lsf.select") for it in unit.options_of(Options).select
    )
    selections = list(filter(None, [*own, " || ".join(features)]))
    usage = {"mem": f"{asked.memory_mib}MB/host", "tmp": asked.disk_mib and f"{asked.disk_mib}MB"}
    gpu = {
        "num": f"{asked.gpus}/host",
        "j_exclusive": "yes",
        "gmodel": model,
        "gmem": asked.gpu_memory_mib and f"{asked.gpu_memory_mib}M",
    }
    return with_values(
        ("-n", asked.nodes * slots),
        ("-R", f"span[ptile={slots}]" if asked.nodes > 1 else "span[hosts=1]"),
        ("-R", f"rusage[{colon_list(usage)}]"),
        ("-R", selections and f"select[{_all_of(selections)}]"),
        ("-M", f"{asked.nodes * asked.memory_mib}MB"),  # a site may apply it to the whole job
        ("-W", asked.time_s and "{}:{:02}".format(*divmod(minutes(asked.time_s), 60))),
        ("-gpu", asked.gpus and colon_list(gpu)),
        ("-x", asked.exclusive),
        ("-q", asked.queue),
        ("-m", unit.options_of(Options).host_group),
    )


def with_values(*options: tuple[str, object]) -> list[Line]:
    """Return a line for each option that has a value."""
    return [[flag] if value is True else [flag, str(value)] for flag, value in options if value]


def colon_list(settings: Mapping[str, object]) -> str:
    return ":".join(f"{key}={value}" for key, value in settings.items() if value)


def _max_gpu_unit(unit: Unit) -> Unit:
    return unit.for_role(role) if isinstance(role := unit.max_gpu_role, Role) else unit


def _all_of(selections: list[str]) -> str:
    return " && ".join(f"({each})" for each in selections) if selections[1:] else selections[0]
