"""Convert #SBATCH resource options to packjob's counts per node and per task."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from packjob.importers.job import Keys, Line, resources
from packjob.importers.scripts.directives import Directives
from packjob.importers.scripts.steps import Step, tasks_per_node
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
    variables: dict[str, str]  # as the scheduler would set them
    has_tasks: bool  # whether a launcher starts several


def guess_memory(given: Directives, cpus: int, gpus: int) -> int:
    """Return the MiB for a node's CPUs and GPUs, if the script leaves that to the cluster."""
    given.notes.add(
        Line(given.file, 0, "memory"),
        "The script leaves memory to the cluster, so `memory` is a guess: 2G for each CPU or 16G "
        "for each GPU, and at least 4G. Change it to what the job needs.",
    )
    return max(2 * cpus, 16 * gpus, 4) << 10


def read(given: Directives, steps: Sequence[Step]) -> Allocation:
    nodes, tasks = _shape(given)
    gpus, model, other_gres = _gpus(given, nodes, tasks)
    tasks = (given.parsed("--ntasks-per-gpu", _count) or 0) * gpus or tasks
    for_gpus = (given.parsed("--cpus-per-gpu", _count) or 0) * gpus
    stated = given.parsed("--cpus-per-task", _count) or math.ceil(for_gpus / tasks)
    cpus, is_exclusive = stated or 1, "--exclusive" in given
    memory, seconds = (
        _memory(given, cpus * tasks, gpus),
        given.parsed("--time", quantities.slurm_seconds),
    )
    disk = given.parsed("--tmp", _mebibytes)
    variables = {"NNODES": nodes, "JOB_NUM_NODES": nodes, "NTASKS": nodes * tasks}
    variables |= {"NPROCS": nodes * tasks, "NTASKS_PER_NODE": tasks}
    variables |= (
        {} if is_exclusive and not stated else {"CPUS_PER_TASK": cpus, "CPUS_ON_NODE": cpus * tasks}
    )
    variables |= {"GPUS_ON_NODE": gpus, "GPUS_PER_NODE": gpus} if gpus else {}
    env = {f"SLURM_{name}": str(number) for name, number in variables.items()}
    if memory is None:
        memory = 0 if is_exclusive else guess_memory(given, cpus * tasks, gpus)
    launched = tasks_per_node(steps, nodes, tasks, env, given.notes)
    has_all_cpus = is_exclusive and not (stated and launched)  # only a launcher limits the cores
    if tasks > 1 and not launched:
        message = "No launcher starts these tasks, so one task on each node gets all their CPUs."
        given.note("--ntasks-per-node" if "--ntasks-per-node" in given else "--ntasks", message)
    cpus, tasks = math.ceil(cpus * tasks / (launched or 1)), launched or 1
    if nodes > 1 and not launched:
        given.note("--nodes", "The command runs on every node, and not only on the first.")
    if memory == 0:
        given.note(
            "--mem" if "--mem" in given else "--exclusive",
            "Slurm is asked for all of a node's memory. Set `memory` too: /dev/shm is sized by it.",
        )
    if is_exclusive and not gpus:
        given.note("--exclusive", "If the job uses the node's GPUs, set `gpus`.")
    keys = resources(
        nodes=nodes > 1 and nodes,
        tasks_per_node=tasks > 1 and tasks,
        cpus=not has_all_cpus and cpus,
        memory=memory and quantities.size_text(memory),
        disk=disk and quantities.size_text(disk),
        gpus=gpus,
        gpu_type=model,
        time=seconds and quantities.time_text(seconds),
        exclusive=is_exclusive and "true",
    )
    options = [f"{name}=0" for name, n in (("--mem", memory), ("--time", seconds)) if n == 0]
    options += [f"--exclusive={o.value}" for o in given.every("--exclusive") if o.value]
    options += [f"--gres={other_gres}"] if other_gres else []
    return Allocation(keys, options, env, has_tasks=bool(launched) and nodes * tasks > 1)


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
