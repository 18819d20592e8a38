"""Load a project folder and its packjob.yaml."""

import functools
import getpass
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from packjob import git
from packjob.errors import InputError
from packjob.spec import paths
from packjob.spec.backend_config import configs
from packjob.spec.command_text import uncommented
from packjob.spec.parsing import document, versions
from packjob.spec.parsing.document import Document, Keys
from packjob.spec.steps import documents, order
from packjob.spec.steps.step import Step
from packjob.spec.sweeps.sweep import Given, Row, Sweep
from packjob.spec.tables.environments import Environment, Variant
from packjob.spec.tables.project_file import JobTable, ProjectFile, StepTable
from packjob.spec.templating import templates
from packjob.spec.templating.variables import (
    BuiltIns,
    Namespace,
    Point,
    Scope,
    UnsetError,
    VaryingError,
)

FILE = "packjob.yaml"

_VARYING = ("command", "env", "resources", "environment", "roles", "repeat")
_WORD = re.compile(r"(?:\{\{.*?\}\}|\S)+")


def script_of(command: Iterable[str]) -> str | None:
    return next((word.strip("\"'") for word in command if word.strip("\"'").endswith(".py")), None)


@dataclass(frozen=True)
class Overrides:
    """Holds the variables, sweep and names that flags or Python keywords add to packjob.yaml."""

    vars: Mapping[str, str] = field(default_factory=dict)
    run: str | None = None  # None if the command creates no run
    name: str | None = None
    sweep: Given = field(default_factory=dict)
    samples: int | None = None
    keywords: Mapping[str, object] = field(default_factory=dict)  # None removes a key of the file


@dataclass(frozen=True)
class Project:
    """Holds a project's folder and settings.

    In `file`, the templates that all units share are filled in, except in commands and `env`.
    """

    folder: Path
    file: JobTable
    document: Document
    namespace: Namespace
    sweep: Sweep
    unset: list[InputError]  # why keys were omitted; a build does not need them
    run: str | None
    steps: dict[str, "Project"] = field(default_factory=dict)  # in an order in which they can run
    step: Step | None = None  # if this is one of those
    left_out: Sequence[str] = ()  # paths that are no part of the code

    @classmethod
    def load(cls, folder: Path, overrides: Overrides | None = None) -> Self:
        extra = overrides or Overrides()
        source, by_step = documents.split(documents.with_keywords(_source(folder), extra.keywords))
        project = cls._of(folder, source, extra)
        steps = {
            name: cls._of(folder, by_step[name], own, name)
            for name, own in _for_each_step(extra, by_step).items()
        }
        names = order.in_order(
            {name: each.as_step for name, each in steps.items()},
            lambda name, key: by_step[name].place(key),
        )
        return replace(project, steps={name: steps[name] for name in names})

    @classmethod
    def _of(cls, folder: Path, source: Document, extra: Overrides, step: str | None = None) -> Self:
        sweep = Sweep.read(source, extra.sweep, extra.samples)

        @functools.cache
        def commit() -> str:
            if found := git.commit(folder):
                return found
            raise UnsetError(f"{FILE}: it uses git's commit, and {folder} has none. Commit first.")

        def unit() -> str:
            if sweep.is_set:
                raise VaryingError("unit")
            if extra.name or not isinstance(written := source.at("name"), str):
                return extra.name or folder.name or "job"
            return namespace.template(written, ("name",), source.place("name")).filled(
                scope.evaluate
            )

        built_in: BuiltIns = {
            "user": functools.cache(getpass.getuser),
            "run": lambda: extra.run or "RUN",
            "unit": unit,
            "commit": commit,
            "git_commit": commit,
        }
        namespace = Namespace(source, extra.vars, sweep.names, built_in)
        scope = Scope(namespace, None, built_in)
        filled, unset = _shared(namespace, scope)
        if step:
            own = StepTable.of(filled)
            return cls(
                folder, own, source, namespace, sweep, unset, extra.run, {}, own.as_step(step)
            )
        keys = ProjectFile.of(filled) if filled.data != {} else ProjectFile.model_construct()
        return cls(folder, keys, source, namespace, sweep, unset, extra.run)

    @property
    def as_step(self) -> Step:
        assert self.step is not None
        return self.step

    @property
    def jobs(self) -> list["Project"]:
        """Return the steps, or the project itself if it has none."""
        return list(self.steps.values()) or [self]

    @property
    def inputs(self) -> list[str]:
        """Return the inputs of the file and of its steps, except what steps pass to each other."""
        written = (path for job in (self, *self.steps.values()) for path in job.file.inputs)
        return [path for path in dict.fromkeys(written) if not paths.step_input(path)]

    @property
    def name(self) -> str:
        return self.file.name or self.folder.name or "job"

    def with_environment(self, variant: Variant) -> Self:
        """Return the project with this variant as its only environment."""
        source = self.document
        if variant.row is not None and variant.row < len(self.sweep.rows):
            source = self.sweep.rows[variant.row].applied_to(source)
        file = self.file.model_copy(
            update={"environment": Environment.model_validate(variant.keys)}
        )
        return replace(self, file=file, document=source)

    def script(self, row: Row | None = None, point: Point | None = None) -> str | None:
        """Return the Python script in the file's command."""
        return script_of(self.words(row, point))

    def words(self, row: Row | None = None, point: Point | None = None) -> list[str]:
        """Return the words of the file's command. One with an unset variable is empty."""
        roles = sorted(self.file.roles.values(), key=lambda role: not role.main)
        command: object = roles[0].command if roles else self.file.command
        command = row.overrides.get("command", command) if row else command
        if not isinstance(command, str | list):
            return [self.default_script] if self.default_script else []
        scope = Scope(self.namespace, point)

        def filled(word: str) -> str:
            with suppress(InputError, VaryingError):
                return templates.parse(word, FILE).filled(scope.evaluate) if "{{" in word else word
            return ""

        words = command if isinstance(command, list) else _WORD.findall(uncommented(command))
        return [filled(word) for word in words if isinstance(word, str)]

    @functools.cached_property
    def default_script(self) -> str | None:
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


def _for_each_step(extra: Overrides, steps: Mapping[str, Document]) -> dict[str, Overrides]:
    """Give a flag's variable to the steps that have it. If none has, each reports that itself."""
    used = {
        name: templates.names_in(text for _, text in document.texts(each.data))
        | {*Sweep.read(each, {}).names}
        for name, each in steps.items()
    }
    anywhere = set().union(*used.values())

    def of(step: str) -> Overrides:
        def is_for_step(name: str) -> bool:
            return name in used[step] or name not in anywhere

        table = steps[step].at("vars")
        declared = table if isinstance(table, dict) else {}
        given = {k: v for k, v in extra.vars.items() if is_for_step(k) or k in declared}
        swept = {k: v for k, v in extra.sweep.items() if is_for_step(k)}
        return Overrides(given, extra.run, step, swept, extra.samples)

    return {step: of(step) for step in steps}


def _shared(namespace: Namespace, scope: Scope) -> tuple[Document, list[InputError]]:
    """Fill in the file's templates, omitting values that are unset or differ between units."""
    source, unset = namespace.source, list[InputError]()
    _ = namespace.declared  # report an error in `vars` before the errors that it causes

    def fill(keys: Keys, text: str) -> str | None:
        if "{{" not in text or not keys or _is_kept_as_written(keys):
            return text
        place = source.place(*keys)
        try:
            return namespace.template(text, keys, place).filled(scope.evaluate)
        except (UnsetError, VaryingError) as error:
            # A key that may vary is filled for each unit, which reports what is missing.
            if keys[0] not in (*_VARYING, *configs()):
                unset.append(
                    error
                    if isinstance(error, UnsetError)
                    else _not_variable_error(place, str(error))
                )
            return None

    return replace(source, data=document.rewritten(source.data, fill)), unset


def _is_kept_as_written(keys: Keys) -> bool:
    inner = keys[2:] if keys[0] == "roles" else keys
    return keys[0] in ("vars", "sweep", "metrics") or inner[:1] in (("command",), ("env",))


def _not_variable_error(place: str, name: str) -> InputError:
    return InputError(
        f'{place}: all units share this key, so it cannot depend on "{name}", which differs '
        f"between them. Remove it. The keys that may vary are {', '.join([*_VARYING, *configs()])}."
    )
