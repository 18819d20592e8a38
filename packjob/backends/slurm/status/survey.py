"""List a partition's nodes and their resources, from sinfo."""

import re

from packjob.backends.machines import Gpu, Machine
from packjob.backends.slurm import notation

COMMAND = ["sinfo", "--all", "--noheader", "--Node", "--format=%N|%P|%c|%m|%d|%l|%G"]
# A node has 1 MiB of memory and no disk unless its admin states the sizes.
NO_MEMORY = "Put `slurm: {stages: {sbatch: {options: --mem=0}}}` in packjob.yaml"


def partitions(output: str) -> list[str]:
    return sorted({line.split("|")[1].rstrip("*") for line in output.splitlines() if "|" in line})


def machines(output: str, partition: str | None) -> list[Machine]:
    found = []
    for line in filter(lambda line: "|" in line, output.splitlines()):
        name, listed_in, cpus, memory, disk, limit, gres = line.split("|", 6)
        if (
            listed_in.removesuffix("*") in partition.split(",")
            if partition
            else listed_in.endswith("*")
        ):
            counts = re.findall(r"(?:^|,)gpu:(?:([^:(,]+):)?(\d+)", gres)
            gpus = [Gpu(kind or "GPU") for kind, count in counts for _ in range(int(count))]
            sizes = (int(each.rstrip("+")) for each in (cpus, memory, disk))
            cpu_count, memory_mib, disk_mib = sizes
            found.append(
                Machine(
                    name, cpu_count, memory_mib, disk_mib or None, gpus, notation.seconds(limit)
                )
            )
    return found
