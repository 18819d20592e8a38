"""What a partition's nodes offer, as sinfo tells it."""

import re

from packjob.backends.machines import Gpu, Machine
from packjob.backends.slurm import notation

COMMAND = ["sinfo", "--noheader", "--Node", "--format=%N|%P|%c|%m|%d|%l|%G"]


def machines(answer: str, partition: str | None) -> list[Machine]:
    found = []
    for line in filter(lambda line: "|" in line, answer.splitlines()):
        name, own, cpus, memory, disk, limit, gres = line.split("|", 6)
        if own.removesuffix("*") in partition.split(",") if partition else own.endswith("*"):
            counts = re.findall(r"(?:^|,)gpu:(?:([^:(,]+):)?(\d+)", gres)
            gpus = [Gpu(kind or "GPU") for kind, count in counts for _ in range(int(count))]
            sizes = (int(each.rstrip("+")) for each in (cpus, memory, disk))
            cpu_count, memory_mib, disk_mib = sizes
            found.append(
                Machine(name, cpu_count, memory_mib, disk_mib, gpus, notation.seconds(limit))
            )
    return found
