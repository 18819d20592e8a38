"""Point a script's names for its own folder, and for a scratch folder, to those of the job."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from packjob.agent.protocol import PROJECT_VARIABLE
from packjob.spec.command_text import HOLE, open_quotes

MAX_FILES = 100
MAX_BYTES = 1 << 20

_SUBMIT_NAMES = ("SLURM_SUBMIT_DIR", "LS_SUBCWD")
_SCRATCH_NAMES = ("SLURM_TMPDIR", "SLURM_SCRATCH", "LOCAL_SCRATCH", "__LSF_JOB_TMPDIR__")
_PROJECT = f"${{{PROJECT_VARIABLE}}}"
_SCRIPT = re.compile(r"(?:\$\w++|(?<![\w./$-]))/?([\w./-]+\.(?:sh|bash|py))\b")

SUBMIT_FOLDER = rf"\$\{{?(?:{'|'.join([*_SUBMIT_NAMES, PROJECT_VARIABLE])})(?::[-?][^{{}}]*)?\}}?"


def project_paths() -> re.Pattern[str]:
    """Match the ways to write the current folder as an absolute path."""
    folders = {Path.cwd()}
    if (logical := Path(os.environ.get("PWD", ""))).is_absolute() and logical.resolve() in folders:
        folders.add(logical)
    homes = {Path.home(), Path.home().resolve()}
    forms = [re.escape(str(folder)) for folder in folders if folder.name]
    for folder in folders:
        for home in filter(folder.is_relative_to, homes):
            forms.append(r"(?:~|\$HOME|\$\{HOME\})" + re.escape(str(folder)[len(str(home)) :]))
    pattern = "|".join(forms).replace(re.escape(f"/{Path.home().name}/"), _user_folder())
    return re.compile(rf"""(?<![^\s=:,("'<>])(?:{pattern or "(?!)"})(?![^\s/:,;)"'])""")


def _user_folder() -> str:
    return rf"/(?:{re.escape(Path.home().name)}|\$USER|\$\{{USER\}})/"


def with_project_variable(script: str, paths: re.Pattern[str]) -> str:
    """Replace the project's path with the variable that holds the job's working folder."""
    masked = paths.sub(HOLE, script)
    quotes = iter(open_quotes(masked))
    return re.sub(HOLE, lambda _: f"'\"{_PROJECT}\"'" if next(quotes) == "'" else _PROJECT, masked)


def exports(script: str) -> str:
    """Return lines that set the scheduler's folders, if the script or a file it names uses them."""
    used = "\n".join([script, *_named_scripts(script)])
    values = dict.fromkeys(_SUBMIT_NAMES, "$PWD") | dict.fromkeys(_SCRATCH_NAMES, "$TMPDIR")
    return "".join(f"export {name}={value}\n" for name, value in values.items() if name in used)


def _named_scripts(script: str) -> Iterator[str]:
    """Yield the text of the project's scripts that this one names, and of those that they name."""
    names = list(dict.fromkeys(_SCRIPT.findall(script)))
    for number, name in enumerate(names):
        if number < MAX_FILES and os.path.isfile(name) and os.access(name, os.R_OK):  # noqa: PTH113
            with Path(name).open(errors="replace") as file:
                yield (text := file.read(MAX_BYTES))
            names += [each for each in dict.fromkeys(_SCRIPT.findall(text)) if each not in names]
