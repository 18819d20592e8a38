"""Build the plan of a run. Flags override packjob.yaml, which overrides the site file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packjob.agent.gpus import Fit
from packjob.errors import InputError
from packjob.spec import paths
from packjob.spec.flags import Flags
from packjob.spec.paths import Mount
from packjob.spec.planning import conflicts, expansion, fitting, site_defaults, usage
from packjob.spec.planning.unit_template import UnitTemplate
from packjob.spec.project import Project
from packjob.spec.site import Site
from packjob.spec.tables.environments import Variant
from packjob.spec.tables.project_file import DEADLINE_S, GRACE_S
from packjob.spec.units import Unit

_SHELL_SYMBOLS = ("&&", "||", "|", ">", ">>")


@dataclass(frozen=True)
class Plan:
    name: str
    units: list[Unit]
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] | None = None
    mounts: list[Mount] = field(default_factory=list)
    pass_env: list[str] = field(default_factory=list)
    account: str | None = None
    priority: int | None = None
    platform: str | None = None  # None: the scheduler's default
    nix: bool = False  # whether --nix was given
    checkpoint: list[str] = field(default_factory=list)
    retries: int = 0
    grace_s: int = GRACE_S
    secrets: list[str] = field(default_factory=list)  # their names
    is_shell: bool = False
    cache: str | None = None  # the site's folder, which is also among the mounts
    swept: list[str] = field(default_factory=list)  # the variables that the sweep sets
    at_once: int | None = None  # how many units may run at the same time
    deadline_s: int = DEADLINE_S  # all replicas must start within this time of the first
    metrics: dict[str, str] = field(default_factory=dict)  # patterns for stdout, by name
    environments: dict[str, Variant] = field(default_factory=dict)  # by name
    unused: list[str] = field(default_factory=list)  # the swept variables that nothing uses
    own_mounts: list[Mount] = field(default_factory=list)  # the project's, without the site's
    own_account: str | None = None

    @property
    def restarts(self) -> bool:
        return bool(self.checkpoint or self.retries)

    @property
    def urls(self) -> list[str]:
        return list(filter(paths.is_url, self.inputs))


def make(project: Project, site: Site, flags: Flags, command: Sequence[str] = ()) -> Plan:
    if project.unset:
        raise project.unset[0]
    unused = usage.unused(project, [*command, *flags.env.values()])
    file, name = project.file, flags.name or project.name
    units, environments = expansion.units(UnitTemplate(project, site, flags, command), name)
    plan = Plan(
        name=name,
        units=units,
        inputs=file.inputs,
        outputs=file.outputs,
        priority=file.priority if flags.priority is None else flags.priority,
        platform=flags.platform or site.file.platform,
        nix=flags.nix,
        checkpoint=file.checkpoint,
        retries=file.retries if flags.retries is None else flags.retries,
        grace_s=file.grace,
        secrets=file.secrets,
        swept=project.sweep.names,
        at_once=flags.at_once or file.at_once,
        deadline_s=file.deadline,
        metrics=file.metrics,
        environments=environments,
        unused=unused,
        own_mounts=file.mounts,
        own_account=flags.account or file.account,
    )
    conflicts.check_inputs(
        [path for path in plan.inputs if not paths.run_input(path)],
        project.document.place("inputs"),
    )
    _check_restarts(plan, project, flags)
    return _with_site_settings(plan, site)


def for_site(plan: Plan, site: Site) -> Plan:
    """Return the plan as it would be for another site. Call `with_gpu_fit` on the result."""
    return _with_site_settings(replace(plan, units=site_defaults.moved(plan.units, site)), site)


def with_gpu_fit(plan: Plan, site: Site, platform: str, fits: Sequence[Fit | None]) -> Plan:
    """Add the GPU requirements of each unit's locked environment to the plan."""
    return replace(plan, platform=platform, units=fitting.fitted(plan.units, site, fits))


def warnings(plan: Plan) -> list[str]:
    """Return warnings about settings that are valid but probably unintended."""
    found = []
    if plan.unused:
        found.append(
            f"The sweep sets {', '.join(plan.unused)}, which nothing uses. "
            f"Write {{{{{plan.unused[0]}}}}} where it belongs."
        )
    for unit in plan.units:
        parts = unit.requesters
        requests = [part.resources for part in parts]
        if not any(request.gpus for request in requests) and any(
            request.gpu_type or request.gpu_memory_mib or request.gpu_capability
            for request in requests
        ):
            found.append("The job describes a GPU but asks for none. Add --gpus 1 to get one.")
        if symbols := [word for part in parts for word in part.command if word in _SHELL_SYMBOLS]:
            found.append(
                f'"{symbols[0]}" reaches the job as an argument. For a shell, set `shell: true`.'
            )
    return list(dict.fromkeys(found))


def _with_site_settings(plan: Plan, site: Site) -> Plan:
    cache = site.file.cache
    mounts = [*filter(None, [cache]), *site.file.mounts, *plan.own_mounts]
    conflicts.check_mounts(mounts)
    return replace(
        plan,
        mounts=list({m.target: m for m in mounts}.values()),
        pass_env=site.file.pass_env,
        account=plan.own_account or site.file.account,
        cache=cache.source if cache else None,
    )


def _check_restarts(plan: Plan, project: Project, flags: Flags) -> None:
    place = project.document.place
    if plan.checkpoint and any(unit.repeat > 1 for unit in plan.units):
        raise InputError(
            f"{place('checkpoint')}: each repeat starts from scratch, so there is no "
            "checkpoint to resume from. Remove one of `checkpoint` and `repeat`."
        )
    if plan.restarts and plan.units[0].roles:
        retries = "--retries" if flags.retries else place("retries")
        raise InputError(
            f"{place('checkpoint') if plan.checkpoint else retries}: a scheduler cannot restart "
            "roles together. Remove it, and use `packjob retry` to restart the whole group."
        )
