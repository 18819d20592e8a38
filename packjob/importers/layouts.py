"""Read the numbers of tasks and nodes among the options of srun or mpirun."""

import re
from dataclasses import dataclass

_SRUN_COUNTS = {
    **dict.fromkeys(["-n", "--ntasks"], "tasks"),
    **dict.fromkeys(["-N", "--nodes"], "nodes"),
    **dict.fromkeys(["--ntasks-per-node", "--tasks-per-node"], "tasks_per_node"),
}
_MPI_COUNTS = {
    **dict.fromkeys(["-n", "--n", "-np", "--np", "-c"], "tasks"),
    **dict.fromkeys(["-N", "-ppn", "-npernode", "--npernode"], "tasks_per_node"),
}


@dataclass(frozen=True)
class Layout:
    """Holds the counts that a launcher is given, as they are written."""

    tasks: str = ""
    nodes: str = ""
    tasks_per_node: str = ""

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
    return Layout(**counts)
