"""Divide the job's threads among worker processes.

joblib, torchrun and Lightning limit their workers only if the thread variables are unset. They
would take packjob's defaults for the user's wish, and give each worker all of the job's CPUs.
"""

import os

TYPE_CHECKING = False  # importing typing would slow down each start
if TYPE_CHECKING:
    from typing import Any

# Lists the thread variables that packjob has set, as NAME=VALUE with spaces between.
DEFAULTS = "PACKJOB_THREAD_DEFAULTS"


def shares(workers: int) -> "dict[str, str]":
    """Return one worker's value of each variable that still has packjob's default."""
    pairs = (pair.partition("=") for pair in os.environ.get(DEFAULTS, "").split())
    return {
        name: str(max(int(value) // max(workers, 1), 1))
        for name, _, value in pairs
        if os.environ.get(name) == value
    }


def share_among_ranks() -> None:
    """In a process that torchrun or `accelerate launch` has started, take one rank's share."""
    ranks = os.environ.get("LOCAL_WORLD_SIZE", "")
    if "TORCHELASTIC_RUN_ID" in os.environ and ranks.isdecimal():
        os.environ.update(shares(int(ranks)))


def patch_joblib(backends: "Any") -> None:
    real = backends.ParallelBackendBase._prepare_worker_env

    def prepare_worker_env(self: "Any", n_jobs: int) -> "dict[str, str]":
        env: dict[str, str] = real(self, n_jobs)
        if getattr(self, "inner_max_num_threads", None) is None:
            env.update(shares(n_jobs))
        return env

    backends.ParallelBackendBase._prepare_worker_env = prepare_worker_env


def patch_lightning(distributed: "Any") -> None:
    real = distributed._set_num_threads_if_needed

    def set_num_threads_if_needed(num_processes: int = 1) -> None:
        own = shares(num_processes)
        os.environ.update(own)
        if "OMP_NUM_THREADS" in own:
            distributed.torch.set_num_threads(int(own["OMP_NUM_THREADS"]))
        real(num_processes)

    distributed._set_num_threads_if_needed = set_num_threads_if_needed
