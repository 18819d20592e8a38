"""Read the jobs of a script with #SBATCH lines."""

import re
from collections.abc import Iterator

from packjob.importers import messages, variables
from packjob.importers.job import Job, Line, Notes
from packjob.importers.scripts import allocation, directives, pastes
from packjob.importers.scripts.arrays import Array
from packjob.importers.scripts.body import Body
from packjob.importers.scripts.directives import Directives, Option

MARK = "#SBATCH"
DIRECTIVE = re.compile(MARK + directives.OPENING)

_LOOKALIKE = re.compile(r"(?i)\s*#[#!\s]*(S[BATCH]{4,6}|SLURM|PBS)\s+-")
_LETTERS = {
    "a": "array", "A": "account", "b": "begin", "B": "extra-node-info", "c": "cpus-per-task",
    "C": "constraint", "d": "dependency", "D": "chdir", "e": "error", "F": "nodefile",
    "G": "gpus", "H": "hold", "i": "input", "J": "job-name", "k": "no-kill", "L": "licenses",
    "m": "distribution", "M": "clusters", "n": "ntasks", "N": "nodes", "o": "output",
    "O": "overcommit", "p": "partition", "q": "qos", "Q": "quiet", "s": "oversubscribe",
    "S": "core-spec", "t": "time", "v": "verbose", "w": "nodelist", "W": "wait", "x": "exclude",
}  # fmt: skip
_OLD_NAMES = {"tasks-per-node": "ntasks-per-node", "workdir": "chdir"}
_MESSAGES = {
    **dict.fromkeys(["--output", "--error", "--open-mode"], messages.LOGS),
    **dict.fromkeys(["--requeue", "--no-requeue"], messages.RESTARTS),
    **dict.fromkeys(["--get-user-env", "--export-file"], messages.INHERITED),
    **dict.fromkeys(["--input", "--wait", "--wrap", "--parsable", "--test-only"], messages.UNKNOWN),
    "--chdir": messages.FOLDER,
    "--signal": "Left out: at its time limit a job gets SIGTERM, then has `grace` time to save.",
}
_PLAIN = {
    "--job-name": ("name",),
    "--account": ("account",),
    "--partition": ("resources", "queue"),
    "--qos": ("slurm", "qos"),
    "--constraint": ("slurm", "constraint"),
    "--reservation": ("slurm", "reservation"),
}
_NAMES = {*(f"--{name}" for name in _LETTERS.values()), *_MESSAGES, *_PLAIN, *allocation.OPTIONS}


def read(file: str, source: str, notes: Notes) -> list[Job]:
    lines = pastes.script_lines(file, source, DIRECTIVE, notes)
    given = Directives(
        file, (o for line in _directive_lines(lines, notes) for o in _options(line, notes)), notes
    )
    body = Body(lines, notes)
    request = allocation.read(given, body.steps)
    keys = request.keys | {key: text for name, key in _PLAIN.items() if (text := given.take(name))}
    exported = _exported(given)
    array = given.parsed("--array", Array.parse)
    if array and array.at_once:
        keys["at_once",] = str(array.at_once)
    for name, message in _MESSAGES.items():
        given.note(name, message)
    kept = [o.name if o.value is None else f"{o.name}={o.value}" for o in given.rest()]
    if kept or request.options:
        keys["slurm", "stages", "sbatch", "options"] = request.options + kept
    request.variables["SLURM_JOB_NAME"] = given.take("--job-name") or file
    if not array:
        return [body.job(request, exported, keys)]
    bounds = {"COUNT": len(array.indexes), "MIN": array.indexes[0], "MAX": array.indexes[-1]}
    request.variables.update({f"SLURM_ARRAY_TASK_{name}": str(n) for name, n in bounds.items()})
    return body.array(array, "SLURM_ARRAY_TASK_ID", request, exported, keys)


def _directive_lines(lines: list[Line], notes: Notes) -> Iterator[Line]:
    """Yield the directives that sbatch reads: unindented ones before the first command."""
    ended = ""
    for line in lines:
        if not line.text.startswith(MARK):
            if _LOOKALIKE.match(line.text):
                notes.add(line, "Left out: Slurm also reads it as a comment.")
            elif line.text and not line.text.lstrip().startswith("#"):
                ended = "Left out: Slurm also ignores directives after the first command."
        elif ended or line.text.split()[1:2] in (["hetjob"], ["packjob"]):
            ended = ended or "Left out: use `roles` for parts with different resources."
            notes.add(line, ended)
        else:
            yield line


def _options(line: Line, notes: Notes) -> Iterator[Option]:
    words = directives.words(line, MARK)
    while words:
        written = [words.pop(0)]
        if not (found := re.fullmatch(r"--([\w-]+)(?:=(.*))?|-(\w)=?(.+)?", written[0])):
            notes.add(
                directives.option("", None, written, line).line, "Left out: it is not an option."
            )
            continue
        value = found[2] if found[1] else found[4]
        if not value and words and not words[0].startswith("-"):
            written.append(value := words.pop(0))
        if value == "=" and words:  # as in `--mem = 4G`
            written.append(value := words.pop(0))
        name = found[1] or _LETTERS.get(found[3])
        if not name:
            raise line.error(f"sbatch has no option -{found[3]}. Correct or remove it.")
        yield directives.option(_in_full(f"--{_OLD_NAMES.get(name, name)}"), value, written, line)


def _in_full(name: str) -> str:
    """Expand an abbreviated option. sbatch accepts any unambiguous prefix."""
    longer = [each for each in _NAMES if each.startswith(name)]
    return longer[0] if len(longer) == 1 else name


def _exported(given: Directives) -> dict[str, str]:
    found: dict[str, str] = {}
    for option in given.every("--export"):
        found = variables.listed(option.value or "", option.line, given.notes)
    return found
