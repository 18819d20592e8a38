"""Resolve a project's requirements to pins: the base, Python and conda, wheels, and Debian."""

import functools
from dataclasses import replace

from packjob import progress
from packjob.agent.protocol import PREFIX
from packjob.build.lock import agent_python, cuda, python_versions
from packjob.build.lock.debian import selection, system
from packjob.build.lock.distributions import Distributions
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.files.requirements import Requirements
from packjob.build.lock.pypi import solver
from packjob.build.lock.pypi.repairs import RepairingUv
from packjob.build.lock.pypi.uv import Uv
from packjob.build.lock.target import MUSL, Target
from packjob.errors import InputError
from packjob.pins import LAYER_FORMAT, Base, Environment, Flake, Package, Python
from packjob.store.cache import Cache


def resolve(
    spec: EnvironmentSpec, platform: str, earlier: Environment | None, cache: Cache
) -> Environment:
    """Lock an environment, keeping the pins of `earlier` that fit. It may be another platform's."""
    requested = spec.requirements()
    for repair in requested.repairs:
        progress.say(f"  {repair}")
    previous = earlier if earlier and earlier.platform == platform else None
    flake = _flake(spec, platform, previous, cache) if spec.keys.flake else None
    base, found = None, None
    if spec.keys.base or spec.keys.dockerfile:
        from packjob.build.lock import base_image

        base, contents = base_image.resolve(spec, platform, previous, cache)
        found = contents.python

    target = Target(platform, base.libc if base else system.definition().glibc)
    uv = RepairingUv(requested, spec.folder, target, cache, build_tools=spec.keys.build_tools)
    minors = python_versions.allowed(None if _conda_names_python(requested) else requested.python)
    matching = [
        m for m in minors if found and m[0].startswith(f"{found.minor}.") and not requested.conda
    ]
    conda: list[Package] = []
    present: dict[str, str] = {}
    if base and found and matching:
        python = _kept_python(base, found.path, found.site, matching[0], uv, previous)
        present = found.packages
    else:
        python, conda = _conda(uv, minors, earlier, previous, base)
    locked = Environment(
        spec.name,
        platform,
        python,
        conda,
        base=base,
        variables=requested.variables,
        layer_format=LAYER_FORMAT,
    )

    uv = replace(uv, target=replace(target, python=python.version))
    distributions = Distributions(spec, uv, earlier)
    locked = distributions.add_to(locked, present)
    if not base:
        locked = selection.add_to(spec, locked, previous, cache)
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


def _flake(
    spec: EnvironmentSpec, platform: str, previous: Environment | None, cache: Cache
) -> Flake:
    from packjob.build.lock.nix import flakes

    key = "environment.nix"
    kept = previous.flake if previous and previous.inputs.get(key) == spec.inputs[key] else None
    return flakes.pin(spec.project, platform, kept, cache)


def _conda_names_python(requested: Requirements) -> bool:
    return any(line.name == "python" and line.text != "python" for line in requested.conda)


def _conda(
    uv: Uv,
    minors: list[python_versions.Patches],
    earlier: Environment | None,
    previous: Environment | None,
    base: Base | None,
) -> tuple[Python, list[Package]]:
    requested, kept = uv.requested, earlier.python.version if earlier else None
    if base and base.libc == MUSL:
        raise InputError(
            f"{base.name} is built on musl, where conda's packages and Python do not run. "
            "Choose a base with glibc, or one whose own Python fits and no conda packages."
        )
    same = [patches for patches in minors if kept in patches]
    is_plain = not requested.conda and not requested.channels
    if previous and same and is_plain and previous.interpreter and previous.base == base:
        return previous.python, previous.interpreter

    from packjob.build.lock.conda import environment

    specs = [python_versions.as_conda_spec(*minors)]
    if not _conda_names_python(requested):
        lacking = functools.partial(solver.lacking_wheels, uv)
        first = python_versions.as_conda_spec(
            same[0] if same else python_versions.best(minors, lacking)
        )
        specs = list(dict.fromkeys([*([f"python =={kept}"] if same else []), first, *specs]))
    keep = previous.of("conda") if previous else []
    return environment.resolve(requested, specs, uv.target, keep, uv.folder, uv.cache)


def _kept_python(
    base: Base,
    path: str,
    site: str,
    patches: python_versions.Patches,
    uv: Uv,
    previous: Environment | None,
) -> Python:
    """Use the base's Python. Any CPython of the same minor version can compile its bytecode."""
    if previous and previous.base == base and previous.python.kept:
        return previous.python

    from packjob.build.lock.conda import environment

    target = replace(uv.target, libc=system.definition().glibc)
    wanted = python_versions.as_conda_spec(patches)
    compiler, _ = environment.resolve(Requirements(), [wanted], target, [], uv.folder, uv.cache)
    # On an image of packjob's, that folder already has the base's packages.
    is_taken = f"/{site}" == f"{PREFIX}/{compiler.site_packages}"
    suffix = f"-{base.digest[-8:]}" if is_taken else ""
    return Python(compiler.version, compiler.site_packages + suffix, kept=path)
