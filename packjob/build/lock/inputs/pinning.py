"""Keep the pins of a project's inputs in packjob.lock."""

from collections.abc import Sequence
from pathlib import Path

from packjob import progress
from packjob.build.lock import lockfile
from packjob.errors import PackjobError
from packjob.pins import PinnedInput
from packjob.spec import hub_paths, paths
from packjob.store.cache import Cache


def check(project: Path, inputs: Sequence[str]) -> None:
    """Raise an error if an input needs a pin and has none."""
    if wanted := list(filter(paths.is_pinned, inputs)):
        known = {pinned.source for pinned in lockfile.read_inputs(project)}
        if missing := [source for source in wanted if source not in known]:
            listing = "".join(f"\n  added the input {source}" for source in missing)
            raise PackjobError(
                f"{lockfile.FILE} is stale:{listing}\nRun `packjob lock` and commit it."
            )


def ensure(
    project: Path, inputs: Sequence[str], cache: Cache, upgrade: bool = False, prune: bool = False
) -> list[PinnedInput]:
    """Return the pins of the inputs that need one, adding those that the lock lacks.

    `prune` drops the pins of other inputs, and `upgrade` drops all.
    """
    if not ((wanted := list(filter(paths.is_pinned, inputs))) or upgrade or prune):
        return []
    stored = lockfile.read_inputs(project)
    known = {it.source: it for it in stored if not upgrade and (it.source in wanted or not prune)}
    for source in (source for source in wanted if source not in known):
        from packjob.build.lock.inputs import files

        progress.say(f"Locking the input {source}")
        known[source] = pinned = files.pin(source, cache, _shared_commit(source, known))
        at = f" at commit {pinned.commit[:12]}" if pinned.commit else ""
        progress.say(f"  {progress.counted(len(pinned.files), 'file')}{at}")
    if (pins := [known[source] for source in sorted(known)]) != stored:
        lockfile.save_inputs(project, pins)
    return [known[source] for source in wanted]


def _shared_commit(source: str, known: dict[str, PinnedInput]) -> str | None:
    """Two paths within one revision of a repository come from the same commit."""
    if own := hub_paths.of(source):
        for other, pinned in known.items():
            if (theirs := hub_paths.of(other)) and theirs.version == own.version:
                return pinned.commit
    return None
