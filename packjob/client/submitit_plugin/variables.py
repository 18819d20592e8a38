"""Set a job's variables as submitit expects them. This does not import submitit, which is slow."""

import os

PREFIX = "PACKJOB_SUBMITIT_"
# submitit's helper for torch.distributed sets these, and refuses to start if they are set.
_OF_TORCH = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")


def export(index: int, count: int, folder: str) -> None:
    for name in filter(os.environ.__contains__, _OF_TORCH):
        os.environ[PREFIX + name] = os.environ.pop(name)
    os.environ.update(SUBMITIT_EXECUTOR="packjob", SUBMITIT_FOLDER=folder)
    if count > 1:
        os.environ[f"{PREFIX}ARRAY"] = os.environ["PACKJOB_RUN"]
        os.environ[f"{PREFIX}INDEX"] = str(index)
