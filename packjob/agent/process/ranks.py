"""Provide the variables by which the tasks of one repeat find each other."""

from __future__ import annotations

import os
import socket

from ..protocol import ADDRESS_VARIABLE, NODE_VARIABLE, RANK_VARIABLE
from ..startup import lightning
from ..task import Task


def own() -> int:
    """Return this task's rank."""
    return int(os.environ.get(RANK_VARIABLE) or os.environ["SLURM_PROCID"])


def host() -> str:
    return os.environ.get(NODE_VARIABLE) or socket.gethostname()


def master_address() -> tuple[str, int]:
    """Return the address of this node, where the first task runs, and a free port on it."""
    with socket.socket() as probe:
        probe.bind(("", 0))
        return os.environ.get(ADDRESS_VARIABLE) or socket.gethostname(), probe.getsockname()[1]


def pmix() -> dict[str, str]:
    """Return PMIx settings that work without Slurm's keys and files, which the sandbox hides."""
    is_offered = "PMIX_RANK" in os.environ
    return {"PMIX_MCA_psec": "native", "PMIX_MCA_gds": "hash"} if is_offered else {}


def layout(task: Task) -> dict[str, str]:
    """Return the variable from which Lightning learns whether to start processes of its own."""
    nodes, tasks = (1, 1) if task.roles else (task.nodes, task.tasks // task.nodes)
    return {lightning.LAYOUT: f"{nodes}x{tasks}"}


def of_single_task() -> dict[str, str]:
    """Return an address for torch.distributed, which much code starts if it sees SLURM_PROCID."""
    if "SLURM_PROCID" not in os.environ:
        return {}
    return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(master_address()[1])}


def variables(task: Task, host: str, port: int) -> dict[str, str]:
    # Tasks fill one node after the other, unless Slurm reports another order.
    usual_node, usual_place = divmod(own(), task.tasks // task.nodes)
    node = os.environ.get("SLURM_NODEID", str(usual_node))
    master = {"NODE_RANK": node, "MASTER_ADDR": host, "MASTER_PORT": str(port)}
    return {
        "RANK": str(own()),
        "WORLD_SIZE": str(task.tasks),
        "LOCAL_RANK": os.environ.get("SLURM_LOCALID", str(usual_place)),
        "LOCAL_WORLD_SIZE": str(task.tasks // task.nodes),
        "GROUP_RANK": node,
        **master,
        # torchrun takes the defaults of its options from these.
        **{f"PET_{name}": value for name, value in master.items()},
        "PET_NNODES": str(task.nodes),
        # No sandbox may read another's memory or open its files, so tasks copy through /dev/shm.
        "MPIR_CVAR_CH4_CMA_ENABLE": "0",
        "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
        "OMPI_MCA_smsc": "^cma",
        "UCX_POSIX_USE_PROC_LINK": "n",
        "UCX_TLS": "^cma",
    }
