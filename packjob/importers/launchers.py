"""Remove launchers such as srun or `uv run` from a command, since packjob does their work."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packjob.importers import launcher_options, layouts, messages
from packjob.importers.job import Keys, Line, Notes
from packjob.importers.layouts import Layout

_PYTHON = re.compile(r"python[\d.]*|torchrun|accelerate|deepspeed")
_IN_IMAGE = re.compile(rf"(/usr)?/bin/.*|(.*/)?({_PYTHON.pattern}|bash|sh|uv|conda|Rscript|julia)")

_PROGRAM = re.compile(r"\./.*|\$.*|.*\.(py|sh|x|exe)")

_MPI = ("mpirun", "mpiexec", "mpiexec.hydra", "mpirun.openmpi", "mpirun.mpich", "orterun", "ibrun")
_UNREADABLE = ("jsrun", "lrun", "aprun")
_LAUNCHERS = {
    "srun": launcher_options.TASKS,
    "blaunch": "-z -u",
    **dict.fromkeys([*_MPI, *_UNREADABLE], launcher_options.RANKS),
    **dict.fromkeys(["apptainer exec", "singularity exec"], launcher_options.CONTAINER),
    **dict.fromkeys(["apptainer run", "singularity run"], launcher_options.CONTAINER),
    **{
        f"{tool} run": launcher_options.ENVIRONMENT
        for tool in ("uv", "conda", "mamba", "micromamba", "poetry", "pipenv", "pixi", "pdm")
    },
}
_PARALLEL = ("srun", "blaunch", *_MPI)
# These stay, and the command that they run may have a launcher.
_WRAPPERS = {
    **dict.fromkeys(["eval", "exec", "nohup", "taskset"], ""),
    "time": "-o -f",
    "timeout": "-s -k --signal --kill-after",
    "nice": "-n",
    "env": "-u",
    "stdbuf": "-i -o -e",
    "numactl": "-N -m -C",
}


@dataclass(frozen=True)
class Launch:
    length: int  # the number of leading words to replace
    kept: list[int]  # the positions of those among them that stay, such as `time`
    replacement: list[str]
    keys: Keys
    layout: Layout | None  # None: no launcher starts tasks


def is_in_image(program: str) -> bool:
    """Return whether an image normally has the program, or an equivalent."""
    return bool(_IN_IMAGE.fullmatch(program))


def base(image: str, line: Line, notes: Notes) -> Keys:
    is_file = re.search(r"^[/.~$]|\.(sif|simg|img|sqsh)$|/$|://", image) or ":" not in image
    if image.startswith("docker://") or not is_file:
        return {("environment", "base"): image.removeprefix("docker://").replace("#", "/")}
    notes.add(line, messages.IMAGE_FILE)
    return {}


def unwrapped(words: list[str], line: Line, notes: Notes) -> tuple[list[str], Keys]:
    found = launch(words, line, notes)
    return [*(words[n] for n in found.kept), *found.replacement, *words[found.length :]], found.keys


def launch(words: Sequence[str], line: Line, notes: Notes) -> Launch:
    start, kept, keys, layout, is_module = 0, list[int](), Keys(), None, False
    while True:
        wrapped = _after_wrappers(words, start)
        kept += range(start, wrapped)
        start = wrapped
        if not (name := _launcher(words[start:])):
            break
        if name in _UNREADABLE:
            raise line.error(
                f"packjob cannot read {name}'s options. Request the tasks in the directives, "
                f"use mpirun instead of {name}, and import again."
            )
        options, end = launcher_options.read(
            words, start + len(name.split()), _LAUNCHERS[name].split()
        )
        is_container = _LAUNCHERS[name] is launcher_options.CONTAINER
        following = end + 1 if is_container else end  # the image comes before the program
        if following >= len(words) or words[following].startswith("-"):
            break
        launcher_line = replace(line, text=" ".join(words[start:following]))
        if name in _PARALLEL:
            _check_program(name, words[end - 1 :], launcher_line)
            layout = layouts.read(name, options)
            times = "once" if layout.is_single else "once for each task"
            notes.add(launcher_line, f"Left out: packjob starts the command {times}.")
        elif not is_container:
            notes.add(launcher_line, messages.PACKAGED)
        elif name.endswith(" run"):
            notes.add(launcher_line, "The image's run script is left out. Check `command`.")
        launcher_options.note_lost(options, launcher_line, notes)
        keys |= _launcher_keys(options, words[end] if is_container else None, launcher_line, notes)
        is_module = name == "uv run" and words[end - 1] in ("-m", "--module")
        start = following
    folder, program = posixpath.split(words[start])
    if folder.endswith("bin") and _PYTHON.fullmatch(program):
        notes.add(replace(line, text=words[start]), messages.PACKAGED)
        return Launch(start + 1, kept, [re.sub(r"3\.\d+$", "3", program)], keys, layout)
    is_script = start > len(kept) and program.endswith(".py")
    replacement = ["python", "-m"] if is_module else ["python"] if is_script else []
    return Launch(start, kept, replacement, keys, layout)


def _check_program(launcher: str, words: Sequence[str], line: Line) -> None:
    """Refuse a launcher whose program is uncertain. `words` start with its last word."""
    last, program = words[:2]
    if last == "--multi-prog" or (launcher in _MPI and ":" in words):
        raise line.error("it starts several programs. Write each as one of `roles`.")
    is_program = is_in_image(program) or _launcher(words[1:]) or _PROGRAM.fullmatch(program)
    if launcher_options.may_take_value(last, _LAUNCHERS[launcher].split()) and not is_program:
        raise line.error(
            f'cannot tell whether "{program}" is the program or the value of {last}. '
            "Remove that option or write it as OPTION=VALUE, and import again."
        )


def _after_wrappers(words: Sequence[str], start: int) -> int:
    """Return the position of the command that `time`, `env` and the like run."""
    while (name := posixpath.basename(words[start])) in _WRAPPERS:
        end = launcher_options.read(words, start + 1, _WRAPPERS[name].split())[1]
        end += name in ("timeout", "taskset")  # their first argument is not the command
        while name == "env" and "=" in "".join(words[end : end + 1]):
            end += 1
        if end >= len(words):
            break
        start = end
    return start


def _launcher(words: Sequence[str]) -> str | None:
    first = posixpath.basename(words[0])
    return next((n for n in (first, " ".join([first, *words[1:2]])) if n in _LAUNCHERS), None)


def _launcher_keys(
    options: launcher_options.Options, image: str | None, line: Line, notes: Notes
) -> Keys:
    """Return keys for the image, mounts and variables that the launcher's options set."""
    keys, mounts = Keys(), list[str]()
    for name, value in options:
        if name in launcher_options.MOUNTS and "$" not in value:
            mounts += value.split(",")
        elif name == "--container-image":
            image = value
        elif name in launcher_options.VARIABLES and "$" not in value:
            pairs = [value] if name == "-x" else re.split(r",(?=\w+=)", value)
            keys |= {("env", k): v for k, sign, v in (p.partition("=") for p in pairs) if sign}
    if mounts:
        keys["mounts",] = mounts
    if image and "$" in image:
        notes.add(line, messages.IMAGE_FILE)
    elif image and (found := base(image, line, notes)):
        notes.add(line, "Left out: packjob enters the image itself, as `environment.base`.")
        keys |= found
    return keys
