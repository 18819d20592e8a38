"""What a unit asks LSF for, as bsub's options."""

import math
from collections.abc import Mapping
from dataclasses import replace

from packjob.backends.batch import gpus
from packjob.backends.batch.scripts import Line
from packjob.backends.lsf.config import Options
from packjob.spec.resources import Resources
from packjob.spec.tables.gpus import GpuType
from packjob.spec.units import Role, Unit


def of_host(unit: Unit) -> Resources:
    """A job has one request for all its hosts, so a group asks one host for its replicas' sum."""
    if not unit.roles:
        return unit.resources
    each = [role.resources for role in unit.roles for _ in range(role.replicas)]
    return replace(
        unit.resources,
        cpus=sum(own.cpus for own in each),
        memory_mib=sum(own.memory_mib for own in each),
        gpus=sum(own.gpus for own in each),
        gpu_memory_mib=max(own.gpu_memory_mib or 0 for own in each) or None,
        disk_mib=sum(own.disk_mib or 0 for own in each) or None,
    )


def minutes(time_s: int) -> int:
    return math.ceil(time_s / 60)


def lines(unit: Unit, table: dict[str, GpuType]) -> list[Line]:
    """Each amount names its unit and what it is counted by, since a site may set either."""
    asked = of_host(unit)
    slots = asked.tasks_per_node * asked.cpus
    model, features = gpus.choice(_keenest(unit), table)
    selections = [*unit.options_of(Options).select, *filter(None, [" || ".join(features)])]
    usage = {"mem": f"{asked.memory_mib}MB/host", "tmp": asked.disk_mib and f"{asked.disk_mib}MB"}
    gpu = {
        "num": f"{asked.gpus}/host",
        "j_exclusive": "yes",
        "gmodel": model,
        "gmem": asked.gpu_memory_mib and f"{asked.gpu_memory_mib}M",
    }
    return given(
        ("-n", asked.nodes * slots),
        ("-R", f"span[ptile={slots}]" if asked.nodes > 1 else "span[hosts=1]"),
        ("-R", f"rusage[{joined(usage)}]"),
        ("-R", selections and f"select[{_all_of(selections)}]"),
        ("-M", f"{asked.nodes * asked.memory_mib}MB"),  # which a site may hold the whole job to
        ("-W", asked.time_s and "{}:{:02}".format(*divmod(minutes(asked.time_s), 60))),
        ("-gpu", asked.gpus and joined(gpu)),
        ("-x", asked.exclusive),
        ("-q", asked.queue),
        ("-m", unit.options_of(Options).host_group),
    )


def given(*options: tuple[str, object]) -> list[Line]:
    """Those that have a value."""
    return [[flag] if value is True else [flag, str(value)] for flag, value in options if value]


def joined(settings: Mapping[str, object]) -> str:
    return ":".join(f"{key}={value}" for key, value in settings.items() if value)


def _keenest(unit: Unit) -> Unit:
    return unit.for_role(role) if isinstance(role := unit.max_gpu_role, Role) else unit


def _all_of(selections: list[str]) -> str:
    return " && ".join(f"({each})" for each in selections) if selections[1:] else selections[0]
