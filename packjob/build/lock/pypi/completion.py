"""Solve the dependency file's packages, and then add those that the job imports besides."""

from collections.abc import Collection, Mapping, Sequence

from packjob import progress
from packjob.build.lock import python_versions
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.files.requirements import Line
from packjob.build.lock.imports import missing, providers
from packjob.build.lock.pypi import solver
from packjob.build.lock.pypi.recovery import Recovery
from packjob.build.lock.pypi.uv import Entry
from packjob.pins import LOCK_FILE, Package

# Up to this minor version, Python's own setuptools is as old as the projects that use it.
_LAST_WITH_OLD_SETUPTOOLS = 8


def solve(
    spec: EnvironmentSpec,
    recovery: Recovery,
    keep: Sequence[Package],
    present: Mapping[str, str],
    modules: Collection[str],
) -> list[Entry]:
    """`present` and `modules` are what the base or conda provides."""
    entries = recovery.solve(keep, present)
    names = {*present, *(entry["name"] for entry in entries)}
    wanted = missing.lines(spec.imports, spec.evidence, names, modules)
    if wanted and not spec.file:  # then the README is the dependency file
        named = (line for line in spec.evidence.pip if line.name in providers.known() - names)
        wanted = list({line.name: line for line in [*named, *wanted]}.values())
    uv = recovery.uv
    is_newer = python_versions.minor_of(uv.target.python) > _LAST_WITH_OLD_SETUPTOOLS
    is_lacking = "setuptools" not in {*names, *(line.name for line in wanted)}
    tools = (
        [Line(LOCK_FILE, missing.SETUPTOOLS)] if uv.cutoff.day and is_newer and is_lacking else []
    )
    if wanted or (tools and entries):
        recovery.add(wanted + tools)
        entries = recovery.solve(keep, present)
    for line in wanted:
        progress.say(f"  adding {line.text}, which {line.file} asks for")
    recovery.report()
    solver.report_unlocked(recovery.uv, entries)
    return entries
