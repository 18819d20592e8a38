"""The JSON Schemas of packjob.yaml, of a site file and of run.json."""

from pydantic import TypeAdapter

from packjob import records
from packjob.runs import schema
from packjob.spec.authoring import json_schema
from packjob.spec.project import FILE
from packjob.spec.site import SiteFile
from packjob.spec.tables.project_file import ProjectFile


def of_project() -> str:
    return json_schema.text(ProjectFile.complete(), FILE)


def of_site() -> str:
    return json_schema.text(SiteFile.complete(), "A packjob site")


def of_run() -> str:
    draft = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return records.dumps(draft | TypeAdapter(schema.Run).json_schema())
