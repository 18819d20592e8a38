"""packjob.lock, kept in step with the project."""

from pathlib import Path

from packjob import progress, records
from packjob.errors import PackjobError
from packjob.lock import wishes
from packjob.lock.pins import Environment, Lock
from packjob.spec.project import Project
from packjob.store.cache import Cache

FILE = "packjob.lock"
VERSION = 1


def current(project: Project) -> Environment:
    """The locked environment, which must be what the project asks for now."""
    locked = read(project.folder)
    if locked is None:
        raise PackjobError(f"{FILE} is missing. Run `packjob lock` and commit it.")
    asked = wishes.gather(project)
    if locked.inputs_sha256 != asked.checksum:
        changes = asked.changes(locked.inputs) or ["its checksum does not fit the project's files"]
        listing = "".join(f"\n  {change}" for change in changes)
        raise PackjobError(f"{FILE} is stale:{listing}\nRun `packjob lock` and commit it.")
    return locked


def ensure(project: Project, cache: Cache, upgrade: bool = False) -> Environment:
    """The locked environment, locked anew if need be. Pins that still fit are kept."""
    asked = wishes.gather(project)
    if asked.file is None:
        progress.say(
            f"Found no dependency file ({' or '.join(wishes.CANDIDATES)}), "
            "so the environment is plain Python."
        )
    locked = read(project.folder)
    if locked and locked.inputs_sha256 == asked.checksum and not upgrade:
        return locked

    from packjob.lock import sources

    others = f" (not {', '.join(asked.passed_over)})" if asked.passed_over else ""
    progress.say(f"Locking {asked.file or 'Python'}{others}")
    environment = sources.resolve(asked, None if upgrade else locked, cache)
    records.write(project.folder / FILE, Lock([environment]), VERSION)
    progress.say(
        f"  Python {environment.python.version}, "
        f"{progress.counted(len(environment.of('pypi')), 'wheel')}, "
        f"Debian {environment.debian.suite}: wrote {FILE}"
    )
    return environment


def read(folder: Path) -> Environment | None:
    if not (folder / FILE).exists():
        return None
    remedy = "Restore it from version control, or delete it and run `packjob lock`."
    environments = records.read(folder / FILE, Lock, VERSION, remedy).environments
    return environments[0] if environments else None
