"""Turn the keywords of a Python caller into the options that the command line's flags give."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packjob.api.plan import JobOptions
from packjob.api.submit import SubmitOptions
from packjob.errors import InputError, suggestion
from packjob.spec.flags import Flags
from packjob.spec.parsing import document
from packjob.spec.parsing.document import Document
from packjob.spec.parsing.schema import Line, Many, Section
from packjob.spec.resources import Request
from packjob.spec.tables.project_file import ProjectFile

_FLAGS = Flags.model_fields.keys() - {"env"}  # `env` is a table, as in the file


class _Others(Section):
    site: Line | None = None
    scheduler: Line | None = None
    runtime: Line | None = None
    label: str | None = None
    tags: Many[str] = []  # noqa: RUF012
    vars: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)


def parse(keywords: Mapping[str, Any]) -> tuple[JobOptions, SubmitOptions]:
    """The values are text, or tables and lists of it. None removes a key of packjob.yaml."""
    known = {*_FLAGS, *_Others.model_fields, *ProjectFile.complete().model_fields}
    for name in keywords.keys() - known:
        advice = "Write at_once." if name == "max_workers" else suggestion(name, known)
        raise InputError(f"the keyword {name}: it is unknown. {advice}")
    given = Document("the keywords", dict(keywords), keywords=keywords)
    for keys, text in document.texts(given.data):
        if cause := document.invalid_character(text):
            raise InputError(f"{given.place(*keys)}: {cause}. Remove it.")
    flags, others = Flags.of(given.only(*_FLAGS)), _Others.of(given.only(*_Others.model_fields))
    taken = {*flags.model_fields_set, *others.model_fields_set}
    keys_of_file = {name: value for name, value in keywords.items() if name not in taken}
    if "sweep" in keywords:  # the file's samples belong to the sweep that this replaces
        keys_of_file["samples"] = None
    return (
        JobOptions(flags=flags, vars=others.vars, keywords=keys_of_file),
        SubmitOptions(
            others.site, others.scheduler, others.runtime, label=others.label, tags=others.tags
        ),
    )


def project_folder(path: Path) -> Path:
    if not path.is_dir():
        raise InputError(f"the keyword project: there is no folder {path}. Correct the path.")
    return path


def parse_resources(keywords: Mapping[str, Any]) -> Request:
    return Request.of(Document("the keywords", dict(keywords), keywords=keywords))
