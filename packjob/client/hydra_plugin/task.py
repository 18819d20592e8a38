"""Run one job of a Hydra sweep, from the config that the caller has composed."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from hydra.core.singleton import Singleton
from hydra.core.utils import run_job, setup_globals
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig, open_dict, read_write


def run(function: TaskFunction, callbacks: Any, state: Any, config: DictConfig) -> Any:
    """Return the function's value. Raise its exception, so that the job counts as failed."""
    Singleton.set_state(state)
    setup_globals()
    with read_write(config.hydra), open_dict(config.hydra):
        config.hydra.runtime.cwd = str(Path.cwd())
        config.hydra.job.id = f"{os.environ['PACKJOB_RUN']}_{config.hydra.job.num}"
    no_loader: Any = object()  # the config's sources are on the caller's machine
    context = HydraContext(no_loader, callbacks)
    return run_job(function, config, "hydra.sweep.dir", "hydra.sweep.subdir", context).return_value
