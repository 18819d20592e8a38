"""Set a job's variables as submitit expects them. This does not import submitit, which is slow."""

import os
import re
from pathlib import Path

PREFIX = "PACKJOB_SUBMITIT_"
# submitit's helper for torch.distributed sets these, and refuses to start if they are set.
_OF_TORCH = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")


def export(index: int, count: int, folder: Path) -> None:
    """Set the variables, and make the job's folder of logs."""
    for name in filter(os.environ.__contains__, _OF_TORCH):
        os.environ[PREFIX + name] = os.environ[name]
    os.environ.update(SUBMITIT_EXECUTOR="packjob", SUBMITIT_FOLDER=str(folder))
    job_id = run = os.environ["PACKJOB_RUN"]
    if count > 1:
        os.environ.update({f"{PREFIX}ARRAY": run, f"{PREFIX}INDEX": str(index)})
        job_id = f"{run}_{index}"
    ids = {"%j": job_id, "%A": run, "%a": str(index), "%t": os.environ.get("RANK", "0")}
    own = Path(re.sub("|".join(ids), lambda found: ids[found[0]], str(folder)))
    own.mkdir(parents=True, exist_ok=True)


def hide_ranks() -> None:
    for name in _OF_TORCH:
        os.environ.pop(name, None)
