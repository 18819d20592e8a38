"""Write the GitHub workflow for `packjob init --ci`."""

import json
import os
from pathlib import Path
from string import Template

from packjob import atomic, git
from packjob.checks import own_wheel
from packjob.errors import InputError, redacted


class _Template(Template):
    delimiter = "@"  # the workflow has dollar signs of its own


def write(project: Path, source: str | None) -> list[Path]:
    """Write the workflow at the top of the repository, named after the project's folder.

    GitHub reads workflows only there, and a repository may contain several projects. The workflow
    installs packjob from `source`, or else from a wheel that is written beside it.
    """
    top = git.top(project)
    inner = project.relative_to(top)
    path = top / ".github/workflows" / f"{'-'.join(['packjob', *inner.parts])}.yml"
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Edit it, or remove it to start again.")
    if source and "://git@" not in source and redacted(source) != source:
        raise InputError("--ci-source: the address has a login, which would be committed. Omit it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    written = [path]
    if not source:
        written.append(wheel := top / ".github" / own_wheel.NAME)
        with atomic.writing(wheel) as file:
            file.write(own_wheel.content())
        source = str(wheel.relative_to(top))
    template = _Template(Path(__file__).with_name("workflow.yml").read_text())
    atomic.write(path, template.substitute(directory=_text(str(inner)), source=_text(source)))
    return written


def _text(value: str) -> str:
    """Quote a value. GitHub would evaluate an expression in it, even within quotes."""
    return json.dumps(value.replace("${{", "${{ '${{' }}"), ensure_ascii=False)
