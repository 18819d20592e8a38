"""From a user's file to the text of packjob.yaml."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import text
from packjob.errors import InputError
from packjob.importers import admission, layout, remarks, secrets
from packjob.importers.folding import Folding
from packjob.importers.htcondor import job_ads, long_ads, submit_file
from packjob.importers.job import Job, Line, Notes
from packjob.importers.scripts import bsub, sbatch
from packjob.spec.parsing import document

Reader = Callable[[str, str, Notes], list[Job]]

_COLOURS = re.compile(r"\x1b\[[\d;]*[mK]")
_TYPESET = re.compile(r"(?<![^\s=])(?:[\u2018\u201c-\u201e]|-?[\u2010-\u2015\u2212]-?[A-Za-z])")

# What shows each kind of file. The earliest sign decides, and with none it is a submit file.
_SIGNS: dict[re.Pattern[str], Reader] = {
    re.compile(rf"(?m)^[ \t]*{sbatch.DIRECTIVE.pattern}"): sbatch.read,
    re.compile(rf"(?m)^[ \t]*{bsub.DIRECTIVE.pattern}"): bsub.read,
    re.compile(r"(?im)^[ \t]*executable[ \t]+="): submit_file.read,
    job_ads.START: job_ads.read,
    long_ads.SIGN: job_ads.read,
}


@dataclass(frozen=True)
class Imported:
    text: str
    jobs: int
    notes: list[str]


def read(path: Path) -> Imported:
    file, source, notes, vault = str(path), _source(path), Notes(), secrets.Vault()
    vault.hidden(source)
    try:
        jobs = [vault.cleared(job) for job in _reader(source)(file, source, notes)]
    except InputError as error:
        raise InputError(vault.hidden(str(error))) from None
    except RecursionError:
        raise InputError(f"{file}: nested too deeply to read. Flatten it.") from None
    if not jobs:
        raise InputError(f"{file}: it makes no job. Check its count or its items, or the query.")
    _note_typesetting(file, source, notes)
    jobs = admission.admitted(jobs, file, notes)
    admission.note_paths(jobs, file, notes)
    table = Folding(jobs, file, notes).table()
    listed = layout.listed(
        (replace(line, text=vault.hidden(line.text)), remark) for line, remark in notes
    )
    result = layout.render(table, file, listed)
    if len(result.encode()) > document.MAX_BYTES:
        raise InputError(f"{file}: its packjob.yaml would pass 1 MiB. Import it in parts.")
    return Imported(result, len(jobs), listed)


def _source(path: Path) -> str:
    if not path.exists() or path.is_dir():
        raise InputError(f"{path}: there is no such file. Mend the path.")
    source = "\n".join(text.lines(text.read(path)))
    if "\0" in source:
        raise InputError(f"{path}: not text. Give a submit file, a job's ad or a batch script.")
    return _COLOURS.sub("", source).replace("\xa0", " ")  # as a terminal or a web page left it


def _note_typesetting(file: str, source: str, notes: Notes) -> None:
    """Web pages and word processors change quotes and dashes, which is hard to see."""
    remark = "Its curly quotes or long dashes count as letters. Retype them, and import again."
    stray = {line.number for line, said in notes if said == remarks.STRAY}
    for number, line in enumerate(source.split("\n"), 1):
        is_comment = re.match(r"\s*#(?!SBATCH|BSUB)", line)
        if _TYPESET.search(line) and not is_comment and number not in stray:
            notes.add(Line(file, number, line), remark)


def _reader(source: str) -> Reader:
    found = {sign.start(): read for each, read in _SIGNS.items() if (sign := each.search(source))}
    return found[min(found)] if found else submit_file.read
