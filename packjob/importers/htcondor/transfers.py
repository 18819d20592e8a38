"""Convert a job's file transfers. HTCondor flattens input paths, and packjob keeps them."""

import os
import posixpath
import re
from pathlib import Path

from packjob.importers import messages
from packjob.importers.htcondor.description import Description
from packjob.importers.job import Keys
from packjob.spec import paths

# A word with neither a dot nor a slash is probably not a file, as in `--split train`.
_NAMES_A_FILE = re.compile(r"([\w-]+=)?(?=.*[./])(?:\./)?(\w[^/]*)(/.*)?")


def keys(job: Description) -> Keys:
    job.note("initialdir", messages.FOLDER)
    if any(condor_path != place for condor_path, place in _destinations(job)):
        job.note(
            "transfer_input_files",
            "Each input keeps its path, whereas HTCondor put it at the top of the working folder. "
            "Update any script that opens one by its base name.",
        )
    inputs = [_from_project(job, name) for name in _listed(job, "transfer_input_files")]
    if (source := _input(job)) and not source.startswith("/") and source not in inputs:
        inputs.append(source)
    program = job.take("executable")
    if _needs_sending(program) and sends_executable(job) and program not in inputs:
        inputs.append(program)
    outputs = _listed(job, "transfer_output_files")
    checkpoint = _listed(job, "transfer_checkpoint_files")
    if job.take("checkpoint_exit_code"):
        checkpoint = checkpoint or outputs
        job.note(
            "checkpoint_exit_code",
            "Left out: have the job save its `checkpoint` and continue. A non-zero exit fails.",
        )
    found: Keys = {("inputs",): inputs, ("outputs",): outputs, ("checkpoint",): checkpoint}
    return {key: names for key, names in found.items() if names}


def sends_executable(job: Description) -> bool:
    return job.take("transfer_executable").lower() not in ("false", "f", "no", "0")


def standard_input(job: Description) -> str:
    """Return the path of the job's stdin file in its working folder, or "" if it has none."""
    source = _input(job)
    return paths.place(source) if source and not source.startswith("/") else source


def redirected(job: Description, arguments: list[str]) -> list[str]:
    """Rewrite each argument that names an input to the input's path under packjob."""
    destinations = _destinations(job)
    moved = [_redirected(word, destinations) for word in arguments]
    if moved != arguments:
        job.note("arguments", "An argument that names an input now has that input's path.")
    return moved


def _redirected(word: str, destinations: list[tuple[str, str]]) -> str:
    if not (found := _NAMES_A_FILE.fullmatch(word)):
        return word
    option, first, rest = found.groups("")
    for condor_path, place in destinations:
        if condor_path == first:
            return word if place == first else f"{option}{place}{rest}"
        if not condor_path and os.path.lexists(f"{place}/{first}"):
            return f"{option}{place}/{first}{rest}"
    return word


def _destinations(job: Description) -> list[tuple[str, str]]:
    """Return each input's path under HTCondor ("" for a folder's contents) and under packjob."""
    is_flat = job.take("preserve_relative_paths").lower() != "true"
    found = []
    for name in _listed(job, "transfer_input_files"):
        if not paths.is_url(name):
            is_kept = not is_flat and paths.is_inside(posixpath.normpath(name))
            condor_path = posixpath.normpath(name) if is_kept else posixpath.basename(name)
            found.append((condor_path, paths.place(posixpath.normpath(_from_project(job, name)))))
    return found


def _needs_sending(program: str) -> bool:
    """Return whether the snapshot may lack the program: it is outside the project, or compiled and
    so probably ignored by git.
    """
    if program.startswith("../"):
        return True
    if program.startswith("/") or not os.path.isfile(program):  # noqa: PTH113 - long names
        return False
    with Path(program).open("rb") as file:
        return file.read(4) == b"\x7fELF"


def _input(job: Description) -> str:
    name = job.take("input").removeprefix("/dev/null")
    return name and posixpath.normpath(_from_project(job, name))


def _from_project(job: Description, name: str) -> str:
    return name if paths.is_url(name) else posixpath.join(job.take("initialdir"), name)


def _listed(job: Description, command: str) -> list[str]:
    return [name.strip() for name in job.take(command).strip('"').split(",") if name.strip()]
