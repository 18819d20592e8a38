"""Start a project."""

import os
from pathlib import Path

from packjob import progress
from packjob.build.lock import environment_spec
from packjob.checks import workflow
from packjob.errors import InputError
from packjob.spec.authoring import starter
from packjob.spec.project import FILE, Project


def init(project: Path, *, ci: bool = False) -> list[Path]:
    """Write packjob.yaml, and with `ci` a GitHub workflow. Return the files that were written."""
    project, written = project.resolve(), []
    if ci:
        written.append(workflow.write(project))
        path = os.path.relpath(written[0], project)
        progress.say(f"Wrote {path}. Run `packjob lock`, and commit both files.")
    if os.path.lexists(project / FILE):
        if ci:
            return written
        raise InputError(f"{FILE} exists already. Edit it, or remove it to start again.")
    loaded = Project.load(project)
    spec = environment_spec.gather(loaded)
    starter.write(loaded, None if spec.file == spec.name else spec.file)
    progress.say(f"Wrote {FILE}. Try it with `packjob run`.")
    return [*written, project / FILE]
