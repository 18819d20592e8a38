"""Check that a project or a past run builds to the same bytes again."""

import re
from pathlib import Path

from packjob import folders
from packjob.api.environments import DEFAULTS, EnvironmentOptions, Environments
from packjob.build.lock import lockfile
from packjob.build.lock.inputs import pinning
from packjob.build.lock.sources import Sources
from packjob.checks import verify as check
from packjob.checks.outputs import compare_outputs
from packjob.checks.verify import Verification
from packjob.errors import InputError
from packjob.runs import folder
from packjob.spec.plan import Plan
from packjob.spec.site import Site
from packjob.store.cache import Cache


def verify(
    project: Path,
    options: EnvironmentOptions = DEFAULTS,
    *,
    expect: str | None = None,
    outputs: bool = False,
    runtime: str | None = None,
    nix: bool = False,
) -> Verification:
    """Build each environment from scratch, and compare it with `expect` or the first build.

    With `outputs`, also run the job twice on this machine and compare the files that it writes.
    """
    expected = _parse_digest(expect) if expect is not None else None
    with (cache := Cache(folders.cache())).in_use():
        chosen, platform = Environments.load(project, options), options.resolve_platform()
        job = _single_job(chosen, platform, nix) if outputs else None
        pinning.check(chosen.project.folder, chosen.inputs)
        sources = [
            Sources(spec, lockfile.as_nix(lockfile.current(spec, platform, cache), nix), cache)
            for spec in ([chosen.require_one("--expect")] if expected else chosen.specs)
        ]
        own = dict.fromkeys(mount for each in chosen.project.jobs for mount in each.file.mounts)
        mounts = [*own, *Site.chosen(options.site).file.mounts]
        verdicts = {s.locked.name: check.environment(s, expected, mounts) for s in sources}
        if job:
            name = list(verdicts)[-1]  # a pipeline is run whole, however many it has
            verdicts[name] = compare_outputs(verdicts[name], chosen.project, job, runtime, cache)
    return Verification(verdicts)


def verify_run(project: Path, run: str) -> Verification:
    """Build a past run's images from its own locks and code, and expect the digests that ran."""
    with (cache := Cache(folders.cache())).in_use():
        return Verification(check.past_run(folder.find(project.resolve(), run), cache))


def _single_job(chosen: Environments, platform: str, nix: bool) -> Plan:
    if not chosen.project.steps:
        chosen.require_one("--outputs")
    job = chosen.plan(platform=platform, nix=str(nix))
    if len(job.units) > 1 and not job.steps:
        raise InputError(
            f"--outputs runs one unit, and the sweep has {len(job.units)}. "
            f"Choose with --var K=V for each of its variables: {', '.join(job.swept)}."
        )
    return job


def _parse_digest(text: str) -> str:
    if found := re.fullmatch(r"(?:(?:\S+@)?sha256:)?([0-9a-f]{64})", text.strip().lower()):
        return f"sha256:{found[1]}"
    raise InputError(f'--expect: "{text}" is not a digest. Give what `packjob build` printed.')
