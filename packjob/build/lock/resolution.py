"""Resolve a project's requirements to pins: the base, Python and conda, wheels, and Debian."""

from dataclasses import replace

from packjob import progress
from packjob.build.lock import agent_python, cuda, interpreter, python_versions
from packjob.build.lock.choices import Choices
from packjob.build.lock.debian import selection, system
from packjob.build.lock.distributions import Distributions
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.build.lock.history import History
from packjob.build.lock.imports import missing
from packjob.build.lock.pypi import dates, host_settings
from packjob.build.lock.pypi.repairs import RepairingUv
from packjob.build.lock.pypi.uv import Uv
from packjob.build.lock.sources import Sources
from packjob.build.lock.target import Target
from packjob.build.lock.unbuildable import NEVER
from packjob.pins import LAYER_FORMAT, LOCK_FILE, Environment, Flake, Package
from packjob.store.cache import Cache


def resolve(
    spec: EnvironmentSpec,
    platform: str,
    earlier: Environment | None,
    choices: Choices,
    cache: Cache,
) -> Environment:
    """Lock an environment, keeping the pins of `earlier` that fit. It may be another platform's."""
    history = History(spec)
    requested = _requested(spec, choices, history)
    previous = earlier if earlier and earlier.platform == platform else None
    flake = _flake(spec, platform, previous, cache) if spec.keys.flake else None
    base, found = None, None
    if spec.keys.base or spec.keys.dockerfile:
        from packjob.build.lock import base_image

        base, contents = base_image.resolve(spec, platform, previous, cache)
        found = contents.python

    target = Target(platform, base.libc if base else system.definition().glibc)
    uv: Uv = RepairingUv(requested, spec.folder, target, cache, build_tools=spec.keys.build_tools)
    uv = replace(uv, cutoff=dates.cutoff(uv, choices.as_of, history, earlier))
    minors = _minors(spec, requested, choices)
    matching = [
        m for m in minors if found and m[0].startswith(f"{found.minor}.") and not requested.conda
    ]
    conda: list[Package] = []
    present: dict[str, str] = {}
    if base and found and matching:
        python = interpreter.from_base(base, found, matching[0], uv, previous)
        present = found.packages
    else:
        listed = {line.name or "" for line in requested.pip + requested.hinted + requested.added}
        wanted = [] if requested.conda else missing.lines(spec.imports, spec.evidence, listed)
        python, conda = interpreter.from_conda(uv, minors, wanted, earlier, base)
    uv = replace(uv, target=replace(target, python=python.version))
    uv = replace(uv, cutoff=dates.for_python(uv, choices, bool(spec.keys.as_of)))
    locked = Environment(
        spec.name,
        platform,
        python,
        conda,
        base=base,
        variables=requested.variables,
        as_of=uv.cutoff.day.isoformat() if uv.cutoff.day else None,
        layer_format=LAYER_FORMAT,
    )

    distributions = Distributions(spec, uv, earlier, history)
    locked = distributions.add_to(locked, present)
    if not base:
        locked = selection.add_to(spec, locked, previous, cache, Sources(spec, locked, cache).fetch)
    locked = distributions.finish(locked)
    packages = sorted(locked.packages)
    return replace(
        locked,
        packages=packages,
        agent=agent_python.pin(locked, previous, cache),
        cuda=cuda.version(packages, present),
        nix=spec.keys.nix == "true",
        flake=flake,
    )


def _requested(spec: EnvironmentSpec, choices: Choices, history: History) -> Requirements:
    requested = spec.requirements()
    for note in [*requested.repairs, *(host_settings.report() if requested.pip else ())]:
        progress.say(f"  {note}")
    given = {line.name for line in requested.added}
    earlier = (Line(LOCK_FILE, text) for text in choices.added)
    requested.added += [line for line in earlier if line.name not in given]
    capped = {
        line.name for line in requested.added if line.has_version or line.text.endswith(NEVER)
    }
    requested.pip = [x for x in requested.pip if x.name not in capped or not history.is_old(x)]
    # Channels lose old builds, so a long-standing file may need an export's repairs.
    requested.is_export |= bool(requested.conda) and all(map(history.is_old, requested.conda))
    return requested


def _minors(
    spec: EnvironmentSpec, requested: Requirements, choices: Choices
) -> list[python_versions.Patches]:
    is_named = interpreter.is_named_by_conda(requested)
    minors = python_versions.allowed(None if is_named else requested.python)
    if choices.as_of is None or len(minors) == 1:
        return minors
    named, least = spec.evidence.python_minor, spec.imports.least_minor()
    return python_versions.for_project(minors, choices.as_of, named, least)


def _flake(
    spec: EnvironmentSpec, platform: str, previous: Environment | None, cache: Cache
) -> Flake:
    from packjob.build.lock.nix import flakes

    key = "environment.nix"
    kept = previous.flake if previous and previous.inputs.get(key) == spec.inputs[key] else None
    return flakes.pin(spec.project, platform, kept, cache)
