"""From a user's file to the text of packjob.yaml."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import text
from packjob.errors import InputError
from packjob.importers import admission, layout, secrets
from packjob.importers.folding import Folding
from packjob.importers.htcondor import job_ads, submit_file
from packjob.importers.job import Job, Notes
from packjob.importers.scripts import bsub, sbatch
from packjob.spec import document

Reader = Callable[[str, str, Notes], list[Job]]

_COLOURS = re.compile(r"\x1b\[[\d;]*[mK]")

# What shows each kind of file. The earliest sign decides, and with none it is a submit file.
_SIGNS: dict[re.Pattern[str], Reader] = {
    re.compile(rf"(?m)^[ \t]*{sbatch.DIRECTIVE.pattern}"): sbatch.read,
    re.compile(rf"(?m)^[ \t]*{bsub.DIRECTIVE.pattern}"): bsub.read,
    re.compile(r"(?im)^[ \t]*executable[ \t]+="): submit_file.read,
    job_ads.START: job_ads.read,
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


def _reader(source: str) -> Reader:
    found = {sign.start(): read for each, read in _SIGNS.items() if (sign := each.search(source))}
    return found[min(found)] if found else submit_file.read
