"""Read the numbers of tasks and nodes among the options of srun or mpirun."""

import re
from dataclasses import dataclass

_SRUN_COUNTS = {
    **dict.fromkeys(["-n", "--ntasks"], "tasks"),
    **dict.fromkeys(["-N", "--nodes"], "nodes"),
    **dict.fromkeys(["--ntasks-per-node", "--tasks-per-node"], "tasks_per_node"),
}
_GPUS = re.compile(r"-G|--gpus|--gres=(?!none)")
_MPI_COUNTS = {
    **dict.fromkeys(["-n", "--n", "-np", "--np", "-c"], "tasks"),
    **dict.fromkeys(
        ["-N", "-ppn", "--ppn", "-perhost", "--perhost", "-npernode", "--npernode"],
        "tasks_per_node",
    ),
}


@dataclass(frozen=True)
class Layout:
    """Holds the counts that a launcher is given, as they are written."""

    tasks: str = ""
    nodes: str = ""
    tasks_per_node: str = ""
    has_gpus: bool = False  # whether it asks for GPUs of its own

    @property
    def is_single(self) -> bool:
        return self.tasks == "1" or (self.nodes, self.tasks_per_node) == ("1", "1")


def read(launcher: str, options: list[tuple[str, str]]) -> Layout:
    names = _SRUN_COUNTS if launcher == "srun" else _MPI_COUNTS
    counts = {}
    for name, value in options:
        if name not in names and re.fullmatch(r"-[nN][\d$].*", name):
            name, value = name[:2], name[2:]
        if name in names:
            counts[names[name]] = value
        elif found := re.match(r"ppr:([^:]+):node", value):
            counts["tasks_per_node"] = found[1]
    return Layout(**counts, has_gpus=any(_GPUS.match(f"{n}={v}") for n, v in options))
