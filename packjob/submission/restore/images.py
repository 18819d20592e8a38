"""Get a past run's images from the cache, or build them again from its own locks and code."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from packjob import progress
from packjob.build.archives import entries, unpack
from packjob.build.image.build import build
from packjob.build.lock import environment_spec, local
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.errors import InputError, PackjobError
from packjob.pins import Environment
from packjob.runs.record import RunRecord
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.store.cache import Blob, Cache, chunks
from packjob.store.oci import Image


def restore_images(
    record: RunRecord, code: Blob, project: Path, cache: Cache, must_match: bool = False
) -> dict[str, Image]:
    """Return the images by their recorded digests. Files from `project` have to match the lock."""
    found, pairs = {}, zip(record.units, record.plan.units, strict=True)
    for digest, (stored, unit) in {pair[0].image: pair for pair in pairs}.items():
        if not (image := Image.cached(cache, digest)):
            progress.say(f"Building the image of run {record.run} again, from its own lock")
            plan, locked = replace(record.plan, units=[unit]), record.locks[stored.lock]
            try:
                with unpacked_snapshot(cache.path(code.sha256), cache) as snapshot:
                    image = _rebuilt(plan, locked, snapshot, project, cache)
            except PackjobError as error:
                raise PackjobError(f"run {record.run} cannot be rebuilt: {error}") from None
            _compare(image, digest, stored.content, record.run, must_match)
        found[digest] = image
    return found


def has_cached_images(record: RunRecord, cache: Cache) -> bool:
    return all(Image.cached(cache, digest) for digest in {unit.image for unit in record.units})


def check_trusted(record: RunRecord, cache: Cache) -> None:
    """Refuse to build the lock of an export that the user has not trusted.

    A build reads dependency files outside the sandbox, with the user's variables and logins.
    """
    if record.origin and (file := record.origin.file) and not has_cached_images(record, cache):
        raise InputError(
            f"the image of run {record.run} came from {file}, and is no longer in packjob's "
            "cache. Load it again with `packjob rerun FILE --dry-run`, or let the file's lock be "
            f"built with `packjob rerun {record.run} --trust --dry-run`."
        )


@contextmanager
def unpacked_snapshot(code: Path, cache: Cache) -> Iterator[Path]:
    """Unpack a snapshot into a temporary folder, which lasts until the block ends."""
    with cache.workspace() as scratch:
        with (
            code.open("rb") as file,
            entries.explain_errors(str(code), "Restore it, or submit again."),
        ):
            unpack.extract_snapshot(chunks(file), folder := scratch / "project")
        yield folder


def _rebuilt(plan: Plan, locked: Environment, snapshot: Path, project: Path, cache: Cache) -> Image:
    """Build from the snapshot, or else from the project, since a snapshot lacks ignored files."""
    for package in locked.of("local"):
        for folder in (snapshot, project):
            if not cache.is_intact(package.sha256):
                with suppress(PackjobError):
                    cache.add(
                        local.content(folder, package.file, local.asks_git(locked)), package.sha256
                    )
        if not cache.is_intact(package.sha256):
            raise InputError(
                f"its package {package.file} is not in its snapshot, and has changed or gone "
                "since. Put that version back."
            )
    try:
        return _built(plan, locked, snapshot, cache)
    except InputError as first:
        try:
            return _built(plan, locked, project, cache)
        except InputError:
            raise first from None


def _built(plan: Plan, locked: Environment, folder: Path, cache: Cache) -> Image:
    project = Project.load(folder)
    try:
        (asked,) = environment_spec.of_units(project, plan)
    except ValueError:
        raise InputError("run.json: its environment's keys are damaged. Restore it.") from None
    return build(asked, _with_base(asked, locked, cache), cache)


def _with_base(asked: EnvironmentSpec, locked: Environment, cache: Cache) -> Environment:
    base = locked.base
    if not base or not base.is_built_here or Image.cached(cache, base.digest):
        return locked
    from packjob.build.lock.base import dockerfile

    made = dockerfile.build(asked.project, locked.platform, cache)
    return replace(locked, base=replace(base, digest=made.digest))


def _compare(image: Image, digest: str, content: str, run: str, must_match: bool) -> None:
    if image.config.digest == content:
        how = "is the same, bit for bit" if image.digest == digest else "has the same content"
        progress.say(f"The image {how}: {image.digest}")
        return
    cause = f"the image was built as {image.digest}, and differs from {digest}, which run {run} had"
    if must_match:
        raise PackjobError(f"{cause}. `packjob rerun {run}` makes a new run with it.")
    progress.say(f"Warning: {cause}. The results may differ too.")
