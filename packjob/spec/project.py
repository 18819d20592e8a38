"""A project folder and its packjob.yaml."""

import functools
import getpass
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from packjob import git
from packjob.errors import InputError
from packjob.spec.backend_config import configs
from packjob.spec.command_text import uncommented
from packjob.spec.parsing import document, versions
from packjob.spec.parsing.document import Document, Keys
from packjob.spec.sweeps.sweep import Row, Sweep
from packjob.spec.tables.environments import Environment, Variant
from packjob.spec.tables.project_file import ProjectFile
from packjob.spec.templating import templates
from packjob.spec.templating.variables import (
    BuiltIns,
    Point,
    Scope,
    UnsetError,
    VaryingError,
    Vocabulary,
)

FILE = "packjob.yaml"

_VARYING = ("command", "env", "resources", "environment", "roles", "repeat")
_WORD = re.compile(r"(?:\{\{.*?\}\}|\S)+")


def script_of(command: Iterable[str]) -> str | None:
    return next((word.strip("\"'") for word in command if word.strip("\"'").endswith(".py")), None)


@dataclass(frozen=True)
class Overrides:
    """What one command adds to a project's file."""

    vars: Mapping[str, str] = field(default_factory=dict)
    run: str | None = None  # None: no run is being made
    name: str | None = None
    sweep: Mapping[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Project:
    """Its file has the values that all units share, but commands and `env` are as written."""

    folder: Path
    file: ProjectFile
    document: Document
    vocabulary: Vocabulary
    sweep: Sweep
    unset: list[InputError]  # for which keys were left out; that hinders no build
    run: str | None

    @classmethod
    def load(cls, folder: Path, occasion: Overrides | None = None) -> Self:
        source, now = _source(folder), occasion or Overrides()
        sweep = Sweep.read(source, now.sweep)

        @functools.cache
        def commit() -> str:
            if found := git.commit(folder):
                return found
            raise UnsetError(f"{FILE}: it uses git's commit, and {folder} has none. Make one.")

        def unit() -> str:
            if sweep.is_set:
                raise VaryingError("unit")
            if now.name or not isinstance(own := source.at("name"), str):
                return now.name or folder.name or "job"
            return vocabulary.template(own, ("name",), source.place("name")).filled(scope.evaluate)

        built_in: BuiltIns = {
            "user": functools.cache(getpass.getuser),
            "run": lambda: now.run or "RUN",
            "unit": unit,
            "commit": commit,
            "git_commit": commit,
        }
        vocabulary = Vocabulary(source, now.vars, sweep.names, built_in)
        scope = Scope(vocabulary, None, built_in)
        filled, unset = _shared(vocabulary, scope)
        keys = ProjectFile.of(filled) if filled.data != {} else ProjectFile.model_construct()
        return cls(folder, keys, source, vocabulary, sweep, unset, now.run)

    @property
    def name(self) -> str:
        return self.file.name or self.folder.name or "job"

    def with_environment(self, variant: Variant) -> Self:
        """The project as if that were its one environment."""
        source = self.document
        if variant.row is not None and variant.row < len(self.sweep.rows):
            source = self.sweep.rows[variant.row].applied_to(source)
        file = self.file.model_copy(
            update={"environment": Environment.model_validate(variant.keys)}
        )
        return replace(self, file=file, document=source)

    def script(self, row: Row | None = None, point: Point | None = None) -> str | None:
        """The script that the file's own command runs. Only the words up to it need values."""
        roles = sorted(self.file.roles.values(), key=lambda role: not role.main)
        command: object = roles[0].command if roles else self.file.command
        command = row.overrides.get("command", command) if row else command
        if not isinstance(command, str | list):
            return self.obvious_script
        scope = Scope(self.vocabulary, point)

        def filled(word: str) -> str:
            with suppress(InputError, VaryingError):
                return templates.parse(word, FILE).filled(scope.evaluate) if "{{" in word else word
            return ""

        words = command if isinstance(command, list) else _WORD.findall(uncommented(command))
        return script_of(filled(word) for word in words if isinstance(word, str))

    @functools.cached_property
    def obvious_script(self) -> str | None:
        scripts = {path.name for path in self.folder.glob("[!._]*.py")} - {"setup.py"}
        usual = [name for name in ("train.py", "main.py") if name in scripts]
        if usual:
            return usual[0]
        return scripts.pop() if len(scripts) == 1 else None


def _source(folder: Path) -> Document:
    if (folder / FILE).exists():
        return versions.read(folder / FILE, FILE)
    if (folder / "packjob.yml").exists():
        raise InputError(f"packjob.yml: packjob reads only {FILE}. Rename it.")
    return Document(FILE)


def _shared(vocabulary: Vocabulary, scope: Scope) -> tuple[Document, list[InputError]]:
    """The file with its values in place, less those that lack a variable or differ by unit."""
    source, unset = vocabulary.source, list[InputError]()
    _ = vocabulary.declared  # a fault there is told before those that follow from it

    def fill(keys: Keys, text: str) -> str | None:
        if "{{" not in text or not keys or _is_kept_as_written(keys):
            return text
        place = source.place(*keys)
        try:
            return vocabulary.template(text, keys, place).filled(scope.evaluate)
        except (UnsetError, VaryingError) as error:
            # A key that may vary is filled for each unit, which reports what is missing.
            if keys[0] not in (*_VARYING, *configs()):
                unset.append(error if isinstance(error, UnsetError) else _fixed(place, str(error)))
            return None

    return replace(source, data=document.rewritten(source.data, fill)), unset


def _is_kept_as_written(keys: Keys) -> bool:
    inner = keys[2:] if keys[0] == "roles" else keys
    return keys[0] in ("vars", "sweep", "metrics") or inner[:1] in (("command",), ("env",))


def _fixed(place: str, name: str) -> InputError:
    return InputError(
        f'{place}: all units share this key, so it cannot depend on "{name}", which differs '
        f"between them. Take it out; what may vary is {', '.join([*_VARYING, *configs()])}."
    )
