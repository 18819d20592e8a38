"""The keys that may vary between units, read once and filled for each."""

import copy
import functools
from collections.abc import Sequence
from typing import Self, TypeVar, cast

from packjob.errors import InputError
from packjob.spec import commands, resources
from packjob.spec.commands import Command
from packjob.spec.flags import Flags
from packjob.spec.parsing.document import Document
from packjob.spec.planning import scheduling
from packjob.spec.planning.scheduling import Tables
from packjob.spec.project import FILE, Project
from packjob.spec.resources import Request, Resources
from packjob.spec.site import Site
from packjob.spec.sweeps.sweep import Row
from packjob.spec.tables import roles
from packjob.spec.tables.environments import EnvironmentForm, Variant
from packjob.spec.tables.roles import RolesForm
from packjob.spec.templating.forms import Form
from packjob.spec.templating.templates import Template
from packjob.spec.templating.variables import Scope
from packjob.spec.units import ProjectSettings, Role, Unit

Shared = TypeVar("Shared")


class UnitTemplate:
    """Units that ask for the same get the same objects."""

    def __init__(self, project: Project, site: Site, flags: Flags, typed: Sequence[str]) -> None:
        self.project, self._site, self._flags, self._typed = project, site, flags, typed
        document, vocabulary = project.document, project.vocabulary
        self._site_env = site.env
        self._typed_env = {name: vocabulary.typed(text) for name, text in flags.env.items()}
        parts, shell = {} if typed else project.file.roles, project.file.shell
        self._roles = RolesForm(document, vocabulary, parts, shell) if parts else None
        tables = document.only(*Tables.complete().model_fields)
        self._tables = Form(tables, (), Tables, vocabulary.template)
        self._shared: dict[str, object] = {}
        self._settled = functools.cache(self._settle)
        self._options: dict[tuple[int, Resources], dict[str, object]] = {}
        self._owns: dict[tuple[object, ...], ProjectSettings] = {}
        self._read(document)
        self.environment = EnvironmentForm(document, vocabulary)

    @property
    def has_flags(self) -> bool:
        """Whether the command line may have made two points equal."""
        given = self._flags.model_dump(include={*Request.model_fields, "env", "repeat"}).values()
        return bool(self._typed) or any(value not in (None, {}) for value in given)

    def under(self, row: Row) -> Self:
        if not row.overrides:
            return self
        mould, document = copy.copy(self), self.project.document
        mould._read(row.applied_to(document))
        if "environment" in row.overrides:
            mould.environment = EnvironmentForm(document, self.project.vocabulary, row)
        return mould

    def unit(self, name: str, scope: Scope, variant: Variant) -> Unit:
        value_of = scope.evaluate
        request, tables = self._request.filled(value_of), self._tables.filled(value_of)
        asked = self._settled(request)
        parts = self._cast(self._roles, scope, request, tables) if self._roles else []
        words, own_env = (parts[0].command, {}) if parts else self._launch(scope)
        env = self._site_env | {key: text.filled(value_of) for key, text in self._env.items()}
        base = variant.keys.get("base")
        return Unit(
            name,
            words,
            env | own_env,
            asked,
            self._scheduling(tables, asked),
            repeat=self._flags.repeat or tables.repeat,
            vars=scope.values(),
            base=base if isinstance(base, str) else None,
            roles=parts,
            environment=variant.name,
            own=self._own(tables, self._flags.queue or request.queue, *self._env, *own_env),
        )

    def _read(self, document: Document) -> None:
        project, template = self.project, self.project.vocabulary.template
        self._document = document
        self._request = Form(document, ("resources",), Request, template)
        launch = commands.Launch.of(document.only("command", "env"))
        self._env = launch.templates(document.place, template) | self._typed_env
        if launch.command and project.file.roles:
            raise InputError(
                f"{document.place('command')}: each role has a command of its own. "
                "Remove this one, and use a variable in theirs."
            )
        self._command: Command | None = None
        if self._typed:
            self._command = commands.Words([*map(project.vocabulary.typed, self._typed)])
        elif launch.command:
            place = document.place("command")
            self._command = commands.parse(launch.command, project.file.shell, place, template)
        elif script := project.obvious_script:
            self._command = commands.Words([Template((script,), script)])

    def _launch(self, scope: Scope) -> tuple[list[str], dict[str, str]]:
        if self._command is None:
            raise InputError(
                f"{self.project.folder}: no train.py or main.py, so it is unclear what to run. "
                f"Give the command after the options, or set `command:` in {FILE}."
            )
        return self._command.filled(scope.evaluate)

    def _cast(self, form: RolesForm, scope: Scope, request: Request, tables: Tables) -> list[Role]:
        if key := roles.spread(self._settled(request)):
            flag = getattr(self._flags, key) and f"--{key}".replace("_", "-")
            raise InputError(f"{flag or self._document.place('resources', key)}: {roles.SPREAD}")
        found = []
        for part in form.filled(scope):
            asked = self._settled(request, part.request)
            env = {name: text for name, text in part.env.items() if name not in self._typed_env}
            options = self._scheduling(tables, asked)
            found.append(
                Role(part.name, part.replicas, part.is_main, part.command, env, asked, options)
            )
        return found

    def _settle(self, *requests: Request) -> Resources:
        site = Request.model_construct(queue=self._site.file.queue)
        return self._share(resources.merge(site, *requests, self._flags))

    def _scheduling(self, tables: Tables, asked: Resources) -> dict[str, object]:
        key = (id(tables), asked)  # its form keeps it alive
        if key not in self._options:
            merged = scheduling.merge(self._site, tables, self.project.document, asked)
            self._options[key] = self._share(merged)
        return self._options[key]

    def _own(self, tables: Tables, queue: str | None, *env: str) -> ProjectSettings:
        if (key := (id(tables), queue, env)) not in self._owns:
            written = tables.model_dump(exclude={"repeat"}, exclude_defaults=True)
            self._owns[key] = ProjectSettings(list(env), queue, written)
        return self._owns[key]

    def _share(self, value: Shared) -> Shared:
        return cast(Shared, self._shared.setdefault(repr(value), value))
