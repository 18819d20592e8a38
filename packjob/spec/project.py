"""A project folder and its packjob.yaml."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainValidator, model_validator

from packjob.errors import InputError
from packjob.spec import document, paths, quantities
from packjob.spec.document import Document
from packjob.spec.htcondor import ProjectTable
from packjob.spec.paths import Mount
from packjob.spec.resources import Request
from packjob.spec.schema import (
    KeyedError,
    Line,
    Many,
    Section,
    Variables,
    matching,
    parsed,
    split,
)

FILE = "packjob.yaml"

PythonVersion = Annotated[
    str, matching(r"3\.([89]|[1-9]\d)(\.\d+)?", "Write a version from 3.8 on, like 3.12 or 3.11.9.")
]
Priority = Annotated[int, parsed(partial(quantities.whole, least=-(10**9)))]
Account = Annotated[str, matching(r"[\w.@-]+", "Use letters, digits and . _ @ - only.")]
Mounts = Many[Annotated[Mount, parsed(Mount.parse)]]


def _command(value: object) -> object:
    words: list[Any] = value if isinstance(value, list) else [value]
    if not words or not all(isinstance(word, str) for word in words) or not words[0].strip():
        raise ValueError("expected a command line, or a list of words. Quote a word with a colon.")
    return value


class Environment(Section):
    python: PythonVersion | None = None
    requirements: Line | None = None


class ProjectFile(Section):
    name: Line | None = None
    command: Annotated[str | list[str], PlainValidator(_command)] | None = None
    shell: bool = False
    environment: Environment = Environment.model_construct()
    resources: Request = Request.model_construct()
    env: Variables = {}
    inputs: Many[Annotated[str, parsed(paths.input_path)]] = []
    outputs: Many[Annotated[str, parsed(paths.output_path)]] | None = None
    mounts: Mounts = []
    account: Account | None = None
    priority: Priority | None = None
    htcondor: ProjectTable = ProjectTable.model_construct()

    @model_validator(mode="after")
    def _command_fits_shell(self) -> Self:
        if self.shell and isinstance(self.command, list):
            raise KeyedError("command", "`shell: true` needs a command line. Write it as text.")
        if not self.shell and isinstance(self.command, str):
            try:
                split(self.command)
            except ValueError as error:
                raise KeyedError("command", str(error)) from None
        return self


@dataclass(frozen=True)
class Project:
    folder: Path
    file: ProjectFile
    document: Document

    @classmethod
    def load(cls, folder: Path) -> Self:
        if (folder / FILE).exists():
            source = document.read(folder / FILE, FILE)
            return cls(folder, ProjectFile.of(source), source)
        if (folder / "packjob.yml").exists():
            raise InputError(f"packjob.yml: packjob reads only {FILE}. Rename it.")
        return cls(folder, ProjectFile.model_construct(), Document(FILE))

    @property
    def name(self) -> str:
        return self.file.name or self.folder.name or "job"

    def obvious_script(self) -> str | None:
        scripts = {path.name for path in self.folder.glob("[!._]*.py")} - {"setup.py"}
        usual = [name for name in ("train.py", "main.py") if name in scripts]
        return usual[0] if usual else scripts.pop() if len(scripts) == 1 else None
