"""The runs that `status --site` has found on a site, and that the project does not have.

Each has a folder with only its record and its labels, until a command names it.
"""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from packjob import atomic, folders, progress
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord

if TYPE_CHECKING:
    from packjob.transport.base import Transport


_FOLDER = f"{folders.RUNS}/.listed"


class _WrongContentError(Exception):
    pass


def folder_of(project: Path, site: str) -> Path:
    return project / _FOLDER / site


def by_name(project: Path) -> dict[str, Path]:
    found = (path.parent for path in sorted(project.glob(f"{_FOLDER}/*/*/{RunLayout.RECORD}")))
    return {path.name: path for path in found if not (project / folders.RUNS / path.name).exists()}


def complete(run: Path, record: RunRecord) -> None:
    """Add what a run's folder has from its start: the code, and the links to reused units."""
    download_code(run, record)
    for unit in record.units:
        if origin := unit.reused:
            (units := run / RunLayout.UNITS).mkdir(exist_ok=True)
            atomic.link(units / unit.name, RunLayout.link_to_unit(origin.run, origin.unit))


def download_code(run: Path, record: RunRecord) -> None:
    """Put each snapshot where `submit` and `retry --new-code` would have put it."""
    from packjob.backends import registry
    from packjob.runs import site_files

    transport = registry.load(record.scheduler, is_remote=True).reconnect(record.login)
    hashes = [code.snapshot for code in record.codes]
    places = {RunLayout.CODE: hashes[0 if record.is_sweep else -1]}
    if record.earlier_code:
        places |= {RunLayout.snapshot(sha256): sha256 for sha256 in hashes}
    for name, sha256 in places.items():
        if not _has(run / name, sha256):
            try:
                _receive(transport, site_files.snapshot_folder(record), sha256, run / name)
            except _WrongContentError:
                progress.say(
                    f"{record.site} does not have all the code of run {run.name}. Use `diff`, "
                    "`retry`, `rerun` and `export` on the machine that submitted it."
                )


def _has(path: Path, sha256: str) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def _receive(transport: "Transport", folder: str, sha256: str, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    digest = hashlib.sha256()
    with atomic.writing(path) as file:
        for chunk in transport.stream(folder, sha256, 0):
            digest.update(chunk)
            file.write(chunk)
        if digest.hexdigest() != sha256:
            raise _WrongContentError
