"""Build the plan of a run. Flags override packjob.yaml, which overrides the site file."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from packjob import progress
from packjob.agent.gpus import Fit
from packjob.errors import InputError
from packjob.spec import paths
from packjob.spec.flags import Flags
from packjob.spec.paths import Mount
from packjob.spec.planning import conflicts, expansion, fitting, site_defaults, usage
from packjob.spec.planning.unit_template import UnitTemplate
from packjob.spec.project import FILE, Project
from packjob.spec.site import Site
from packjob.spec.steps.step import Step
from packjob.spec.tables.environments import Variant
from packjob.spec.tables.project_file import DEADLINE_S, GRACE_S
from packjob.spec.tables.sites import SiteOverrides, Written
from packjob.spec.units import Unit

_SHELL_SYMBOLS = ("&&", "||", "|", ">", ">>")
_JOINED = (
    *("inputs", "pinned", "mounts", "own_mounts", "pass_env"),
    *("checkpoint", "secrets", "swept", "unused"),
)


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
    sites: Written = field(default_factory=dict)  # the project's settings for each site
    pinned: list[str] = field(default_factory=list)  # the inputs that packjob downloads
    step: Step | None = None  # if it is the plan of one step
    # A pipeline's steps, without their units. Its own lists then join those of all its steps.
    steps: "list[Plan]" = field(default_factory=list)

    def by_step(self) -> "list[Plan]":
        """Return the plan of each step that has units, or else this plan alone."""
        if not self.steps:
            return [self]
        units = defaultdict(list)
        for unit in self.units:
            units[unit.step].append(unit)
        return [
            replace(plan, units=units[plan.step.name], platform=self.platform)
            for plan in self.steps
            if plan.step and units[plan.step.name]
        ]

    def of_step(self, name: str | None) -> "Plan":
        """Return the plan that has a unit's settings, which may lack its units."""
        return next((plan for plan in self.steps if plan.step and plan.step.name == name), self)

    def changed(self, change: "Callable[[Plan], Plan]") -> "Plan":
        """Apply a change to each step, or to the plan itself if it has none."""
        return joined(self.name, list(map(change, self.by_step()))) if self.steps else change(self)

    @property
    def restarts(self) -> bool:
        return bool(self.checkpoint or self.retries)

    @property
    def distinct_requests(self) -> list[Unit]:
        """Return one unit for each request. Units with equal requests share these objects."""
        by_request = {
            (id(unit.resources), id(unit.options), unit.repeat, id(unit.roles or None)): unit
            for unit in self.units
        }
        return list(by_request.values())

    @property
    def urls(self) -> list[str]:
        """Return the inputs that the scheduler downloads."""
        return [path for path in self.inputs if paths.is_url(path) and path not in self.pinned]


def joined(name: str, steps: Sequence[Plan]) -> Plan:
    """Return the plan of a pipeline."""
    lists: dict[str, Any] = {
        key: list(dict.fromkeys(item for step in steps for item in getattr(step, key)))
        for key in _JOINED
    }
    return Plan(
        name,
        [unit for step in steps for unit in step.units],
        platform=steps[0].platform,
        nix=steps[0].nix,
        cache=steps[0].cache,
        environments={k: v for step in steps for k, v in step.environments.items()},
        steps=[replace(step, units=[]) for step in steps],
        **lists,
    )


def make(project: Project, site: Site, flags: Flags, command: Sequence[str] = ()) -> Plan:
    """Plan one job. pipelines.py plans a project that may have several."""
    if project.unset:
        raise project.unset[0]
    for path in () if project.step else filter(paths.step_input, project.file.inputs):
        raise InputError(
            f"{project.document.place('inputs')}: only a step can take {path}. Move it under "
            "`steps:`, or name an earlier run's output as run:RUN/PATH."
        )
    unused = usage.unused(project, [*command, *flags.env.values()])
    file, name = project.file, flags.name or project.name
    units, environments = expansion.units(UnitTemplate(project, site, flags, command), name)
    plan = Plan(
        name=name,
        units=units,
        inputs=project.inputs if project.step else file.inputs,
        pinned=list(filter(paths.is_pinned, file.inputs)),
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
        sites=_sites(project, site, flags.account),
    )
    conflicts.check_inputs(
        [path for path in plan.inputs if not paths.run_input(path)],
        project.document.place("inputs"),
    )
    _check_restarts(plan, project, flags)
    if plan.sites or site.file.time.default or site.file.time.max:
        return for_site(plan, site)
    return _with_site_settings(plan, site, SiteOverrides.model_construct())


def for_site(plan: Plan, site: Site) -> Plan:
    """Return the plan as it is on a site. Call `with_gpu_fit` on the result."""
    if plan.steps:
        return plan.changed(lambda step: for_site(step, site))
    overrides = SiteOverrides.for_site(plan.sites, site.name)
    units = site_defaults.moved(plan.units, site, overrides, bool(plan.checkpoint))
    return _with_site_settings(replace(plan, units=units), site, overrides)


def with_account(plan: Plan, account: str | None) -> Plan:
    """Return the plan with the account that a flag names, on whichever site."""
    if not account:
        return plan
    return plan.changed(
        lambda each: replace(each, own_account=account, sites=_without_accounts(each.sites))
    )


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


def _sites(project: Project, site: Site, flagged_account: str | None) -> Written:
    """Check the settings of all sites, so that a mistake shows wherever the project runs."""
    written = project.file.sites
    for name in written:
        SiteOverrides.for_site(written, name, project.document.place)
    if site.name not in (None, *written) and (near := get_close_matches(site.name or "", written)):
        progress.say(f'{FILE} has settings for the site "{near[0]}", and none for "{site.name}".')
    return _without_accounts(written) if flagged_account else written


def _without_accounts(sites: Written) -> Written:
    return {
        name: {key: value for key, value in (table or {}).items() if key != "account"}
        for name, table in sites.items()
    }


def _with_site_settings(plan: Plan, site: Site, overrides: SiteOverrides) -> Plan:
    cache, replaced = site.file.cache, {mount.target for mount in overrides.mounts}
    common = [*filter(None, [cache]), *site.file.mounts, *plan.own_mounts]
    mounts = [*(mount for mount in common if mount.target not in replaced), *overrides.mounts]
    conflicts.check_mounts(mounts)
    return replace(
        plan,
        mounts=list({m.target: m for m in mounts}.values()),
        pass_env=site.file.pass_env,
        account=overrides.account or plan.own_account or site.file.account,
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
