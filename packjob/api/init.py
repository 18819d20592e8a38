"""Start a project."""

import os
from pathlib import Path

from packjob import progress
from packjob.build.lock import environment_spec
from packjob.checks import workflow
from packjob.errors import InputError
from packjob.spec.authoring import starter
from packjob.spec.project import FILE, Project


def init(project: Path, *, ci: bool = False, ci_source: str | None = None) -> list[Path]:
    """Write packjob.yaml, and with `ci` a GitHub workflow. Return the files that were written.

    The workflow gives `ci_source` to pip to install packjob.
    """
    project = project.resolve()
    if written := workflow.write(project, ci_source) if ci or ci_source else []:
        names = " and ".join(os.path.relpath(path, project) for path in written)
        progress.say(f"Wrote {names}. Run `packjob lock`, and commit the new files.")
    if os.path.lexists(project / FILE):
        if written:
            return written
        raise InputError(f"{FILE} exists already. Edit it, or remove it to start again.")
    loaded = Project.load(project)
    spec = environment_spec.gather(loaded)
    starter.write(loaded, None if spec.file == spec.name else spec.file)
    progress.say(f"Wrote {FILE}. Try it with `packjob run`.")
    return [*written, project / FILE]
