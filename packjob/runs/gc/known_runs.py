"""Find the runs for which the cache keeps files, including those that may have moved."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packjob import folders, progress
from packjob.errors import PackjobError
from packjob.runs import folder
from packjob.runs.gc import run_index
from packjob.runs.gc.run_index import IndexEntry, References
from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.store.cache import Cache


@dataclass
class KnownRuns:
    readable: list[IndexEntry] = field(default_factory=list)
    damaged: list[IndexEntry] = field(default_factory=list)  # their run.json cannot be read
    missing: list[IndexEntry] = field(default_factory=list)  # not found, but maybe not deleted

    @property
    def all(self) -> list[IndexEntry]:
        return [*self.readable, *self.damaged, *self.missing]

    @property
    def not_found(self) -> list[IndexEntry]:
        """The missing runs, except those of which a copy is readable."""
        names = {entry.folder.name for entry in self.readable}
        return [entry for entry in self.missing if entry.folder.name not in names]

    def save(self, cache: Cache) -> None:
        """Replace the index. New entries are written first, so that a crash loses none."""
        old, new = dict(run_index.entries(cache)), {entry.key: entry for entry in self.all}
        for key, entry in new.items():
            if old.get(key) != entry:
                cache.put_json(run_index.KIND, key, entry)
        for key in old.keys() - new.keys():
            cache.delete_json(run_index.KIND, key)

    def report(self) -> None:
        """Say what is kept for the damaged and the missing runs."""
        for entry in self.damaged:
            progress.say(
                f"{entry.folder / RunLayout.RECORD} cannot be read. "
                f"Keeping {_describe_kept([entry])}. Restore the file, or remove the run's folder."
            )
        missing = self.not_found
        for parent in sorted({entry.folder.parent for entry in missing}):
            indexed = [entry for entry in missing if entry.folder.parent == parent]
            count = progress.counted(len(indexed), "run")
            progress.say(f"{parent}: {count} not found. Keeping {_describe_kept(indexed)}.")
        if missing:
            progress.say(
                "If a project has moved, run `packjob gc` in its new folder. "
                "If these runs are deleted, run `packjob gc --forget-missing`."
            )


def find(cache: Cache, projects: Iterable[Path]) -> KnownRuns:
    """Look for runs in these projects, and wherever the index has one."""
    indexed, found = [entry for _, entry in run_index.entries(cache)], KnownRuns()
    parents = {project / folders.RUNS for project in projects} | {n.folder.parent for n in indexed}
    present = {entry.folder for entry in indexed if _is_folder(entry.folder)}
    for parent in parents:
        with suppress(OSError):
            present.update(path.parent for path in parent.glob(f"[!.]*/{RunLayout.RECORD}"))
    earlier = {entry.key: entry for entry in indexed}
    by_name = {entry.folder.name: entry.needs for entry in indexed if entry.needs}
    for run in sorted(path for path in present if path.name != folder.LATEST):
        if known := _references(run):
            found.readable.append(IndexEntry.of(run, known))
        else:
            own = earlier.get(IndexEntry.of(run, None).key)
            found.damaged.append(IndexEntry.of(run, own.needs if own else by_name.get(run.name)))

    # A run that kept its name and its parent folder's identity has only moved. An entry with
    # no identity lists no references either, so any run of its name is a better guide.
    seen = {(entry.folder.name, mark) for entry in found.all for mark in (entry.identity, None)}
    found.missing = [
        entry
        for entry in indexed
        if (entry.folder.name, entry.identity) not in seen and not entry.is_deleted
    ]
    return found


def _references(run: Path) -> References | None:
    try:
        record = folder.read_record(run)
    except (PackjobError, OSError):
        return None
    has_ended = False
    if record.is_local:
        with suppress(PackjobError, OSError):
            has_ended = all(unit.state.is_final for unit in Run(run).status())
    return References.of(record, has_ended)


def _is_folder(path: Path) -> bool:
    with suppress(OSError):  # its disk does not answer, or a folder above it may not be read
        return path.is_dir()
    return False


def _describe_kept(indexed: list[IndexEntry]) -> str:
    if all(entry.needs for entry in indexed):
        return "the inputs, checkpoints and images"
    return "all inputs, checkpoints and images, since it is not known which are needed"
