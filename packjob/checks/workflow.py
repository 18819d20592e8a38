"""The GitHub workflow that `packjob init --ci` writes."""

import json
import os
from pathlib import Path
from string import Template

from packjob import __version__, atomic, git
from packjob.errors import InputError


def write(project: Path) -> Path:
    """GitHub reads workflows only at the top of a repository, which may hold several projects."""
    top = git.top(project)
    inner = project.relative_to(top)
    path = top / ".github/workflows" / f"{'-'.join(['packjob', *inner.parts])}.yml"
    if os.path.lexists(path):
        raise InputError(f"{path} exists already. Edit it, or remove it to start again.")
    # GitHub would work out an expression in the folder's name, also within quotes.
    directory = json.dumps(str(inner).replace("${{", "${{ '${{' }}"), ensure_ascii=False)
    template = Template(Path(__file__).with_name("workflow.yml").read_text())
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic.write(path, template.substitute(version=__version__, directory=directory))
    return path
