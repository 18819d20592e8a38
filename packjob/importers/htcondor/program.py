"""Convert a job's image, command and environment variables."""

import os
import re
import shlex
from pathlib import Path

from packjob.importers import launchers, messages, variables
from packjob.importers.htcondor import quoting, transfers
from packjob.importers.htcondor.description import Description
from packjob.importers.job import COMMAND, Keys
from packjob.spec import commands, paths

_WRAPPER_BYTES = 1 << 16
_UNFILLED = "Its $$( ) is kept as literal text, and is not filled in on the node."
_SETS_UP = re.compile(r"(?m)^\s*(module\s+load|(conda|mamba|source|\.)\s.*activate|uv\s+run)\b")


def keys(job: Description) -> Keys:
    return _image(job) | _command(job) | _environment(job) | transfers.keys(job)


def _image(job: Description) -> Keys:
    if image := job.take("docker_image").strip('"'):
        return {("environment", "base"): image.removeprefix("docker://")}
    if image := job.take("container_image").strip('"'):
        return launchers.base(image, job.line("container_image"), job.notes)
    return {}


def _command(job: Description) -> Keys:
    if line := job.take("shell"):
        return {COMMAND: [*commands.SHELL, line]}
    words = _executable(job) + transfers.redirected(job, job.parsed("arguments", quoting.arguments))
    if not words:
        return {}
    origin = job.line("arguments" if job.take("arguments") else "executable")
    if any("$$(" in word for word in words):
        job.notes.add(origin, _UNFILLED)
    start = job.line("executable") if job.take("executable") else origin
    words, found = launchers.unwrapped(words, start, job.notes)
    if source := transfers.standard_input(job):
        words = [*commands.SHELL, f"{shlex.join(words)} < {shlex.quote(source)}"]
    return found | {COMMAND: words}


def _executable(job: Description) -> list[str]:
    is_sent = transfers.sends_executable(job)
    if not (name := job.take("executable")):
        message = "packjob ignores an image's entry point. Start `command` with its program."
        job.note("docker_image" if job.take("docker_image") else "container_image", message)
        return []
    if Path(name).is_relative_to(Path.cwd()):
        name, is_sent = f"./{Path(name).relative_to(Path.cwd())}", True
    if name.startswith("/"):
        if not launchers.is_in_image(name):
            job.note("executable", "It has to be in the image or a mount, or moved to the project.")
        return [name]
    place = paths.place(name) if name.startswith("../") and is_sent else name
    if not os.path.isfile(name):  # noqa: PTH113 - Path.is_file raises for long names
        is_local = is_sent and "/" not in place and not launchers.is_in_image(place)
        return [f"./{place}" if is_local and not name.endswith(".py") else place]
    with Path(name).open(errors="replace") as file:
        start = file.read(_WRAPPER_BYTES)
    if _SETS_UP.search(start):
        job.note("executable", "This script sets up an environment itself. Take those lines out.")
    if name.endswith(".py"):
        return [place]
    # HTCondor makes its copy executable, but a snapshot keeps the file's mode.
    if not os.access(name, os.X_OK) and start.startswith("#!"):
        return [*start[2:].partition("\n")[0].split(), place]
    return [place if "/" in place else f"./{place}"]


def _environment(job: Description) -> Keys:
    found: Keys = {}
    wanted = re.findall(r"[^\s,;]+", job.take("getenv"))
    named = [n for n in wanted if n.isidentifier() and n.lower() not in ("true", "false", "yes")]
    if [name.lower() for name in wanted] != ["false"] and wanted != named:
        job.note("getenv", messages.INHERITED)
    if named:
        line = job.line("getenv")
        found = variables.keys(variables.inherited(named, line, job.notes), line, job.notes)
    if assigned := job.parsed("environment", quoting.environment):
        found |= variables.keys(assigned, job.line("environment"), job.notes)
        if any("$$(" in value for value in assigned.values()):
            job.note("environment", _UNFILLED)
    return found
