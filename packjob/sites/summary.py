"""What was found at a site, for people and for programs."""

from collections.abc import Iterable

from packjob import progress
from packjob.sites.cluster import Queue
from packjob.sites.discovery import APPTAINER, Discovery
from packjob.spec.quantities import size_text, time_text

MOST_LISTED = 12


def lines(found: Discovery) -> list[str]:
    cluster, login = found.cluster, found.login
    limits = (f"{count} {name.replace('_', ' ')}" for name, count in cluster.limits.items())
    folders = (f"{path} ({kind})" for path, kind in login.shared_folders.items())
    facts = {
        "scheduler": f"{found.scheduler} {cluster.version or ''}".strip(),
        "machines": _machines(found),
        "GPUs": _listed(f"{count} x {name}" for name, count in found.gpus.items()) or "none",
        "queues": _listed(map(_queue, cluster.queues)),
        "limits": _listed(limits),
        "runtimes": _runtimes(found),
        "shared folders": _listed(folders) or "no network file system is mounted",
    }
    width = max(map(len, facts))
    return [f"{name:<{width}}  {text}" for name, text in facts.items() if text]


def document(found: Discovery) -> dict[str, object]:
    cluster, login = found.cluster, found.login
    return {
        "scheduler": found.scheduler,
        "version": cluster.version,
        "machines": found.machine_count,
        "gpus": found.gpus,
        "queues": cluster.queues,
        "limits": cluster.limits,
        "runtimes": cluster.runtimes,
        "login": {
            "user_namespaces": login.has_user_namespaces,
            "apptainer": APPTAINER in login.programs,
        },
        "shared_folders": login.shared_folders,
    }


def _machines(found: Discovery) -> str:
    if not (machines := found.cluster.machines):
        return "none at present"
    cpus = progress.counted(max(machine.cpus for machine in machines), "CPU")
    memory_mib = max(machine.memory_mib or 0 for machine in machines)
    memory = f" and {size_text(memory_mib)} of memory" if memory_mib else ""
    return f"{found.machine_count}, with up to {cpus}{memory}"


def _queue(queue: Queue) -> str:
    time = f"up to {time_text(queue.time_s)}" if queue.time_s else ""
    notes = ", ".join(filter(None, ["default" * queue.is_default, time, "GPUs" * queue.has_gpus]))
    return f"{queue.name} ({notes})" if notes else queue.name


def _runtimes(found: Discovery) -> str:
    if counts := found.cluster.runtimes:
        names = {"docker": "Docker", "isolate": "user namespaces", "apptainer": "Apptainer"}
        each = _listed(f"{names[runtime]} on {count}" for runtime, count in counts.items())
        return f"{each} of {progress.counted(found.machine_count, 'machine')}"
    namespaces = "has" if found.login.has_user_namespaces else "lacks"
    apptainer = "has" if APPTAINER in found.login.programs else "lacks"
    return (
        f"the login node {namespaces} user namespaces and {apptainer} Apptainer; nodes may differ"
    )


def _listed(texts: Iterable[str]) -> str:
    every = list(texts)
    rest = [f"and {len(every) - MOST_LISTED} more"] * (len(every) > MOST_LISTED)
    return ", ".join([*every[:MOST_LISTED], *rest])
