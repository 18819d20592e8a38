"""Write the GitHub workflow for `packjob init --ci`."""

import json
import os
from pathlib import Path
from string import Template

from packjob import __version__, atomic, git
from packjob.errors import InputError


def write(project: Path) -> Path:
    """Write the workflow at the top of the repository, named after the project's folder.

    GitHub reads workflows only there, and a repository may contain several projects.
    """
    top = git.top(project)
    inner = project.relative_to(top)
    path = top / ".github/workflows" / f"{'-'.join(['packjob', *inner.parts])}.yml"
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Edit it, or remove it to start again.")
    # GitHub would evaluate an expression in the folder's name, even within quotes.
    directory = json.dumps(str(inner).replace("${{", "${{ '${{' }}"), ensure_ascii=False)
    template = Template(Path(__file__).with_name("workflow.yml").read_text())
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic.write(path, template.substitute(version=__version__, directory=directory))
    return path
