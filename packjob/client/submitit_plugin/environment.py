"""What submitit.JobEnvironment() gives in a job."""

from __future__ import annotations

import os

import submitit
from submitit.slurm.slurm import SlurmJobEnvironment

from packjob.client.submitit_plugin.variables import PREFIX


class PackjobJobEnvironment(submitit.JobEnvironment):
    _env = {  # noqa: RUF012 (the base class declares it)
        "job_id": "PACKJOB_RUN",
        "array_job_id": f"{PREFIX}ARRAY",
        "array_task_id": f"{PREFIX}INDEX",
        "num_tasks": f"{PREFIX}WORLD_SIZE",
        "num_nodes": "PET_NNODES",
        "node": "NODE_RANK",
        "global_rank": f"{PREFIX}RANK",
        "local_rank": f"{PREFIX}LOCAL_RANK",
    }

    @property
    def hostnames(self) -> list[str]:
        """Only Slurm names all nodes. Elsewhere the list has the address of the first task."""
        if self.num_nodes > 1 and "SLURM_JOB_NODELIST" in os.environ:
            return SlurmJobEnvironment().hostnames
        return [os.environ.get(f"{PREFIX}MASTER_ADDR", "127.0.0.1")]
