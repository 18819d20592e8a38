"""What submitit.JobEnvironment() gives in a job."""

from __future__ import annotations

import os

import submitit
from submitit.slurm.slurm import SlurmJobEnvironment

_PREFIX = "PACKJOB_SUBMITIT_"
# submitit's helper for torch.distributed sets these, and refuses to start if they are set.
_OF_TORCH = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")


class PackjobJobEnvironment(submitit.JobEnvironment):
    _env = {  # noqa: RUF012 (the base class declares it)
        "job_id": "PACKJOB_RUN",
        "array_job_id": f"{_PREFIX}ARRAY",
        "array_task_id": f"{_PREFIX}INDEX",
        "num_tasks": f"{_PREFIX}WORLD_SIZE",
        "num_nodes": "PET_NNODES",
        "node": "NODE_RANK",
        "global_rank": f"{_PREFIX}RANK",
        "local_rank": f"{_PREFIX}LOCAL_RANK",
    }

    @property
    def hostnames(self) -> list[str]:
        """Only Slurm names all nodes. Elsewhere the list has the address of the first task."""
        if self.num_nodes > 1 and "SLURM_JOB_NODELIST" in os.environ:
            return SlurmJobEnvironment().hostnames
        return [os.environ.get(f"{_PREFIX}MASTER_ADDR", "127.0.0.1")]


def enter(index: int, count: int, folder: str) -> None:
    """Set this process's variables as submitit expects them."""
    for name in filter(os.environ.__contains__, _OF_TORCH):
        os.environ[_PREFIX + name] = os.environ.pop(name)
    os.environ.update(SUBMITIT_EXECUTOR=PackjobJobEnvironment.name(), SUBMITIT_FOLDER=folder)
    if count > 1:
        os.environ[f"{_PREFIX}ARRAY"] = os.environ["PACKJOB_RUN"]
        os.environ[f"{_PREFIX}INDEX"] = str(index)
