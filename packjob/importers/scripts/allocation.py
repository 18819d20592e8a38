"""Convert #SBATCH resource options to packjob's counts per node and per task."""

import math
import re
from dataclasses import dataclass
from functools import partial

from packjob.importers.job import Keys, resources
from packjob.importers.scripts.directives import Directives
from packjob.spec.parsing import quantities

OPTIONS = (
    *("--nodes", "--ntasks", "--ntasks-per-node", "--ntasks-per-gpu", "--cpus-per-task"),
    *("--cpus-per-gpu", "--mem", "--mem-per-cpu", "--mem-per-gpu", "--tmp", "--time"),
    *("--gres", "--gpus", "--gpus-per-node", "--gpus-per-task", "--exclusive", "--export"),
)

_count = partial(quantities.whole, least=1)


@dataclass(frozen=True)
class Allocation:
    keys: Keys
    options: list[str]  # raw options for what `resources` cannot express
    variables: dict[str, str]  # as Slurm would set them


def read(given: Directives, is_parallel: bool) -> Allocation:
    """Read the options. `is_parallel` is whether the script launches the tasks that it requests."""
    nodes, tasks = _shape(given)
    gpus, model, other_gres = _gpus(given, nodes, tasks)
    tasks = (given.parsed("--ntasks-per-gpu", _count) or 0) * gpus or tasks
    for_gpus = (given.parsed("--cpus-per-gpu", _count) or 0) * gpus
    cpus = given.parsed("--cpus-per-task", _count) or math.ceil(for_gpus / tasks) or 1
    memory, seconds = _memory(given, cpus * tasks, gpus), given.parsed("--time", _seconds)
    disk = given.parsed("--tmp", _mebibytes)
    variables = {"NNODES": nodes, "JOB_NUM_NODES": nodes, "NTASKS": nodes * tasks}
    variables |= {"NTASKS_PER_NODE": tasks, "CPUS_PER_TASK": cpus, "CPUS_ON_NODE": cpus * tasks}
    variables |= {"GPUS_ON_NODE": gpus} if gpus else {}
    if tasks > 1 and not is_parallel:
        message = "Its tasks' CPUs go to one task on each node, as no srun or mpirun starts others."
        given.note("--ntasks-per-node" if "--ntasks-per-node" in given else "--ntasks", message)
        cpus, tasks = cpus * tasks, 1
    if nodes > 1 and not is_parallel:
        given.note("--nodes", "The command runs on every node, and not only on the first.")
    if memory == 0:
        given.note("--mem", "Kept under `slurm`. Set `memory` too: /dev/shm is sized by it.")
    keys = resources(
        nodes=nodes > 1 and nodes,
        tasks_per_node=tasks > 1 and tasks,
        cpus=cpus,
        memory=memory and quantities.size_text(memory),
        disk=disk and quantities.size_text(disk),
        gpus=gpus,
        gpu_type=model,
        time=seconds and quantities.time_text(seconds),
        exclusive="--exclusive" in given and "true",
    )
    options = [f"{name}=0" for name, n in (("--mem", memory), ("--time", seconds)) if n == 0]
    options += [f"--exclusive={o.value}" for o in given.every("--exclusive") if o.value]
    options += [f"--gres={other_gres}"] if other_gres else []
    return Allocation(keys, options, {f"SLURM_{name}": str(n) for name, n in variables.items()})


def _shape(given: Directives) -> tuple[int, int]:
    """Return the number of nodes and of tasks per node."""
    nodes = given.parsed("--nodes", lambda text: _count(re.split("[-,]", text)[0]))
    total, each = given.parsed("--ntasks", _count), given.parsed("--ntasks-per-node", _count)
    if re.search("[-,]", given.take("--nodes")):
        given.note("--nodes", "The smallest of its counts is used.")
    if not total:
        return nodes or 1, each or 1
    if total > 1 and not nodes and not each:
        given.note("--ntasks", "Its tasks are put on one node. To spread them, set `nodes`.")
    nodes = min(nodes or math.ceil(total / (each or total)), total)
    if total % nodes:
        given.note("--ntasks", "Rounded up, as all nodes have the same number of tasks.")
    return nodes, math.ceil(total / nodes)


def _gpus(given: Directives, nodes: int, tasks: int) -> tuple[int, str, str]:
    """Return the GPUs per node, their type, and all of --gres if it requests more than GPUs."""
    gres = given.take("--gres")
    entries = [each.removeprefix("gres/") for each in gres.split(",") if each not in ("", "none")]
    gpu_entry = next((each for each in entries if re.fullmatch(r"(?i)gpu(:.*)?", each)), None)
    count, model = _typed(gpu_entry[4:]) if gpu_entry else (0, "")
    for name, share in (("--gpus", 1 / nodes), ("--gpus-per-node", 1), ("--gpus-per-task", tasks)):
        if requested := given.parsed(name, _typed):
            if name == "--gpus" and requested[0] % nodes:
                given.note(name, "Rounded up, as all nodes have the same number of GPUs.")
            count, model = math.ceil(round(requested[0] * share, 6)), requested[1] or model
    return count, model, gres if any(each != gpu_entry for each in entries) else ""


def _typed(text: str) -> tuple[int, str]:
    """Parse [TYPE][:COUNT]."""
    model, _, count = text.rpartition(":")
    return (int(count), model) if re.fullmatch(r"\d{1,9}", count) else (1, text)


def _memory(given: Directives, cpus: int, gpus: int) -> int | None:
    sizes = [
        size * times
        for name, times in (("--mem", 1), ("--mem-per-cpu", cpus), ("--mem-per-gpu", gpus))
        if (size := given.parsed(name, _mebibytes)) is not None and times
    ]
    return sizes[0] if sizes else None


def _mebibytes(text: str) -> int:
    if re.fullmatch(r"(?i)0+([kmgt]b?)?", text):
        return 0
    return quantities.mebibytes(f"{text}M" if text.isdecimal() else text)


def _seconds(text: str) -> int:
    """Parse a Slurm time, rounded up to a minute. 0 means no limit."""
    if text.lower() in ("infinite", "unlimited", "-1"):
        return 0
    if not re.fullmatch(r"(\d{1,4}-)?\d{1,7}(:\d{1,7}){0,2}", text):
        raise ValueError(f'"{text}" is not a time. Write one like 90, 12:00:00 or 2-00:00:00.')
    days, _, clock = text.rpartition("-")
    fields = list(map(int, clock.split(":")))
    units = (3600, 60, 1) if days or len(fields) == 3 else (60, 1)
    total = int(days or 0) * 86400 + sum(n * unit for n, unit in zip(fields, units, strict=False))
    return math.ceil(total / 60) * 60
