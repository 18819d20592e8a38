"""From a user's file to the text of packjob.yaml."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from packjob import text
from packjob.errors import InputError
from packjob.importers import layout, secrets
from packjob.importers.folding import Folding
from packjob.importers.htcondor import job_ads, submit_file
from packjob.importers.job import COMMAND, Job, Key, Line, Notes, Value
from packjob.importers.scripts import bsub, sbatch
from packjob.spec import document
from packjob.spec.project_file import ProjectFile

Reader = Callable[[str, str, Notes], list[Job]]

# What shows each kind of file. The earliest sign decides, and with none it is a submit file.
_SIGNS: dict[re.Pattern[str], Reader] = {
    re.compile(rf"(?m)^[ \t]*{sbatch.DIRECTIVE.pattern}"): sbatch.read,
    re.compile(rf"(?m)^[ \t]*{bsub.DIRECTIVE.pattern}"): bsub.read,
    re.compile(r"(?im)^[ \t]*executable[ \t]*=(?=(?s:.*)^[ \t]*queue\b(?!=))"): submit_file.read,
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
    table = Folding(_admitted(jobs, file, notes), file, notes).table()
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
    return source.replace("\xa0", " ")  # a web page's blanks


def _reader(source: str) -> Reader:
    found = {sign.start(): read for each, read in _SIGNS.items() if (sign := each.search(source))}
    return found[min(found)] if found else submit_file.read


def _admitted(jobs: list[Job], file: str, notes: Notes) -> list[Job]:
    """Without the values that packjob.yaml would refuse."""
    verdicts: dict[tuple[Key, str], bool] = {}

    def fits(key: Key, value: str) -> bool:
        if (key, value) not in verdicts:
            objection = _objection(key, value)
            verdicts[key, value] = not objection
            if objection:
                notes.add(Line(file, 0, f"{'.'.join(key)}: {value}"), f"Left out: {objection}")
        return verdicts[key, value]

    def kept(key: Key, value: Value) -> Value | None:
        if key == COMMAND or key[0] == "env" or key[-1] == "options":
            return value
        if isinstance(value, list):
            return [each for each in value if fits(key, each)] or None
        return value if fits(key, value) else None

    return [
        replace(job, keys={k: v for k in job.keys if (v := kept(k, job.keys[k])) is not None})
        for job in jobs
    ]


def _objection(key: Key, value: str) -> str | None:
    if secrets.is_referred_to(value):
        return "it holds a secret, which only `secrets` can give a job."
    data: object = value
    for part in reversed(key):
        data = {part: data}
    try:
        ProjectFile.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        return str(first.get("ctx", {}).get("error", first["msg"]))
    return None
