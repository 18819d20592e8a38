"""Choose an environment's Python, and lock it together with the conda packages."""

import functools
from dataclasses import replace

from packjob.agent.protocol import PREFIX
from packjob.build.lock import python_versions
from packjob.build.lock.base.inspection import BasePython
from packjob.build.lock.debian import system
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.build.lock.pypi import wheel_counts
from packjob.build.lock.pypi.uv import Uv
from packjob.build.lock.python_versions import Patches
from packjob.build.lock.target import MUSL
from packjob.errors import InputError
from packjob.pins import Base, Environment, Package, Python


def is_named_by_conda(requested: Requirements) -> bool:
    return any(line.name == "python" and line.text != "python" for line in requested.conda)


def from_conda(
    uv: Uv,
    minors: list[Patches],
    wanted: list[Line],
    earlier: Environment | None,
    base: Base | None,
) -> tuple[Python, list[Package]]:
    """`wanted` are the requirements that the job's imports may add."""
    requested, kept = uv.requested, earlier.python.version if earlier else None
    previous = earlier if earlier and earlier.platform == uv.target.platform else None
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
    if not is_named_by_conda(requested):
        lacking = functools.partial(wheel_counts.lacking, uv, wanted)
        first = python_versions.as_conda_spec(
            same[0] if same else python_versions.best(minors, lacking)
        )
        specs = list(dict.fromkeys([*([f"python =={kept}"] if same else []), first, *specs]))
    keep = previous.of("conda") if previous else []
    # Python alone is taken at its latest patch.
    day = uv.cutoff.day if any(x.name not in ("python", "pip") for x in requested.conda) else None
    return environment.resolve(requested, specs, uv.target, keep, uv.folder, uv.cache, day)


def from_base(
    base: Base, found: BasePython, patches: Patches, uv: Uv, previous: Environment | None
) -> Python:
    """Use the base's Python. Any CPython of the same minor version can compile its bytecode."""
    if previous and previous.base == base and previous.python.kept:
        return previous.python

    from packjob.build.lock.conda import environment

    target = replace(uv.target, libc=system.definition().glibc)
    wanted = python_versions.as_conda_spec(patches)
    compiler, _ = environment.resolve(Requirements(), [wanted], target, [], uv.folder, uv.cache)
    # On an image of packjob's, that folder already has the base's packages.
    is_taken = f"/{found.site}" == f"{PREFIX}/{compiler.site_packages}"
    suffix = f"-{base.digest[-8:]}" if is_taken else ""
    return Python(compiler.version, compiler.site_packages + suffix, kept=found.path)
