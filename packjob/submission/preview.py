"""Tell which units of a pipeline a submission would run, without locking or building."""

from packjob import folders, progress
from packjob.backends import registry
from packjob.build.lock.inputs import pinning
from packjob.errors import InputError, PackjobError
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submission.project_source import ProjectSource
from packjob.submission.target import Target


def of(
    project: Project, plan: Plan, site: Site, reuses: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """Return why each unit would run, and the run from which each other one would be reused."""
    kind = registry.for_site(scheduler := registry.default_for(site), site.file)
    target = Target(site, scheduler, kind(kind.connect(site.file)), runtime="")
    source = ProjectSource(project, is_dry_run=True, reuses=reuses, may_build=False)
    try:
        pinning.check(project.folder, plan.pinned)
        with (cache := Cache(folders.cache())).in_use():
            built = source.build(plan, target, cache)
    except InputError:
        raise
    except PackjobError as error:
        progress.say(f"What can be reused is not known yet: {error}")
        return dict.fromkeys((unit.name for unit in plan.units), "not built yet"), {}
    assert built.steps is not None
    return dict(built.steps.reasons), {name: it.run for name, it in built.origins.items()}
