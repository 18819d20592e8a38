"""Register `hydra/launcher=packjob`. Hydra imports this into every program, so it stays small."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, OmegaConf

from packjob.client.keywords import Keywords

# A config that was written for the launcher submitit_slurm has these.
_OF_SUBMITIT = (
    *("timeout_min", "cpus_per_task", "gpus_per_node", "mem_gb", "stderr_to_stdout", "partition"),
    *("qos", "comment", "constraint", "exclude", "gres", "cpus_per_gpu", "gpus_per_task"),
    *("mem_per_gpu", "mem_per_cpu", "signal_delay_s", "max_num_timeout", "additional_parameters"),
    *("array_parallelism", "setup", "submitit_folder"),
)


class PackjobLauncher(Launcher):
    def __init__(self, **keys: Any) -> None:
        self._keys = {
            name: OmegaConf.to_container(it, resolve=True) if OmegaConf.is_config(it) else it
            for name, it in keys.items()
        }

    def setup(
        self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig
    ) -> None:
        from packjob.client.hydra_plugin.sweep import Sweep

        self._sweep = Sweep(hydra_context, task_function, config)

    def launch(
        self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int
    ) -> Sequence[JobReturn]:
        keywords = dict(self._keys)
        of_submitit = {name: keywords.pop(name, None) for name in _OF_SUBMITIT}
        return self._sweep.launch(job_overrides, initial_job_idx, keywords, of_submitit)


ConfigStore.instance().store(
    group="hydra/launcher",
    name="packjob",
    node={
        "_target_": f"{__name__}.{PackjobLauncher.__name__}",
        **dict.fromkeys([*Keywords.__annotations__, *_OF_SUBMITIT]),
    },
    provider="packjob",
)
