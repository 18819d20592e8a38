"""Warn when a job's GPU request does not match its locked packages."""

from packjob import progress
from packjob.build.lock import cuda
from packjob.pins import Environment
from packjob.spec.resources import Resources
from packjob.store.cache import Cache

HEAVY_BYTES = 1 << 30


def on_gpus(asked: Resources, locked: Environment, cache: Cache) -> str | None:
    if not asked.gpu_fit:
        return None
    fit = cuda.fit(locked)
    if asked.gpus:
        if framework := cuda.cpu_only(locked):
            return (
                f"Warning: the job asks for a GPU, but the locked {framework.name} "
                f"{framework.version} is a CPU-only build. Lock a CUDA build, or ask for no GPU."
            )
        if fit and asked.gpu_capability and not fit.takes(asked.gpu_capability):
            return (
                f"Warning: capability {asked.gpu_capability} is asked for, but the lock has {fit}."
            )
        return _on_infiniband(locked) if asked.nodes > 1 else None
    paths = [cache.path(package.sha256) for package in cuda.libraries(locked)]
    if (size := sum(path.stat().st_size for path in paths if path.exists())) >= HEAVY_BYTES:
        return (
            f"Warning: {progress.size(size)} of CUDA libraries are locked for a job with no GPU. "
            "Ask for one with --gpus 1, or lock a CPU build."
        )
    return None


def _on_infiniband(locked: Environment) -> str | None:
    """`lock` adds these libraries along with NCCL, but not to a lock that is up to date."""
    names = {package.name for package in locked.packages}
    if locked.base or not locked.cuda or names & {"libibverbs1", "rdma-core"}:
        return None
    return (
        "Warning: the lock lacks InfiniBand's libraries, so NCCL will use TCP between nodes. "
        "Add libibverbs1 and ibverbs-providers to environment.system."
    )
