"""Build a lock's image, and make sure that the job's imports work in it."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from packjob import folders, git, progress, records
from packjob.build.image.build import build
from packjob.build.lock import lockfile
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.imports import own_modules
from packjob.errors import PackjobError, SourceBuildError
from packjob.pins import Environment
from packjob.store.cache import Cache

if TYPE_CHECKING:
    from packjob.build.image.import_check import Failure

MAX_SHOWN = 5


def lock(
    spec: EnvironmentSpec,
    locked: Environment,
    cache: Cache,
    *,
    nix: bool,
    may_change: bool = True,
    may_refuse: bool = True,
) -> Environment:
    """Return the lock, repaired and saved if an import failed. Report what still fails.

    A lock of layer format 1 is neither changed nor refused, because it predates this check.
    """
    uses = [use for use in spec.imports.uses if not use.imported.is_deferred]
    if not uses:
        return locked

    from packjob.build.image import import_check
    from packjob.build.lock import tools

    if cause := tools.why_no_sandbox(locked.platform, cache):
        progress.say(f"The job's imports are not tried: {cause}.")
        return locked

    def check(candidate: Environment) -> "list[Failure]":
        image = build(spec, lockfile.as_nix(candidate, nix), cache)
        found = import_check.failures(uses, image, cache)
        return [failure for failure in found if not _is_the_jobs(failure, spec, candidate)]

    is_new = locked.layer_format > 1
    try:
        failures = check(locked)
    except SourceBuildError as error:
        if not (may_change and is_new):
            raise
        locked = _without_unbuildable(error, spec, locked, cache)
        return lock(spec, locked, cache, nix=nix, may_refuse=may_refuse)
    if failures and may_change and is_new:
        locked, failures = _repaired(spec, locked, failures, check, cache)
    if failures:
        is_certain = any(_is_certain(failure, spec) for failure in failures)
        if is_certain and may_refuse and is_new:
            raise PackjobError(_report(failures, spec, locked))
        progress.say(f"Warning: {_report(failures, spec, locked)}")
    return locked


def _without_unbuildable(
    error: SourceBuildError, spec: EnvironmentSpec, locked: Environment, cache: Cache
) -> Environment:
    """Lock again without the package that failed to build.

    A lock that git tracks may build on another machine, so it stays as it is.
    """
    from packjob.build.lock import choices, unbuildable

    if spec.folder / lockfile.FILE in git.tracked(spec.folder):
        raise error
    fewer = unbuildable.without(error, spec, choices.of(spec, locked, upgrade=False))
    lockfile.save(spec, locked := lockfile.draft(spec, locked.platform, locked, fewer, cache))
    return locked


def _repaired(
    spec: EnvironmentSpec,
    locked: Environment,
    failures: "list[Failure]",
    check: "Callable[[Environment], list[Failure]]",
    cache: Cache,
) -> "tuple[Environment, list[Failure]]":
    from packjob.build.image import import_repair

    path = spec.folder / lockfile.FILE
    if cache.get_json("repairs", _key(path, failures)):
        return locked, failures  # all of this was tried before
    repair = import_repair.Repair(spec, cache, check)
    attempt = repair.with_additions(import_repair.Attempt(locked, failures))
    # These change pins, so they are only for a lock that nobody has used or shared.
    is_used = (spec.folder / folders.RUNS).exists() or path in git.tracked(spec.folder)
    if not is_used:
        attempt = repair.with_later_pins(attempt)
    if not (is_used or spec.keys.as_of) and import_repair.may_help(attempt.failures):
        attempt = repair.on_other_days(attempt)
    if attempt.locked != locked:
        lockfile.save(spec, attempt.locked)
    cache.put_json("repairs", _key(path, attempt.failures), True)
    return attempt.locked, attempt.failures


def _key(lock_file: Path, failures: "list[Failure]") -> str:
    errors = [failure.error for failure in failures]
    return records.fingerprint([str(lock_file), lock_file.stat().st_mtime_ns, errors])


def _is_the_jobs(failure: "Failure", spec: EnvironmentSpec, locked: Environment) -> bool:
    """Return whether the missing module comes with the job, as an editable library does."""
    top = failure.missing.partition(".")[0]
    folders = [spec.folder / package.folder for package in locked.own if top]
    is_own = any(own_modules.has(root, top) for each in folders for root in (each, each / "src"))
    return is_own or top in spec.keys.ignore_imports


def _is_certain(failure: "Failure", spec: EnvironmentSpec) -> bool:
    is_unknown = failure.missing == failure.use.imported.top
    has_script = any(program.name.endswith(".sh") for program in spec.programs or ())
    return not (is_unknown and (spec.has_other_code or has_script or spec.imports.changes_the_path))


def _report(failures: "list[Failure]", spec: EnvironmentSpec, locked: Environment) -> str:
    by_error = {failure.error: failure for failure in reversed(failures)}
    shown = [failure for failure in failures if failure in by_error.values()][:MAX_SHOWN]
    lines = [f"  {f.use.place}: {f.use.imported.statement}: {f.error[:500]}" for f in shown]
    file = spec.file or "a requirements.txt"
    if names := sorted({f.missing for f in shown if f.missing and "." not in f.missing}):
        remedy = f"Add the package that provides {', '.join(names)} to {file}."
    elif any("cannot open shared object file" in failure.error for failure in shown):
        remedy = "Add the library's package to environment.system or environment.conda."
    else:
        now = f", which is now {locked.as_of}" if locked.as_of else ""
        remedy = f"Pin another version in {file}, or set environment.as_of to another day{now}."
    return "\n".join(
        [
            "the job's imports fail in its image:",
            *lines,
            f"{remedy} If the job can do without the check, list the module in "
            "environment.ignore_imports.",
        ]
    )
