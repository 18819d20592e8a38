"""Holds jobs against what packjob.yaml takes, and against the world that a job is given."""

import re
from dataclasses import replace

from pydantic import ValidationError

from packjob.importers import secrets
from packjob.importers.job import COMMAND, Job, Key, Line, Notes, Value
from packjob.spec.paths import Mount
from packjob.spec.tables.project_file import ProjectFile

_OUTSIDE = re.compile(
    r"""(?<![^\s="'])(?:~|\$HOME|\$\{HOME\}|/(?!(?:bin|dev|etc|proc|sys|tmp|usr)/)[\w.-]+)(?=/\w)"""
)


def note_paths(jobs: list[Job], file: str, notes: Notes) -> None:
    """A job sees none of the cluster's folders unless it asks for them."""
    texts = {
        text
        for job in jobs
        for key, value in job.keys.items()
        if key == COMMAND or key[0] == "env"
        for text in ([value] if isinstance(value, str) else value)
    }
    mounted = {Mount.parse(mount).target for mount in jobs[0].keys.get(("mounts",), [])}
    if folders := sorted({found for text in texts for found in _OUTSIDE.findall(text)} - mounted):
        remark = "The job sees no folder of the cluster. List those it needs under `mounts`."
        notes.add(Line(file, 0, " ".join(folders)), remark)


def admitted(jobs: list[Job], file: str, notes: Notes) -> list[Job]:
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
        if key == COMMAND:
            return value if fits(key, value[0]) else None
        if key[0] == "env":  # any value will do, but not any name
            return value if fits(key, "") else None
        if key[-1] == "options":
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
        ProjectFile.complete().model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        return str(first.get("ctx", {}).get("error", first["msg"]))
    return None
