"""Let Lightning start a process for each device, if the job has only one task on each node.

Lightning takes SLURM_NTASKS or LOCAL_RANK as proof that all of its processes are running already.
Scripts read those variables too, so they cannot be left out of the job's environment.
"""

import os

TYPE_CHECKING = False  # importing typing would slow down each start
if TYPE_CHECKING:
    from typing import Any

# The job's numbers of nodes and of tasks on each, as NODESxTASKS.
LAYOUT = "PACKJOB_LAYOUT"
# Marks the processes that Lightning starts.
_PARENT = "PACKJOB_LIGHTNING_STARTS_RANKS"


def forget_parents_rank() -> None:
    """Lightning gives its processes a LOCAL_RANK, but would prefer the RANK that they inherit."""
    if os.environ.get(_PARENT) and os.environ.get("LOCAL_RANK", "0") != "0":
        for name in ("RANK", "LOCAL_WORLD_SIZE"):
            os.environ.pop(name, None)


def patch_environments(environments: "Any") -> None:
    if LAYOUT not in os.environ or "TORCHELASTIC_RUN_ID" in os.environ:
        return
    nodes, tasks = map(int, os.environ[LAYOUT].split("x"))
    if tasks == 1:
        environments.SLURMEnvironment.detect = staticmethod(lambda: False)
    if nodes * tasks > 1:
        _start_ranks(environments.LightningEnvironment, tasks)
    # A single task that has a node's rank was joined to other jobs by its user.
    if nodes * tasks > 1 or not {"NODE_RANK", "GROUP_RANK"} & set(os.environ):
        _check_counts(environments.LightningEnvironment, nodes, tasks)


def _start_ranks(environment: "Any", tasks: int) -> None:
    real = environment.__init__

    def initialise(self: "Any") -> None:
        real(self)
        if tasks == 1 and _PARENT not in os.environ and os.environ.get("LOCAL_RANK") == "0":
            os.environ[_PARENT] = "1"
            del os.environ["LOCAL_RANK"]  # Lightning sets it again as it starts the others

    environment.__init__ = initialise


def _check_counts(environment: "Any", nodes: int, tasks: int) -> None:
    def validate_settings(_self: "Any", num_devices: int, num_nodes: int) -> None:
        """Refuse numbers with which Lightning would wait for ever."""
        if num_nodes != nodes:
            raise ValueError(
                f"Lightning has num_nodes={num_nodes}, but the job has `nodes: {nodes}`. "
                "Make them equal."
            )
        if tasks not in (1, num_devices):
            raise ValueError(
                f"Lightning has devices={num_devices}, but the job has `tasks_per_node: {tasks}`. "
                "Make them equal, or ask for one task on each node."
            )

    environment.validate_settings = validate_settings
