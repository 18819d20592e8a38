"""Create, find and lock the folders of a project's runs, packjob-runs/RUN."""

import difflib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from packjob import atomic, file_locks, folders, progress, records
from packjob.errors import InputError, suggestion
from packjob.runs import listed, location, schema, serialization
from packjob.runs.labels import Labels
from packjob.runs.layout import RunLayout
from packjob.runs.record import MAX_BYTES, RunRecord
from packjob.runs.serialization import RecordWriter

LATEST = "latest"


def new_name() -> str:
    """Return a name that sorts by time, and differs between projects that share a site's store."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


@contextmanager
def create(project: Path, name: str, fill: Callable[[Path], None]) -> Iterator[Path]:
    """Create a run's folder in one step, make it the latest, and lock it for the block."""
    runs = project / folders.RUNS
    # Only its owner may enter it, since the code and the outputs may hold private files.
    (draft := runs / f".{name}").mkdir(mode=0o700, parents=True)
    _restore_index(project)
    with lock(draft):
        try:
            location.claim(draft, runs / name)
            fill(draft)
        except BaseException:
            remove(draft)
            raise
        draft.rename(runs / name)
        atomic.link(runs / LATEST, name)
        yield runs / name


def create_listed(top: Path, record: RunRecord, labels: Labels) -> Path:
    """Create a folder in `listed.folder_of`, with all that the run's status needs."""
    top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    _restore_index(top.parents[2])
    (run := top / record.run).mkdir(mode=0o700, parents=True, exist_ok=True)
    labels.write(run)
    write_record(run, record)
    return run


def remove(run: Path) -> None:
    """Remove a run's folder, and point `latest` at another if need be."""
    shutil.rmtree(run, ignore_errors=True)
    if not (latest := run.with_name(LATEST)).exists():
        latest.unlink(missing_ok=True)
        for other in every(run.parents[1])[-1:]:
            atomic.link(latest, other.name)


@contextmanager
def lock(run: Path) -> Iterator[None]:
    """Let one command at a time change a run. A crash releases the lock."""
    with try_lock(run) as is_free:
        if is_free:
            yield
            return
    progress.say(f"Waiting for another packjob command that is using run {run.name}")
    with (run / RunLayout.LOCK).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def try_lock(run: Path) -> Iterator[bool]:
    with (run / RunLayout.LOCK).open("a") as file:
        remedy = "Move the project to another file system, and list its data under `mounts:`."
        yield file_locks.take(file, fcntl.LOCK_EX | fcntl.LOCK_NB, run.parent, remedy)


def every(project: Path) -> list[Path]:
    """Return the folders of the project's runs, oldest first."""
    _restore_index(project)
    return _listed(project)


def labelled(project: Path) -> dict[str, Path]:
    """Return the runs that have a label, by that label."""
    paths = sorted((project / folders.RUNS).glob(f"[0-9]*/{RunLayout.LABELS}"))
    return {label: path.parent for path in paths if (label := Labels.read(path.parent).label)}


def tagged(project: Path, tags: Sequence[str]) -> list[Path]:
    """Return the runs that have any of the tags, oldest first. A listed run joins the project."""
    others = listed.by_name(project)
    found = with_tags([*every(project), *others.values()], tags)
    return sorted(_adopt(project, it.name, others) if it.name in others else it for it in found)


def with_tags(runs: Sequence[Path], tags: Sequence[str]) -> list[Path]:
    of_runs = {path: Labels.read(path).tags for path in runs}
    known = {tag for each in of_runs.values() for tag in each}
    for tag in (tag for tag in tags if tag not in known):
        remedy = suggestion(tag, known) if known else "Tag one with `packjob submit --tag`."
        raise InputError(f'--tag: no run has the tag "{tag}". {remedy}')
    return [path for path, own in of_runs.items() if set(own) & set(tags)]


def check_label(project: Path, label: str | None) -> None:
    if label and (other := labelled(project).get(label)):
        raise InputError(
            f'run {other.name} has the label "{label}" already. Choose another, or remove that '
            f"run with `packjob rm {label}`."
        )


def _restore_index(project: Path) -> None:
    """Write .gitignore and `latest` again. `git clean` keeps the runs, but removes those two."""
    runs = project / folders.RUNS
    with suppress(OSError):  # there are none, or they are someone else's
        if not (runs / ".gitignore").exists():
            atomic.write(runs / ".gitignore", "*\n")
            for newest in [] if os.path.lexists(runs / LATEST) else _listed(project)[-1:]:
                atomic.link(runs / LATEST, newest.name)


def _listed(project: Path) -> list[Path]:
    return sorted(
        path.parent for path in (project / folders.RUNS).glob(f"[0-9]*/{RunLayout.RECORD}")
    )


def write_record(run: Path, record: RunRecord, writer: RecordWriter | None = None) -> None:
    atomic.write(run / RunLayout.RECORD, (writer or RecordWriter()).dumps(record))


def read_record(run: Path, remedy: str | None = None) -> RunRecord:
    remedy = remedy or f"Restore it in {run}, or remove that folder."
    data = records.read(run / RunLayout.RECORD, schema.Run, schema.VERSION, remedy, MAX_BYTES)
    record = serialization.to_record(data)
    if fault := next(record.faults(), None):
        raise InputError(f"{RunLayout.RECORD}: {fault}. {remedy}")
    return record


def find(project: Path, wanted: str) -> Path:
    """Find a run by its name, its label, the start or the end of its name, or its path.

    A run that `status --site` has listed becomes one of the project's.
    """
    runs = project / folders.RUNS
    if not (name := Path(wanted).name):  # as from a shell variable that is not set
        raise InputError(f'"{wanted}" is not the name of a run. `packjob status --all` lists them.')
    _restore_index(project)
    is_copy = name == LATEST and not (runs / name).is_symlink()
    if not is_copy and (runs / name / RunLayout.RECORD).exists():
        return (runs / name).resolve()
    own, others = [path.name for path in every(project)], listed.by_name(project)
    if not (own or others):
        raise InputError(
            f"{project} has no runs yet. Start one with `packjob submit`, or find those of "
            "another machine with `packjob status --all --site NAME`."
        )
    if name == LATEST and not own:
        raise InputError(f"{project} has no runs of its own. Name one, such as {max(others)}.")
    if name == LATEST:
        return runs / own[-1]
    if name in (by_label := labelled(project)):
        return by_label[name]
    known, labels = [*own, *others], {run: Labels.read(path).label for run, path in others.items()}
    matching = [run for run, label in labels.items() if label == name] or [
        run for run in known if run.startswith(name) or run.endswith(name)
    ]
    if len(matching) == 1:
        return _adopt(project, matching[0], others) if matching[0] in others else runs / matching[0]
    if matching:
        raise InputError(f'"{wanted}" names several runs, such as {" and ".join(matching[-2:])}.')
    by_ending = {run[-len(name) :]: run for run in known}
    by_ending |= {label: label for label in (*by_label, *labels.values()) if label}
    nearest = [by_ending[each] for each in difflib.get_close_matches(name, by_ending, n=1)]
    guess = f'Did you mean "{nearest[0]}"? ' if nearest else ""
    raise InputError(
        f'"{wanted}" is not a run of this project. {guess}`packjob status --all` lists them, '
        "and with --site NAME those of other machines too."
    )


def export_named(project: Path, wanted: str) -> Path | None:
    """Return the file that the name stands for, or None if it is a run's. A label comes first."""
    path = Path(wanted)
    if not (path.is_file() or ".tar" in path.suffixes) or wanted in labelled(project):
        return None
    if not path.is_file():
        raise InputError(f"{wanted}: there is no such file. Name an export, or a run.")
    return path


def _adopt(project: Path, name: str, others: dict[str, Path]) -> Path:
    """Move a listed run among the project's, together with the runs whose results it reuses."""
    source, run = others.pop(name), project / folders.RUNS / name
    record, labels = read_record(source), Labels.read(source)
    for other in record.reused_runs:
        if other in others:
            _adopt(project, other, others)
    listed.complete(source, record)
    if labels.label and (holder := labelled(project).get(labels.label)):
        progress.say(f'Here the label "{labels.label}" stays with run {holder.name}.')
        (source / RunLayout.LABELS).unlink()
        Labels(None, labels.tags).write(source)
    location.claim(source, run)
    source.rename(run)
    if every(project)[-1] == run:
        atomic.link(run.with_name(LATEST), name)
    progress.say(f"Added run {name} of {record.project} from {record.site} to this project")
    return run
