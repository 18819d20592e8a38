"""A project folder and its packjob.yaml."""

import getpass
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import PlainValidator, model_validator

from packjob import git, platforms
from packjob.errors import InputError
from packjob.spec import document, paths, quantities, variables
from packjob.spec.document import Blank, Document, Keys
from packjob.spec.htcondor import ProjectTable
from packjob.spec.paths import Mount
from packjob.spec.resources import Count, Request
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
from packjob.spec.slurm import Table as SlurmTable
from packjob.spec.variables import Scope, UnsetError

FILE = "packjob.yaml"
GRACE_S = 60
# The lock depends on no variable, and HTCondor's attributes are computed from the request.
_AS_WRITTEN: set[Keys] = {("vars",), ("command",), ("environment",), ("htcondor", "attributes")}

PythonVersion = Annotated[
    str, matching(r"3\.([89]|[1-9]\d)(\.\d+)?", "Write a version from 3.8 on, like 3.12 or 3.11.9.")
]
SystemPackage = Annotated[
    str, matching(r"[a-z0-9][a-z0-9+.-]+", "Write one Debian package's name, with no version.")
]
Platform = Annotated[str, parsed(platforms.parse)]
Priority = Annotated[int, parsed(partial(quantities.whole, least=-(10**9)))]
Retries = Annotated[int, parsed(partial(quantities.whole, least=0))]
Account = Annotated[str, matching(r"[\w.@-]+", "Use letters, digits and . _ @ - only.")]
Mounts = Many[Annotated[Mount, parsed(Mount.parse)]]


def _command(value: object) -> object:
    words: list[Any] = value if isinstance(value, list) else [value]
    if not words or not all(isinstance(word, str) for word in words) or not words[0].strip():
        raise ValueError("expected a command line, or a list of words. Quote a word with a colon.")
    return value


def _secret(text: str) -> str:
    if not (text.isascii() and text.isidentifier()):  # the text may be the secret itself
        raise ValueError("expected a variable's name, like HF_TOKEN. Export its value instead.")
    return text


def _nix(text: str) -> str:
    """Gives "true", a flake's reference, or nothing."""
    words = {"true": "true", "yes": "true", "false": "", "no": ""}
    return words.get(text.lower(), text)


class Environment(Section):
    python: PythonVersion | None = None
    requirements: Line | None = None
    extras: Many[Line] = []
    conda: Many[Line] = []
    channels: Many[Line] = []
    system: Many[SystemPackage] = []
    build_tools: Many[Line] = []
    base: Line | None = None
    dockerfile: Line | None = None
    nix: Annotated[str, parsed(_nix)] = ""

    @property
    def flake(self) -> str | None:
        return self.nix if self.nix not in ("", "true") else None

    @model_validator(mode="after")
    def _has_one_foundation(self) -> Self:
        if self.base and self.dockerfile:
            raise KeyedError("base", "a Dockerfile names its own base. Keep one of the two keys.")
        if self.system and (self.base or self.dockerfile):
            raise KeyedError(
                "system",
                "Debian's packages fit only packjob's own base. Install them in a Dockerfile, "
                "or take them from `conda:`.",
            )
        return self


class ProjectFile(Section):
    name: Line | None = None
    command: Annotated[str | list[str], PlainValidator(_command)] | None = None
    shell: bool = False
    vars: dict[str, str] = {}
    environment: Environment = Environment.model_construct()
    resources: Request = Request.model_construct()
    env: Variables = {}
    inputs: Many[Annotated[str, parsed(paths.input_path)]] = []
    outputs: Many[Annotated[str, parsed(paths.output_path)]] | None = None
    checkpoint: Many[Annotated[str, parsed(paths.checkpoint_path)]] = []
    retries: Retries = 0
    grace: Annotated[int, parsed(quantities.seconds)] = GRACE_S
    secrets: Many[Annotated[str, parsed(_secret)]] = []
    mounts: Mounts = []
    account: Account | None = None
    priority: Priority | None = None
    repeat: Count = 1
    htcondor: ProjectTable = ProjectTable.model_construct()
    slurm: SlurmTable = SlurmTable.model_construct()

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


def script_of(command: Sequence[str]) -> str | None:
    return next((word.strip("\"'") for word in command if word.strip("\"'").endswith(".py")), None)


@dataclass(frozen=True)
class Occasion:
    """What one command adds to a project's file."""

    vars: Mapping[str, str] = field(default_factory=dict)
    run: str | None = None  # None: no run is being made
    name: str | None = None


@dataclass(frozen=True)
class Project:
    """Its file has the variables' values in place, but for the command, which is split first."""

    folder: Path
    file: ProjectFile
    document: Document
    scope: Scope
    unset: list[UnsetError]  # for which keys were left out; that hinders no build
    run: str | None

    @classmethod
    def load(cls, folder: Path, occasion: Occasion | None = None) -> Self:
        if (folder / FILE).exists():
            source = document.read(folder / FILE, FILE)
        elif (folder / "packjob.yml").exists():
            raise InputError(f"packjob.yml: packjob reads only {FILE}. Rename it.")
        else:
            source = Document(FILE)
        now = occasion or Occasion()

        def commit() -> str:
            if found := git.commit(folder):
                return found
            raise UnsetError(f"{FILE}: it uses git's commit, and {folder} has none. Make one.")

        def unit() -> str:
            own = source.data.get("name") if isinstance(source.data, dict) else None
            if now.name or isinstance(own, Blank) or not isinstance(own, str):
                return now.name or folder.name or "job"
            return scope.fill(own, source.place("name"))

        built_in = {"user": getpass.getuser, "run": lambda: now.run or "RUN", "unit": unit}
        scope = Scope(source, now.vars, built_in | {"commit": commit, "git_commit": commit})
        filled, unset = variables.filled(source, scope, _AS_WRITTEN)
        keys = ProjectFile.of(filled) if filled.data != {} else ProjectFile.model_construct()
        return cls(folder, keys, source, scope, unset, now.run)

    @property
    def name(self) -> str:
        return self.file.name or self.folder.name or "job"

    def script(self) -> str | None:
        """The script that the project's own command runs."""
        command = self.file.command
        if command is None:
            return self.obvious_script()
        return script_of(command if isinstance(command, list) else command.split())

    def obvious_script(self) -> str | None:
        scripts = {path.name for path in self.folder.glob("[!._]*.py")} - {"setup.py"}
        usual = [name for name in ("train.py", "main.py") if name in scripts]
        return usual[0] if usual else scripts.pop() if len(scripts) == 1 else None
