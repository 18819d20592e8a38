"""Read a user's job file and return the text of a packjob.yaml."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import text
from packjob.errors import InputError
from packjob.importers import messages, rendering, secrets, validation
from packjob.importers.htcondor import job_ads, long_ads, submit_file
from packjob.importers.job import Job, Line, Notes
from packjob.importers.merging import JobMerger
from packjob.importers.scripts import bsub, sbatch
from packjob.spec.parsing import document

Reader = Callable[[str, str, Notes], list[Job]]

_ANSI_COLORS = re.compile(r"\x1b\[[\d;]*[mK]")
_TYPESET = re.compile(r"(?<![^\s=])(?:[\u2018\u201c-\u201e]|-?[\u2010-\u2015\u2212]-?[A-Za-z])")

# The earliest match in a file decides its kind. The default is a submit file.
_SIGNATURES: dict[re.Pattern[str], Reader] = {
    re.compile(rf"(?m)^[ \t]*{sbatch.DIRECTIVE.pattern}"): sbatch.read,
    re.compile(rf"(?m)^[ \t]*{bsub.DIRECTIVE.pattern}"): bsub.read,
    re.compile(r"(?im)^[ \t]*executable[ \t]+="): submit_file.read,
    job_ads.START: job_ads.read,
    long_ads.SIGNATURE: job_ads.read,
}
_OTHER_SCHEDULERS = {
    "#PBS": "PBS or Torque",
    "#$": "Grid Engine",
    "#OAR": "OAR",
    "#PJM": "Fujitsu PJM",
    "#COBALT": "Cobalt",
    "#flux:": "Flux",
}
_OTHER_DIRECTIVE = re.compile(rf"(?m)^[ \t]*({'|'.join(map(re.escape, _OTHER_SCHEDULERS))})[ \t]+-")
_SHELL_SCRIPT = re.compile(r"#!\s*\S*(/env\s+|/)(ba|da|k|z)?sh\b")
_QUEUE = re.compile(r"(?im)^[ \t]*queue\b(?!\s*=)")


@dataclass(frozen=True)
class Imported:
    text: str
    jobs: int
    notes: list[str]


def read(path: Path) -> Imported:
    file, source, notes, redactor = str(path), _source(path), Notes(), secrets.Redactor()
    redactor.redact(source)
    try:
        jobs = [redactor.redact_job(job) for job in _reader(file, source)(file, source, notes)]
    except InputError as error:
        raise InputError(redactor.redact(str(error))) from None
    except RecursionError:
        raise InputError(f"{file}: nested too deeply to read. Flatten it.") from None
    if not jobs:
        raise InputError(f"{file}: it makes no job. Check its count or its items, or the query.")
    _note_typesetting(file, source, notes)
    jobs = validation.without_invalid(jobs, file, notes)
    validation.note_paths(jobs, file, notes)
    table = JobMerger(jobs, file, notes).table()
    listed = rendering.listed(
        (replace(line, text=redactor.redact(line.text)), message) for line, message in notes
    )
    result = rendering.render(table, file, listed)
    if len(result.encode()) > document.MAX_BYTES:
        raise InputError(f"{file}: its packjob.yaml would exceed 1 MiB. Import it in parts.")
    return Imported(result, len(jobs), listed)


def _source(path: Path) -> str:
    if not path.exists() or path.is_dir():
        raise InputError(f"{path}: there is no such file.")
    source = "\n".join(text.lines(text.read(path)))
    if "\0" in source:
        raise InputError(f"{path}: not text. Give a submit file, a job's ad or a batch script.")
    return _ANSI_COLORS.sub("", source).replace("\xa0", " ")  # from a terminal or a web page


def _note_typesetting(file: str, source: str, notes: Notes) -> None:
    """Note the curly quotes and long dashes that web pages add, which are hard to see."""
    message = "It has curly quotes or long dashes. Retype them, add --force, and import again."
    skipped = {line.number for line, note in notes if note == messages.NOT_IN_FILE}
    for number, line in enumerate(source.split("\n"), 1):
        is_comment = re.match(r"\s*#(?!SBATCH|BSUB)", line)
        if _TYPESET.search(line) and not is_comment and number not in skipped:
            notes.add(Line(file, number, line), message)


def _reader(file: str, source: str) -> Reader:
    found = {
        match.start(): read for each, read in _SIGNATURES.items() if (match := each.search(source))
    }
    if not {sbatch.read, bsub.read} & {*found.values()}:
        _refuse_other_scripts(file, source)
    return found[min(found)] if found else submit_file.read


def _refuse_other_scripts(file: str, source: str) -> None:
    """Refuse a shell script, whose assignments could pass for the commands of a submit file."""
    if _QUEUE.search(source):
        return
    if directive := _OTHER_DIRECTIVE.search(source):
        raise Line(file, source.count("\n", 0, directive.start()) + 1, "").error(
            f"this is a script for {_OTHER_SCHEDULERS[directive[1]]}, which packjob does not read. "
            f"Write its {directive[1]} lines as #SBATCH lines and import it again, or run "
            "`packjob init` and fill in `command` and `resources`."
        )
    if _SHELL_SCRIPT.match(source):
        raise InputError(
            f"{file}: this script has no #SBATCH or #BSUB line, so there is nothing to import. "
            f"Run it with `packjob submit bash {shlex.quote(file)}`."
        )
