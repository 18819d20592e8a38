"""Find out what a cluster's sbatch refuses, with --test-only, which submits nothing."""

from collections.abc import Callable, Iterator, Sequence

from packjob.backends.cluster_info import Queue, Setting

Accepts = Callable[[list[str]], bool]  # takes sbatch's options

MAX_QUEUES_TRIED = 3
_TIME = "--time=5"
_MEMORY = {"mem": "--mem=100M", "mem-per-cpu": "--mem-per-cpu=100M"}


def settings(queues: Sequence[Queue], accepts: Accepts) -> Iterator[Setting]:
    """Yield nothing about options unless some plain job is accepted, as a site may need more."""
    has_default = any(queue.is_default for queue in queues)
    # Some sites choose the partition themselves, although none is the default.
    names = [None, *(queue.name for queue in queues[: 0 if has_default else MAX_QUEUES_TRIED])]
    options = {name: [f"--partition={name}"] if name else [] for name in names}
    for name in (name for name in names if accepts([_TIME, *options[name]])):
        if name:
            yield Setting("queue", name, "The cluster needs a partition, and this takes your jobs.")
        yield from _for_options(options[name], accepts)
        return
    if queues and not has_default:
        reason = "The cluster has no default partition, and this is the first that it lists."
        yield Setting("queue", queues[0].name, reason)


def _for_options(queue: list[str], accepts: Accepts) -> Iterator[Setting]:
    if not accepts(queue):
        yield Setting("time.default", "1h", "The cluster refuses a job that has no time limit.")
    if not accepts([_TIME, *queue, _MEMORY["mem"]]):
        is_per_cpu = accepts([_TIME, *queue, _MEMORY["mem-per-cpu"]])
        refused = ["mem"] if is_per_cpu else list(_MEMORY)
        yield Setting("slurm.omit", refused, "The cluster refuses these options of sbatch.")
