"""Turn an existing submit file or batch script into packjob.yaml."""

import contextlib
import os
from pathlib import Path

from packjob import atomic
from packjob.errors import InputError
from packjob.importers import importing
from packjob.importers.importing import Imported
from packjob.spec.project import FILE


def import_job(
    project: Path, file: Path, *, force: bool = False, dry_run: bool = False
) -> Imported:
    """Translate `file`, a path relative to the project, and write the result unless `dry_run`."""
    if os.path.lexists(project / FILE) and not (force or dry_run):
        raise InputError(f"{FILE} exists already. Replace it with --force, or see --dry-run.")
    with contextlib.chdir(project):  # as for a scheduler, the file's paths start in this folder
        imported = importing.read(file)
    if not dry_run:
        atomic.write(project / FILE, imported.text)
    return imported
