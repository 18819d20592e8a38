"""Refuse what LSF cannot run, before anything is built."""

from packjob.backends.lsf.config import Options, SiteTable
from packjob.backends.lsf.render import options, quoting
from packjob.backends.validation import check_gpu_types, check_no_urls, check_registry
from packjob.errors import InputError
from packjob.spec.plan import Plan
from packjob.spec.site import Site
from packjob.spec.units import Unit

NO_SHELL = (
    "LSF has no command that joins a running job through a pipe, as shell, notebook, attach and "
    "forward need. Use them on this machine, or `battach JOB_ID` on the login node."
)


def runtime_for(plan: Plan, site: Site, requested: str | None) -> str:
    """Check the plan, and return the runtime to use."""
    if plan.is_shell:
        raise InputError(NO_SHELL)
    check_no_urls(plan, "LSF")
    has_profile = any(unit.options_of(Options).application for unit in plan.units)
    has_docker = has_profile or site.file.table(SiteTable).docker_option
    runtime = requested or ("docker" if has_docker else "isolate")
    for unit in plan.distinct_requests:
        _check(unit, site)
    if runtime == "docker":
        _check_docker(plan, site)
    return runtime


def _check(unit: Unit, site: Site) -> None:
    options.check(unit.options_of(Options).options)
    for text in (
        " ".join(unit.options_of(Options).select),
        unit.options_of(Options).host_group,
        unit.resources.queue,
    ):
        quoting.word(text or "")
    with_gpus = [each.resources for each in unit.requesters if each.resources.gpus]
    for asked in with_gpus:
        check_gpu_types(asked, site, "LSF", ("capability",))
    if len({(asked.gpu_type, asked.gpu_capability) for asked in with_gpus}) > 1:
        raise InputError(
            "roles: on LSF a group's GPUs are of one kind, and its roles ask for several. "
            "Give them the same gpu_type and gpu_capability."
        )


def _check_docker(plan: Plan, site: Site) -> None:
    instead, table = "or use --runtime isolate.", site.file.table(SiteTable)
    if not (table.docker_option or all(u.options_of(Options).application for u in plan.units)):
        raise InputError(
            "LSF starts Docker only through a profile that the site's admin has made. "
            f"Name it as `lsf: {{application: NAME}}`, set the site's lsf.docker_option, {instead}"
        )
    check_registry(site, "LSF's hosts", ", or use --runtime isolate")
    if any(unit.resources.nodes > 1 for unit in plan.units):
        raise InputError(f"the image has no blaunch to reach other hosts. Ask for one, {instead}")
    if table.mount_variable:
        for mount in (mount for mount in plan.mounts if " " in str(mount)):
            raise InputError(f"the mount {mount} has a space, which separates mounts. Rename it.")
        return
    for mount in (mount for mount in plan.mounts if mount.source != mount.target):
        raise InputError(
            f"the mount {mount} cannot be made: the Docker profile alone decides what a job sees. "
            f"Give only the path at which the profile shows it, {instead}"
        )
