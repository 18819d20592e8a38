"""Describe what `site add` found, for the terminal and for the top of the site file."""

from collections.abc import Iterable

from packjob import progress
from packjob.backends.cluster_info import Queue
from packjob.sites.discovery import SiteInfo
from packjob.sites.login_node import LoginNode
from packjob.spec.parsing.quantities import size_text, time_text

MAX_LISTED = 12


def lines(found: SiteInfo) -> list[str]:
    cluster, login = found.cluster, found.login
    if not found.is_known:
        return ["nothing, since the cluster could not be queried"]
    gpus = _listed(f"{count} x {name}" for name, count in found.gpus.items()) or "none"
    limits = (f"{count} {name.replace('_', ' ')}" for name, count in cluster.limits.items())
    facts = {
        "scheduler": f"{found.scheduler} {cluster.version or ''}".strip(),
        **{key: value or "not chosen" for key, value in cluster.flag_values.items()},
        "machines": _machines(found),
        "GPUs": "" if cluster.machines is None else gpus,
        "queues": _listed(map(_queue, cluster.queues)),
        "limits": _listed(limits),
        **(_of_login(found, login) if login else {}),
    }
    width = max(map(len, facts))
    return [f"{name:<{width}}  {text}" for name, text in facts.items() if text]


def _of_login(found: SiteInfo, login: LoginNode) -> dict[str, str]:
    folders = (f"{path} ({kind})" for path, kind in login.shared_folders.items())
    return {
        "runtimes": _runtimes(found, login),
        "shared folders": _listed(folders) or "no network file system is mounted",
    }


def _machines(found: SiteInfo) -> str:
    if not (machines := found.cluster.machines):
        return "you may not list them" if machines is None else "none at present"
    cpus = progress.counted(max(machine.cpus for machine in machines), "CPU")
    memory_mib = max(machine.memory_mib or 0 for machine in machines)
    memory = f" and {size_text(memory_mib)} of memory" if memory_mib else ""
    return f"{found.machine_count}, with up to {cpus}{memory}"


def _queue(queue: Queue) -> str:
    time = f"up to {time_text(queue.time_s)}" if queue.time_s else ""
    default, gpus = "default" if queue.is_default else "", "GPUs" if queue.has_gpus else ""
    notes = ", ".join(filter(None, [default, time, gpus]))
    return f"{queue.name} ({notes})" if notes else queue.name


def _runtimes(found: SiteInfo, login: LoginNode) -> str:
    if counts := found.cluster.runtimes:
        names = {"docker": "Docker", "isolate": "user namespaces", "apptainer": "Apptainer"}
        each = _listed(f"{names[runtime]} on {count}" for runtime, count in counts.items())
        return f"{each} of {progress.counted(found.machine_count or 0, 'machine')}"
    namespaces = "has" if login.has_user_namespaces else "lacks"
    apptainer = "has" if login.has_apptainer else "lacks"
    return (
        f"the login node {namespaces} user namespaces and {apptainer} Apptainer; nodes may differ"
    )


def _listed(texts: Iterable[str]) -> str:
    every = list(texts)
    rest = [f"and {len(every) - MAX_LISTED} more"] if len(every) > MAX_LISTED else []
    return ", ".join([*every[:MAX_LISTED], *rest])
