"""A past run's images: from the cache, or else built again from its own locks and code."""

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


def images(
    receipt: RunRecord, code: Blob, project: Path, cache: Cache, must_match: bool = False
) -> dict[str, Image]:
    """By their recorded digests. Today's `project` may lend files, which their pins vouch for."""
    found, pairs = {}, zip(receipt.units, receipt.plan.units, strict=True)
    for digest, (record, unit) in {pair[0].image: pair for pair in pairs}.items():
        if not (image := Image.cached(cache, digest)):
            progress.say(f"Building the image of run {receipt.run} again, from its own lock")
            plan, locked = replace(receipt.plan, units=[unit]), receipt.locks[record.lock]
            try:
                with thawed(cache.path(code.sha256), cache) as then:
                    image = _rebuilt(plan, locked, then, project, cache)
            except PackjobError as error:
                raise PackjobError(f"run {receipt.run} cannot be rebuilt: {error}") from None
            _compare(image, digest, record.content, receipt.run, must_match)
        found[digest] = image
    return found


def is_cached(receipt: RunRecord, cache: Cache) -> bool:
    return all(Image.cached(cache, digest) for digest in {unit.image for unit in receipt.units})


def check_own(receipt: RunRecord, cache: Cache) -> None:
    """A build reads dependency files outside the sandbox, with the user's variables and logins."""
    if receipt.origin and (file := receipt.origin.file) and not is_cached(receipt, cache):
        raise InputError(
            f"the image of run {receipt.run} came from {file}, and is no longer in packjob's "
            "cache. Bring it back with `packjob rerun FILE --dry-run`, or let the file's lock be "
            f"built with `packjob rerun {receipt.run} --trust --dry-run`."
        )


@contextmanager
def thawed(code: Path, cache: Cache) -> Iterator[Path]:
    """A snapshot as a project's folder, for the length of the block."""
    with cache.workspace() as scratch:
        with (
            code.open("rb") as file,
            entries.explain_errors(str(code), "Restore it, or submit anew."),
        ):
            unpack.extract_snapshot(chunks(file), folder := scratch / "project")
        yield folder


def _rebuilt(plan: Plan, locked: Environment, then: Path, now: Path, cache: Cache) -> Image:
    """A snapshot lacks what lies outside the project, and what its ignore files name."""
    for package in locked.of("local"):
        for folder in (then, now):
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
        return _built(plan, locked, then, cache)
    except InputError as first:
        try:
            return _built(plan, locked, now, cache)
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
    told = f"the image came out as {image.digest}, and differs from {digest}, which run {run} had"
    if must_match:
        raise PackjobError(f"{told}. `packjob rerun {run}` makes a new run with it.")
    progress.say(f"Warning: {told}. The results may differ too.")
