"""Import a job's environment variables, except those that describe a machine or a login."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from packjob import credentials
from packjob.importers import messages, secrets
from packjob.importers.job import Keys, Line, Notes

# They would hide the image's own programs and libraries.
_OF_MACHINE = re.compile(r"PATH|LD_LIBRARY_PATH|PYTHONHOME|VIRTUAL_ENV\w*|_?CONDA_\w+|MODULE\w+")
_OF_APPTAINER = re.compile(r"(APPTAINER|SINGULARITY)(ENV_|_BIND)")
_OF_LOGIN = re.compile(
    r"HOME|USER(NAME)?|LOGNAME|SHELL|SHLVL|(OLD)?PWD|HOST(NAME|TYPE)?|MAIL|(COLOR)?TERM\w*|DISPLAY"
    r"|LANG(UAGE)?|TZ|TMP(DIR)?|EDITOR|VISUAL|PAGER|PS\d|PROMPT\w*|HIST\w+|LESS\w*|LS_COLORS|ENV"
    r"|(MAN|INFO|PYTHON)PATH|LOADEDMODULES|STY|TMUX\w*|MOTD\w*|KRB5\w+|_\w*|which_declare|S_COLORS"
    r"|(LC|SSH|XDG|DBUS|BASH|LMOD|VSCODE|MAMBA|CONDOR|SELINUX|GPG|DEBUGINFOD)_.*"
)


def keys(pairs: Mapping[str, str], line: Line, notes: Notes) -> Keys:
    for name in filter(_OF_MACHINE.fullmatch, pairs):
        notes.add(replace(line, text=name), messages.PACKAGED)
    for name in filter(_OF_APPTAINER.match, pairs):
        notes.add(replace(line, text=name), "It has no effect in the job. Use `env` or `mounts`.")
    return {("env", n): value for n, value in pairs.items() if not _OF_MACHINE.fullmatch(n)}


def listed(text: str, line: Line, notes: Notes) -> dict[str, str]:
    """Parse a list like `ALL,A=1,B`, where a bare name is a variable to inherit."""
    entries = re.findall(r"""\s*([^\s,=]+)(=(?:'[^']*'|"[^"]*"|[^,])*)?""", text)
    names = [name for name, value in entries if not value and name.lower() not in ("none", "nil")]
    if "all" in map(str.lower, names):
        notes.add(line, messages.INHERITED)
    assigned = {name: value[1:].strip("'\"") for name, value in entries if value}
    return inherited([name for name in names if name.lower() != "all"], line, notes) | assigned


def inherited(names: list[str], line: Line, notes: Notes) -> dict[str, str]:
    """Return the variables that the scheduler would have copied from the user's shell."""
    if names:
        notes.add(line, "Its variables have the values of this shell, and are not read again.")
    pairs = {name: os.environ[name] for name in names if name in os.environ}
    unset = (name for name in names if name not in pairs and credentials.is_secret_name(name))
    return pairs | {name: secrets.reference(name) for name in unset}


def without_login(pairs: dict[str, str], line: Line, notes: Notes) -> dict[str, str]:
    """Remove login variables if the list looks like a copy of a whole shell environment."""
    login = list(filter(_OF_LOGIN.fullmatch, pairs))
    if not {"SHELL", "SHLVL", "LOGNAME", "PWD", "USER"} & pairs.keys() or len(login) < 2:
        return pairs
    notes.add(replace(line, text=" ".join(login)), "Left out, as copied from a login by `getenv`.")
    return {name: value for name, value in pairs.items() if name not in login}
