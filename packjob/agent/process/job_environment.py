"""Prepare the job's environment, so that it is the same in every runtime."""

from __future__ import annotations

import grp
import json
import os
import pwd
import shutil
import subprocess
from pathlib import Path

from .. import gpus
from ..errors import SetupError
from ..gpus import Fit
from ..protocol import (
    ACTIVATE,
    AMPLE_SHARED_MEMORY_MIB,
    CPU_FLAG_OF_LEVEL,
    HOME,
    PROJECT_VARIABLE,
    SECRETS,
    WORK,
    warn,
)
from ..storage import hub_cache
from ..task import Task
from . import cuda, driver, python_startup

USER = "packjob"


def prepare(task: Task, scratch: Path, submitted: Path) -> dict[str, str]:
    """Check the node's isolation, mounts and GPUs, and return the job's environment variables."""
    _check_isolation(task.mounts)
    _check_mounts(task.mounts)
    _check_processor(task.cpu_level)
    _check_shared_memory(min(task.memory_mib, AMPLE_SHARED_MEMORY_MIB))
    if task.gpu_fit:
        _check_gpus(task.gpu_fit)
    work, home = scratch / WORK, scratch / HOME
    temporary = Path(os.environ.get("PACKJOB_TMPDIR", scratch / "tmp"))
    home.mkdir(exist_ok=True)
    temporary.mkdir(exist_ok=True)
    user = _ensure_user(home)
    own = {
        **gpus.as_numbers(),
        "HOME": str(home),
        "TMPDIR": str(temporary),
        "PWD": str(work),
        "USER": user,
        "LOGNAME": user,
        "PACKJOB_ATTEMPT": str(task.attempt),
        PROJECT_VARIABLE: str(work),
        **(hub_cache.variables(scratch) if task.hub else {}),
    }
    # The scheduler's own values name folders that the job cannot see.
    folders = {"_CONDOR_SCRATCH_DIR": work, "SLURM_SUBMIT_DIR": work, "LS_SUBCWD": work}
    folders["SLURM_TMPDIR"] = temporary
    own.update({name: str(path) for name, path in folders.items() if name in os.environ})
    secrets = json.loads((submitted / SECRETS).read_bytes()) if task.has_secrets else {}
    env = python_startup.enabled(_activated({**_inherited(), **own}, work), scratch)
    env = {**env, **own, **task.env, **secrets}
    if task.gpus:
        env.update(driver.search_path(env, temporary))
        if cause := cuda.why_no_gpu(env, needs_nvidia=task.gpu_fit is not None):
            raise SetupError(
                f"the job asked for {task.gpus} GPU{'s' * (task.gpus > 1)} and can see none: "
                f"{cause}. Run `packjob retry` to try another node, or tell the site's admin."
            )
    return env


def _check_processor(level: int) -> None:
    if (flag := CPU_FLAG_OF_LEVEL.get(level)) and flag not in Path("/proc/cpuinfo").read_text():
        raise SetupError(
            f"the environment's packages need an x86-64-v{level} processor, and this node's lacks "
            f"{flag}. Ask for newer nodes, or add _x86_64-microarch-level={level - 1} to the conda "
            "packages."
        )


def _check_isolation(mounts: list[str]) -> None:
    """Refuse to run if the node's /usr or the user's home is visible.

    enter.sh passes the device and inode of each.
    """
    for line in os.environ.get("PACKJOB_HIDDEN", "").splitlines():
        device, inode, name = line.split(" ", 2)
        path = Path(name)
        if os.access(path, os.F_OK) and not {*map(Path, mounts)} & {path, *path.parents}:
            seen = path.stat()
            if (seen.st_dev, seen.st_ino) == (int(device), int(inode)):
                raise SetupError(
                    f"the job is not isolated: it can see the node's {path}. Take out the stage's "
                    "option or the Apptainer setting that binds it, or declare it as a mount."
                )


def _inherited() -> dict[str, str]:
    """Return this process's variables. If enter.sh lists those that it set, drop all others."""
    given = os.environ.get("PACKJOB_GIVEN", "").split()
    kept = set(given or os.environ) - {"PACKJOB_HIDDEN"}
    return {name: value for name, value in os.environ.items() if name in kept}


def _check_mounts(targets: list[str]) -> None:
    for target in targets:
        if not Path(target).exists():
            raise SetupError(
                f"the mount {target} is not there on this node. Check its path, and how the site "
                "takes mounts (mount_variable in its file); or send the data as an input."
            )


def _check_shared_memory(wanted_mib: int) -> None:
    given_mib = shutil.disk_usage("/dev/shm").total >> 20
    if given_mib < wanted_mib:
        warn(
            f"/dev/shm holds only {given_mib} MiB, which can kill a data loader's workers. "
            "Use fewer workers, or ask the site for more: in HTCondor, it is DOCKER_SHM_SIZE."
        )


def _ensure_user(home: Path) -> str:
    """Add the job's uid and gid to /etc if the image lacks them, and return the user's name."""
    uid, gid = os.getuid(), os.getgid()
    if all(group.gr_gid != gid for group in grp.getgrall()):
        with Path("/etc/group").open("a") as groups:
            groups.write(f"{USER}:x:{gid}:\n")
    if all(user.pw_uid != uid for user in pwd.getpwall()):
        with Path("/etc/passwd").open("a") as users:
            users.write(f"{USER}:x:{uid}:{gid}::{home}:/bin/bash\n")
    return pwd.getpwuid(uid).pw_name


def _check_gpus(fit: Fit) -> None:
    given = gpus.visible()
    for problem in filter(None, map(fit.problem, given)):
        raise SetupError(
            f"this node's {problem}, but the environment has {fit}. Ask for another GPU with "
            "--gpu-type, lock another build, or pass --gpu-fit false to try it anyway."
        )
    for warning in {warning for warning in map(fit.warning, given) if warning}:
        warn(warning)


def _activated(env: dict[str, str], work: Path) -> dict[str, str]:
    """Run the image's activation scripts, and return the variables that they leave."""
    if not Path(ACTIVATE).exists():
        return env
    done = subprocess.run(
        [ACTIVATE, "env", "-0"], env=env, cwd=work, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    )
    if done.returncode or not done.stdout:
        raise SetupError(
            "an activation script ended the shell. Pin another version of the conda package, "
            "or take `exec` and `exit` out of the flake's shellHook."
        )
    return dict(os.fsdecode(pair).partition("=")[::2] for pair in done.stdout.split(b"\0")[:-1])
