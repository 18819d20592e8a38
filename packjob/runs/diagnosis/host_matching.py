"""Decide which hosts of a cluster fit a job, now or once they are free."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packjob import platforms
from packjob.agent.gpus import Fit
from packjob.backends.inventory import DEFAULT_QUEUE, UNNAMED, Node
from packjob.backends.machines import Gpu, Machine
from packjob.build.lock import cuda
from packjob.pins import LOCK_FILE
from packjob.runs.diagnosis import waiting
from packjob.spec import pipelines, plan, resources
from packjob.spec.flags import Flags
from packjob.spec.parsing.document import texts
from packjob.spec.project import FILE, Overrides, Project
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.spec.tables import gpus
from packjob.spec.tables.gpus import GpuType
from packjob.spec.templating import templates

NOW, LATER, NEVER = "now", "later", "never"

_RELEVANT_KEYS = frozenset({"resources", "environment", "vars", "sweep"})


@dataclass(frozen=True)
class HostMatch:
    fits: str
    lacks: str | None = None  # the flag of the request that the host can never meet


@dataclass(frozen=True)
class HostRequest:
    """Holds what a job needs from one host."""

    name: str
    resources: Resources
    fit: Fit | None = None

    @classmethod
    def of_flags(cls, site: Site, flags: Flags) -> Self:
        usual = Resources(gpus=1, queue=site.file.queue)
        return cls("the request", resources.merge(flags, base=usual))

    @classmethod
    def of_project(cls, folder: Path, site: Site, flags: Flags, given: Mapping[str, str]) -> Self:
        """Return the request of the largest unit or role. The lock is read, but never written."""
        project = Project.load(folder, Overrides(given))
        if dummies := {k: v for job in project.jobs for k, v in _dummy_values(job).items()}:
            project = Project.load(folder, Overrides({**dummies, **given}))
        # The project may name no command. Any will do, but would replace roles or steps.
        command = [] if project.file.roles or project.steps else ["true"]
        planned = pipelines.make(project, site, flags, command)
        pairs = ((unit, requester) for unit in planned.units for requester in unit.requesters)
        unit, requester = max(pairs, key=lambda pair: _size(pair[1].resources))
        name = unit.name if requester is unit else f"{unit.name}: {requester.name}"
        asked = requester.resources
        if flags.gpus is None and (flags.gpu_memory or flags.gpu_type or flags.gpu_capability):
            asked = replace(asked, gpus=asked.gpus or 1)
        fit = _locked_fit(project, replace(planned, units=[unit])) if asked.gpus else None
        return cls(name, asked, gpus.effective_fit(asked, fit))

    def match(self, node: Node) -> HostMatch:
        asked, queues = self.resources, node.queues or {}
        limits = [queues[q] for q in (asked.queue or DEFAULT_QUEUE).split(",") if q in queues]
        limit = None if None in limits else max(filter(None, limits), default=None)

        def lacks(machines: Sequence[Machine]) -> list[str | None]:
            return [waiting.unmet_flag(asked, self.fit, replace(m, time_s=limit)) for m in machines]

        if None not in (lacking := lacks(node.slots)):
            return HostMatch(NEVER, next(reversed(lacking), "cpus"))
        if queues and not limits:
            return HostMatch(NEVER, "queue")
        has_room = node.is_open and not (asked.exclusive and node.cpus_used)
        return HostMatch(NOW if has_room and None in lacks(node.vacancies) else LATER)


def is_project(folder: Path) -> bool:
    return any((folder / name).exists() for name in (FILE, LOCK_FILE))


def with_gpu_details(node: Node, table: Mapping[str, GpuType]) -> Node:
    """Fill in the details of a node's GPUs from the site's table of GPU types."""
    if not table or not node.gpus:
        return node
    known = {gpu: _with_details(gpu, node, table) for gpu in set(node.gpus)}
    slots, vacancies = (
        [replace(machine, gpus=[known[gpu] for gpu in machine.gpus]) for machine in machines]
        for machines in (node.slots, node.vacancies)
    )
    return replace(node, gpus=[known[gpu] for gpu in node.gpus], slots=slots, vacancies=vacancies)


def _with_details(gpu: Gpu, node: Node, table: Mapping[str, GpuType]) -> Gpu:
    """Fill in a GPU's details. If several types match its name, the longest is used."""
    if gpu.name == UNNAMED:
        names = [name for name, kind in table.items() if kind.feature in node.labels]
    else:
        names = [name for name in table if gpus.is_a(name, gpu.name)]
    if not names:
        return gpu
    kind = table[name := max(names, key=len)]
    return Gpu(
        name if gpu.name == UNNAMED else gpu.name,
        gpu.memory_mib or kind.memory,
        gpu.capability or float(kind.capability or 0) or None,
        gpu.cuda or (cuda.newest_major(kind.driver) if kind.driver else None),
    )


def _dummy_values(project: Project) -> dict[str, str]:
    """Return dummy values for the unset variables on which no request can depend."""
    needed = {
        name
        for keys, text in texts(project.document.data)
        if _RELEVANT_KEYS.intersection(keys) and not {"command", "env"}.intersection(keys)
        for name in templates.parse(text, FILE).names
    }
    unset = {name for name, default in project.namespace.declared.items() if default is None}
    return dict.fromkeys(unset - needed - {*project.sweep.names}, "1")


def _size(asked: Resources) -> tuple[int, ...]:
    return asked.gpus, asked.gpu_memory_mib or 0, asked.memory_mib, asked.cpus


def _locked_fit(project: Project, planned: plan.Plan) -> Fit | None:
    from packjob.build.lock import environment_spec, lockfile

    if not (entries := lockfile.read(project.folder)):
        return None
    (asked,) = environment_spec.of_units(project, planned)
    wanted = (asked.name, planned.platform or platforms.DEFAULT)
    return next((cuda.fit(each) for each in entries if (each.name, each.platform) == wanted), None)
