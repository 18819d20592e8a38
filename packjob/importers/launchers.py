"""Remove launchers such as srun or `uv run` from a command, since packjob does their work."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packjob.importers import layouts, messages
from packjob.importers.job import Keys, Line, Notes
from packjob.importers.layouts import Layout

_PYTHON = re.compile(r"python[\d.]*|torchrun|accelerate|deepspeed")
_IN_IMAGE = re.compile(rf"(/usr)?/bin/.*|(.*/)?({_PYTHON.pattern}|bash|sh|uv|conda|Rscript|julia)")

# Each launcher's options that take the next word. The others are switches, or use --name=value.
_TASKS = (
    "-n -N -c -G -t -p -A -J -o -e -w -x -m -C -D --ntasks --nodes --cpus-per-task --gpus --gres"
    " --ntasks-per-node --gpus-per-task --gpus-per-node --mem --mem-per-cpu --time --mpi --output"
    " --error --cpu-bind --cpu_bind --gpu-bind --export --partition --jobid --distribution --hint"
    " --container-image --container-mounts --container-workdir --tasks-per-node --nodelist"
    " --exclude --job-name --account --qos --chdir --threads-per-core --mem-per-gpu -W --wait"
)
_RANKS = (
    "-n --n -np --np -N -c -x -H -f -ppn -npernode --npernode -host --host -hosts -hostfile"
    " --hostfile -machinefile --machinefile -map-by --map-by -bind-to --bind-to --rank-by -wdir"
    " --wdir"
)
_PAIRS = ("-mca", "--mca", "-genv", "-env")  # these take two words
_CONTAINER = "-B --bind -H --home -W --workdir --pwd --cwd --env --env-file -o --overlay -S --mount"
_ENVIRONMENT = (
    "-n --name -p --prefix --cwd -e --environment --python --with --with-requirements --extra"
    " --group --project --directory --package --env-file --index"
)
_MPI = ("mpirun", "mpiexec", "mpiexec.hydra", "mpirun.openmpi", "mpirun.mpich", "orterun", "ibrun")
_UNREADABLE = ("jsrun", "lrun", "aprun")
_LAUNCHERS = {
    "srun": _TASKS,
    "blaunch": "-z -u",
    **dict.fromkeys([*_MPI, *_UNREADABLE], _RANKS),
    **dict.fromkeys(["apptainer exec", "singularity exec"], _CONTAINER),
    **dict.fromkeys(["apptainer run", "singularity run"], _CONTAINER),
    **{
        f"{tool} run": _ENVIRONMENT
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
        kept += range(start, start := _after_wrappers(words, start))
        if not (name := _launcher(words[start:])):
            break
        if name in _UNREADABLE:
            raise line.error(
                f"packjob cannot read {name}'s options. Request the tasks in the directives, "
                f"start them with mpirun in the place of {name}, and import again."
            )
        options, end = _options(words, start + len(name.split()), _LAUNCHERS[name].split())
        is_container = _LAUNCHERS[name] is _CONTAINER
        following = end + 1 if is_container else end  # the image comes before the program
        if following >= len(words) or words[following].startswith("-"):
            break
        launcher_line = replace(line, text=" ".join(words[start:following]))
        if name in _PARALLEL:
            notes.add(launcher_line, "Left out: packjob starts the command once for each task.")
            layout = layouts.read(name, options)
        elif not is_container:
            notes.add(launcher_line, messages.PACKAGED)
        elif name.endswith(" run"):
            notes.add(launcher_line, "The image's run script is left out. Check `command`.")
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


def _after_wrappers(words: Sequence[str], start: int) -> int:
    """Return the position of the command that `time`, `env` and the like run."""
    while (name := posixpath.basename(words[start])) in _WRAPPERS:
        end = _options(words, start + 1, _WRAPPERS[name].split())[1]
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


def _options(words: Sequence[str], at: int, valued: list[str]) -> tuple[list[tuple[str, str]], int]:
    found = []
    while at < len(words) and words[at].startswith("-"):
        name, _, value = words[at].partition("=")
        length = 2 if words[at] in _PAIRS else int(words[at] in valued)
        found.append((name, value or "".join(words[at + 1 : at + 1 + length])))
        at += 1 + length
    return found, at


def _launcher_keys(
    options: list[tuple[str, str]], image: str | None, line: Line, notes: Notes
) -> Keys:
    """Return keys for the image, mounts and variables that the launcher's options set."""
    keys, mounts = Keys(), list[str]()
    for name, value in options:
        if name in ("-B", "--bind", "--container-mounts") and "$" not in value:
            mounts += value.split(",")
        elif name == "--container-image":
            image = value
        elif name in ("--env", "-x") and "=" in value and "$" not in value:
            keys["env", value.partition("=")[0]] = value.partition("=")[2]
    if mounts:
        keys["mounts",] = mounts
    if image and "$" in image:
        notes.add(line, messages.IMAGE_FILE)
    elif image and (found := base(image, line, notes)):
        notes.add(line, "Left out: packjob enters the image itself, as `environment.base`.")
        keys |= found
    return keys
