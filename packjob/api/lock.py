"""Write or check a project's packjob.lock."""

import itertools
from pathlib import Path

from packjob import folders
from packjob.api.environments import DEFAULTS, EnvironmentOptions, Environments
from packjob.build.lock import lockfile
from packjob.build.lock.inputs import pinning
from packjob.errors import InputError
from packjob.pins import Environment
from packjob.store.cache import Cache


def lock(
    project: Path,
    options: EnvironmentOptions = DEFAULTS,
    *,
    check: bool = False,
    upgrade: bool = False,
) -> list[Environment]:
    """Pin the inputs and each environment, and return the lock's entries for the environments.

    Without a platform or a site, every platform that is already in the lock is updated.
    `check` writes nothing, and raises an error if the lock is stale. `upgrade` drops all pins.
    """
    if check and upgrade:
        raise InputError("--check changes nothing, so it cannot --upgrade. Give one of them.")
    chosen, cache = Environments.load(project, options), Cache(folders.cache())
    specs, folder, inputs = chosen.specs, chosen.project.folder, chosen.inputs
    platforms = [] if options.platform or options.site else lockfile.platforms(specs)
    pairs = itertools.product(specs, platforms or [options.resolve_platform()])
    if check:
        pinning.check(folder, inputs)
        return [lockfile.current(spec, platform, cache) for spec, platform in pairs]
    with cache.in_use():
        # With other values, a variable may choose the inputs that are not listed now.
        has_variables = any("{{" in str(job.document.at("inputs")) for job in chosen.project.jobs)
        pinning.ensure(folder, inputs, cache, upgrade and not options.name, not has_variables)
        return [lockfile.ensure(spec, platform, cache, upgrade) for spec, platform in pairs]
