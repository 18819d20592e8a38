"""List a cluster's hosts and their resources, from bhosts, lshosts and bqueues."""

import re
from collections import defaultdict
from contextlib import suppress

from packjob.backends.machines import Gpu, Machine
from packjob.spec.parsing import quantities

SLOTS = ("bhosts", "-X", "-o", "host_name max", "-noheader")
SIZES = ("lshosts", "-w")
GPUS = ("bhosts", "-X", "-gpu", "-w")
LIMITS = ("bqueues", "-l")

_GPU_FIELDS = 9


def machines(slots: str, sizes: str, gpus: str, limits: str) -> list[Machine]:
    """Parse the outputs of the four commands. A host without a slot limit offers all its CPUs."""
    known = {row[0]: row[4:6] for row in _table(sizes) if len(row) > 5}
    models, time_s, found = _models(gpus), _run_limit(limits), []
    for name, most, *_ in (row for row in _table(slots) if len(row) > 1):
        cpus, memory = known.get(name, ("-", "-"))
        if count := next((int(each) for each in (most, cpus) if each.isdecimal()), 0):
            found.append(Machine(name, count, _mebibytes(memory), None, models[name], time_s))
    return found


def _table(output: str) -> list[list[str]]:
    return [line.split() for line in output.splitlines()]


def _models(output: str) -> dict[str, list[Gpu]]:
    """Return the GPUs by host. bhosts names a host only on the row of its first GPU."""
    found, host = defaultdict(list), ""
    for row in _table(output):
        if len(row) == _GPU_FIELDS:
            host = row.pop(0)
        if len(row) == _GPU_FIELDS - 1 and row[0].isdecimal():
            found[host].append(Gpu(row[1]))
    return found


def _run_limit(queue: str) -> int | None:
    """Return a queue's maximum run time, ignoring the default limits, which a job may exceed."""
    maximums = re.sub(r"DEFAULT LIMITS:.*?(MAXIMUM LIMITS:|\Z)", "", queue, flags=re.S)
    found = re.search(r"\bRUNLIMIT\s+([\d.]+) min", maximums)
    return int(float(found[1]) * 60) if found else None


def _mebibytes(size: str) -> int | None:
    with suppress(ValueError):  # a host that is down has none
        return quantities.mebibytes(size)
    return None
