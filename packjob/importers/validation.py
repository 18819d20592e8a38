"""Check imported jobs against packjob.yaml's schema and against the folders that a job can see."""

import re
from dataclasses import replace

from pydantic import ValidationError

from packjob.importers import secrets
from packjob.importers.job import COMMAND, Job, Key, Line, Notes, Value
from packjob.spec.paths import Mount
from packjob.spec.tables.project_file import ProjectFile

_OUTSIDE = re.compile(
    r"""(?<![^\s=:,("'<>])(?<!\}["'])"""
    r"(?:~|\$HOME|\$\{HOME\}|/(?!(?:bin|dev|etc|proc|sys|tmp|usr)/)[\w.-]+)(?=/[\w$.\"])"
)


def note_paths(jobs: list[Job], file: str, notes: Notes) -> None:
    """Add a note for cluster folders that the jobs use but do not mount."""
    texts = {
        text
        for job in jobs
        for key, value in job.keys.items()
        if key == COMMAND or key[0] == "env"
        for text in ([value] if isinstance(value, str) else value)
    }
    mounted = {Mount.parse(mount).target for mount in jobs[0].keys.get(("mounts",), [])}
    if folders := sorted({found for text in texts for found in _OUTSIDE.findall(text)} - mounted):
        message = "The job sees no folder of the cluster. List those it needs under `mounts`."
        notes.add(Line(file, 0, " ".join(folders)), message)


def without_invalid(jobs: list[Job], file: str, notes: Notes) -> list[Job]:
    """Return the jobs without the values that packjob.yaml would refuse, and note each one."""
    checked: dict[tuple[Key, str], bool] = {}

    def is_valid(key: Key, value: str) -> bool:
        if (key, value) not in checked:
            error_text = _validation_error(key, value)
            checked[key, value] = not error_text
            if error_text:
                notes.add(Line(file, 0, f"{'.'.join(key)}: {value}"), f"Left out: {error_text}")
        return checked[key, value]

    def kept(key: Key, value: Value) -> Value | None:
        if key == COMMAND:
            return value if is_valid(key, value[0]) else None
        if key[0] == "env":  # every value is valid, so check only the name
            return value if is_valid(key, "") else None
        if key[-1] == "options":
            return value
        if isinstance(value, list):
            return [each for each in value if is_valid(key, each)] or None
        return value if is_valid(key, value) else None

    return [
        replace(job, keys={k: v for k in job.keys if (v := kept(k, job.keys[k])) is not None})
        for job in jobs
    ]


def _validation_error(key: Key, value: str) -> str | None:
    if secrets.has_reference(value):
        return "it contains a secret. Pass secrets to a job with `secrets`."
    data: object = value
    for part in reversed(key):
        data = {part: data}
    try:
        ProjectFile.complete().model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        return str(first.get("ctx", {}).get("error", first["msg"]))
    return None
