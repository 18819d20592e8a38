"""Write the packjob.yaml for `packjob init`."""

import re
import shlex
import sys
from pathlib import Path
from string import Template

import yaml

from packjob import atomic
from packjob.spec.project import FILE, Project


def write(project: Project, dependency_file: str | None) -> None:
    script = project.default_script
    command = _scalar(shlex.join(["python", script or "train.py"]))
    requirements = _scalar(dependency_file or "requirements.txt")
    text = Template(Path(__file__).with_name("starter.yaml").read_text()).substitute(
        name=_scalar(project.name),
        command=f"{'' if script else '# '}command: {command}",
        requirements=f"{'' if dependency_file else '# '}requirements: {requirements}",
    )
    atomic.write(project.folder / FILE, text)


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"\w([\w ./-]*\w)?", text) and text != "null"
    if is_plain:
        return text
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=sys.maxsize).rstrip()
