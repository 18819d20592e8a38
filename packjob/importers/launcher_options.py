"""Tell the options of a launcher from the command that follows them."""

import re
from collections.abc import Sequence

from packjob.importers.job import Line, Notes

# Each launcher's options that take the next word. The others are switches, or use --name=value.
TASKS = (
    "-n -N -c -G -t -p -A -J -o -e -w -x -m -C -D --ntasks --nodes --cpus-per-task --gpus --gres"
    " --ntasks-per-node --gpus-per-task --gpus-per-node --mem --mem-per-cpu --time --mpi --output"
    " --error --cpu-bind --cpu_bind --gpu-bind --export --partition --jobid --distribution --hint"
    " --container-image --container-mounts --container-workdir --tasks-per-node --nodelist"
    " --exclude --job-name --account --qos --chdir --threads-per-core --mem-per-gpu -W --wait"
    " --cpus-per-gpu --container-name --constraint --ntasks-per-gpu --ntasks-per-socket"
)
RANKS = (
    "-n --n -np --np -N -c -x -H -f -ppn -npernode --npernode -host --host -hosts -hostfile"
    " --hostfile -machinefile --machinefile -map-by --map-by -bind-to --bind-to --rank-by -wdir"
    " --wdir --ppn -perhost --perhost --prefix --depth -d --cpu-bind"
)
_PAIRS = ("-mca", "--mca", "-genv", "-env")  # these take two words
CONTAINER = "-B --bind -H --home -W --workdir --pwd --cwd --env --env-file -o --overlay -S --mount"
ENVIRONMENT = (
    "-n --name -p --prefix --cwd -e --environment --python --with --with-requirements --extra"
    " --group --project --directory --package --env-file --index"
)
# These take no value, or have it attached.
_SWITCHES = re.compile(
    r"-[lusvEKOQ]+|-\w[\d$].*|-\w:.*|--?(label|unbuffered|exclusive|exact|overlap|over\w+|pty|quiet"
    r"|verbose|kill-on-bad-exit|wait-all-nodes|preserve-env|no-[\w-]+|allow-run-as-root"
    r"|report-bindings|tag-output|display-\w+|use-hwthread-cpus|genvall|envall|prepend-rank)"
)
# These change what the program sees, and packjob.yaml has no key that could take their value.
_NOT_KEPT = (
    *("-D", "--chdir", "-wdir", "--wdir", "--pwd", "--cwd", "--directory", "--container-workdir"),
    *("--env-file", "--mount", "-genv", "-env"),
)
MOUNTS = ("-B", "--bind", "--container-mounts")
VARIABLES = ("--env", "-x", "--export")

Options = list[tuple[str, str]]


def read(words: Sequence[str], at: int, valued: list[str]) -> tuple[Options, int]:
    """Return the options that start at `at`, and the position after them."""
    found = []
    while at < len(words) and words[at].startswith("-"):
        name, _, value = words[at].partition("=")
        length = 2 if words[at] in _PAIRS else int(words[at] in valued)
        found.append((name, value or "".join(words[at + 1 : at + 1 + length])))
        at += 1 + length
    return found, at


def may_take_value(word: str, valued: list[str]) -> bool:
    """Return whether the word is an unknown option, so that the next word could be its value."""
    is_option = word.startswith("-") and "=" not in word and word != "--"
    return is_option and word not in valued and not _SWITCHES.fullmatch(word)


def note_lost(options: Options, line: Line, notes: Notes) -> None:
    for name, value in options:
        is_computed = "$" in value and (name in MOUNTS or (name in VARIABLES and "=" in value))
        if name in _NOT_KEPT or is_computed:
            message = f"Its {name} is left out. Use `cd`, `env` or `mounts` if the job needs it."
            notes.add(line, message)
