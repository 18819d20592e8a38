"""Check that an environment builds to the same bytes, and list what that does not cover."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import progress
from packjob.build.image.build import build
from packjob.build.lock import environment_spec, tools
from packjob.build.lock.sources import Sources
from packjob.checks import files, rebuild
from packjob.checks.files import Difference
from packjob.errors import PackjobError
from packjob.pins import Environment
from packjob.runs import code_versions, folder, snapshots
from packjob.runs.record import RunRecord
from packjob.spec.paths import Mount, is_inside
from packjob.spec.project import Project
from packjob.store.cache import Cache
from packjob.store.oci import Image
from packjob.submission.restore import images


@dataclass(frozen=True)
class Verdict:
    digest: str  # of the second build
    expected: str
    differences: list[Difference]
    failures: list[str]  # empty if it is verified
    unpinned: list[str]  # what the job depends on that a rebuild cannot check
    outputs: list[Difference] | None = None  # None: the job was not run


@dataclass(frozen=True)
class Verification:
    verdicts: dict[str, Verdict]  # by environment

    @property
    def overall(self) -> Verdict:
        """Combine the findings of all environments, with the digests of the first."""
        first, *others = verdicts = self.verdicts.values()
        if not others:
            return first
        return replace(
            first,
            differences=[found for each in verdicts for found in each.differences],
            failures=[f"{name}: {why}" for name, v in self.verdicts.items() for why in v.failures],
            unpinned=list(dict.fromkeys(line for each in verdicts for line in each.unpinned)),
        )


def environment(sources: Sources, expected: str | None, mounts: list[Mount]) -> Verdict:
    """Rebuild the image, and compare it with the `expected` digest or else with the first build."""
    locked, cache = sources.locked, sources.cache

    def first() -> Image:
        return build(sources.spec, locked, cache)

    wanted = expected or first().digest
    progress.say("Building again from the pinned archives, under other conditions")
    with rebuild.again(sources) as second:
        digest, differences, failures = second[0].digest, [], []
        if digest != wanted:
            # If the expected image is not cached, compare with a local build, which may differ too.
            known = Image.cached(cache, wanted) or first()
            differences = files.between_images((known, cache), second)
            failures.append(f"the rebuild gave {digest}, and {wanted} was expected")
            if not differences:
                failures.append("two builds agree here, so that image came from another lock")
    if locked.base and locked.base.is_built_here:
        failures.append(
            f"{locked.base.name} cannot be rebuilt bit for bit, so only the layers above it were "
            "checked. Push its image, and name that as environment.base"
        )
    return Verdict(digest, wanted, differences, failures, list(_unpinned(locked, mounts)))


def past_run(run: Path, cache: Cache) -> dict[str, Verdict]:
    """Verify each environment of a run from the run's own locks and code, not the project's."""
    parts, verdicts = list(code_versions.split(folder.read_record(run)).values()), {}
    for part in parts:
        code = f", code {snapshots.short_hash(run, part.code)}" if parts[1:] else ""
        for name, verdict in _of_code(run, part, cache).items():
            # The files are the same if only the lock was upgraded.
            image = f", image {verdict.expected}" if name + code in verdicts else ""
            verdicts[name + code + image] = verdict
    return verdicts


def _of_code(run: Path, record: RunRecord, cache: Cache) -> dict[str, Verdict]:
    verdicts = {}
    with images.unpacked_snapshot(snapshots.path(run, record.snapshot), cache) as project:
        pairs = zip(
            record.units,
            environment_spec.of_units(Project.load(project), record.plan),
            strict=True,
        )
        for (index, digest), spec in {(u.lock, u.image): spec for u, spec in pairs}.items():
            sources = Sources(spec, locked := record.locks[index], cache)
            try:
                verdicts[locked.name] = environment(sources, digest, record.plan.mounts)
            except PackjobError as error:
                raise PackjobError(f"run {record.run} cannot be rebuilt: {error}") from None
    return verdicts


def _unpinned(locked: Environment, mounts: list[Mount]) -> Iterator[str]:
    for mount in mounts:
        yield f"the mount {mount.source} is not pinned: the job sees whatever is there"
    if locked.base and not locked.base.is_built_here:
        yield f"the base {locked.base.name} is pinned but not rebuilt: its registry must keep it"
    if locked.flake:
        yield "what the flake takes from a binary cache is pinned, but not rebuilt"
    for package in locked.of("local"):
        if not is_inside(package.file):
            yield f"{package.file} is pinned, but lies outside the project: keep a copy"
    if locked.builds and not tools.has_clock(locked):
        yield "source builds saw the true date: another needs packjob's Python and x86-64 Linux"
