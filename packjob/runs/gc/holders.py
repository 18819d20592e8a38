"""The runs for which the cache keeps files: those that are found, and those that may exist."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packjob import folders
from packjob.errors import PackjobError
from packjob.runs import folder
from packjob.runs.gc import needs
from packjob.runs.gc.needs import Needs, Note
from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.store.cache import Cache


@dataclass
class Holders:
    readable: list[Note] = field(default_factory=list)
    damaged: list[Note] = field(default_factory=list)  # their receipts cannot be read
    missing: list[Note] = field(default_factory=list)  # neither found, nor evidently deleted

    @property
    def every(self) -> list[Note]:
        return [*self.readable, *self.damaged, *self.missing]

    def save(self, cache: Cache) -> None:
        """Replace the cache's notes. The new ones come first, so that a crash loses none."""
        old, new = dict(needs.noted(cache)), {note.key: note for note in self.every}
        for key, note in new.items():
            if old.get(key) != note:
                cache.put_json(needs.KIND, key, note)
        for key in old.keys() - new.keys():
            cache.delete_json(needs.KIND, key)


def find(cache: Cache, projects: Iterable[Path]) -> Holders:
    """Look for runs in these projects, and wherever a run was noted."""
    notes, found = [note for _, note in needs.noted(cache)], Holders()
    homes = {project / folders.RUNS for project in projects} | {n.folder.parent for n in notes}
    present = {note.folder for note in notes if _is_folder(note.folder)}
    for home in homes:
        with suppress(OSError):
            present.update(path.parent for path in home.glob(f"[!.]*/{RunLayout.RECORD}"))
    earlier = {note.key: note for note in notes}
    by_name = {note.folder.name: note.needs for note in notes if note.needs}
    for run in sorted(path for path in present if path.name != folder.LATEST):
        if known := _needs(run):
            found.readable.append(Note.of(run, known))
        else:
            own = earlier.get(Note.of(run, None).key)
            found.damaged.append(Note.of(run, own.needs if own else by_name.get(run.name)))

    # A run that kept its name and the identity of the folder around it has only moved. A note with
    # no identity lists no needs either, so any run of its name is a better guide.
    seen = {(note.folder.name, mark) for note in found.every for mark in (note.identity, None)}
    found.missing = [
        note
        for note in notes
        if (note.folder.name, note.identity) not in seen and not note.is_deleted
    ]
    return found


def _needs(run: Path) -> Needs | None:
    try:
        record = folder.read_record(run)
    except (PackjobError, OSError):
        return None
    is_over = False
    if record.scheduler == "local":
        with suppress(PackjobError, OSError):
            is_over = all(unit.state.is_final for unit in Run(run).status())
    return Needs.of(record, is_over)


def _is_folder(path: Path) -> bool:
    with suppress(OSError):  # its disk does not answer, or a folder above it is closed
        return path.is_dir()
    return False
