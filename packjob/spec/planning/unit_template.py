"""Parse the keys that may vary between units once, and fill them in for each unit."""

import copy
import functools
from collections.abc import Sequence
from typing import Self, TypeVar, cast

from packjob.errors import InputError
from packjob.spec import commands, resources
from packjob.spec.commands import Command
from packjob.spec.flags import Flags
from packjob.spec.parsing.document import Document
from packjob.spec.planning import backend_tables
from packjob.spec.planning.backend_tables import Tables
from packjob.spec.project import FILE, Project
from packjob.spec.resources import Request, Resources
from packjob.spec.site import Site
from packjob.spec.sweeps.sweep import Row
from packjob.spec.tables import roles
from packjob.spec.tables.environments import EnvironmentTemplate, Variant
from packjob.spec.tables.roles import RolesTemplate
from packjob.spec.templating.table_templates import TableTemplate
from packjob.spec.templating.templates import Template
from packjob.spec.templating.variables import Scope
from packjob.spec.units import ALL_CPUS_VARIABLE, ProjectSettings, Role, Unit

Shared = TypeVar("Shared")


class UnitTemplate:
    """Makes a unit for each point of a sweep. Units with equal requests share their objects."""

    def __init__(
        self, project: Project, site: Site, flags: Flags, cli_command: Sequence[str]
    ) -> None:
        self.project, self._site, self._flags, self._cli_command = project, site, flags, cli_command
        document, namespace = project.document, project.namespace
        self._site_env = site.env
        self._cli_env = {
            name: namespace.from_command_line(text) for name, text in flags.env.items()
        }
        parts, shell = {} if cli_command else project.file.roles, project.file.shell
        self._roles = RolesTemplate(document, namespace, parts, shell) if parts else None
        tables = document.only(*Tables.complete().model_fields)
        self._tables = TableTemplate(tables, (), Tables, namespace.template)
        self._shared: dict[str, object] = {}
        self._merged = functools.cache(self._merge)
        self._options: dict[tuple[int, Resources], dict[str, object]] = {}
        self._settings: dict[tuple[object, ...], ProjectSettings] = {}
        self._read(document)
        self.environment = EnvironmentTemplate(document, namespace)

    @property
    def has_flags(self) -> bool:
        """Return whether command-line flags may have made two points equal."""
        given = self._flags.model_dump(include={*Request.model_fields, "env", "repeat"}).values()
        return bool(self._cli_command) or any(value not in (None, {}) for value in given)

    def for_row(self, row: Row) -> Self:
        if not row.overrides:
            return self
        template, document = copy.copy(self), self.project.document
        template._read(row.applied_to(document))
        if "environment" in row.overrides:
            template.environment = EnvironmentTemplate(document, self.project.namespace, row)
        return template

    def unit(self, name: str, scope: Scope, variant: Variant) -> Unit:
        value_of = scope.evaluate
        request, tables = self._request.filled(value_of), self._tables.filled(value_of)
        requested = self._merged(request)
        parts = self._make_roles(self._roles, scope, request, tables) if self._roles else []
        words, command_env = (parts[0].command, {}) if parts else self._launch(scope)
        if requested.exclusive and not (request.cpus or self._flags.cpus or parts):
            command_env[ALL_CPUS_VARIABLE] = "1"
        env = self._site_env | {key: text.filled(value_of) for key, text in self._env.items()}
        base = variant.keys.get("base")
        return Unit(
            name,
            words,
            env | command_env,
            requested,
            self._backend_options(tables, requested),
            repeat=self._flags.repeat or tables.repeat,
            vars=scope.values(),
            base=base if isinstance(base, str) else None,
            roles=parts,
            environment=variant.name,
            own=self._project_settings(
                tables, self._flags.queue or request.queue, *self._env, *command_env
            ),
        )

    def _read(self, document: Document) -> None:
        project, template = self.project, self.project.namespace.template
        self._document = document
        self._request = TableTemplate(document, ("resources",), Request, template)
        launch = commands.Launch.of(document.only("command", "env"))
        self._env = launch.templates(document.place, template) | self._cli_env
        if launch.command and project.file.roles:
            raise InputError(
                f"{document.place('command')}: each role has a command of its own. "
                "Remove this one, and use a variable in the roles' commands."
            )
        self._command: Command | None = None
        if self._cli_command:
            self._command = commands.Words(
                [*map(project.namespace.from_command_line, self._cli_command)]
            )
        elif launch.command:
            place = document.place("command")
            self._command = commands.parse(launch.command, project.file.shell, place, template)
        elif script := project.default_script:
            self._command = commands.Words([Template((script,), script)])

    def _launch(self, scope: Scope) -> tuple[list[str], dict[str, str]]:
        if self._command is None:
            raise InputError(
                f"{self.project.folder}: no train.py or main.py, so it is unclear what to run. "
                f"Give the command after the options, or set `command:` in {FILE}."
            )
        return self._command.filled(scope.evaluate)

    def _make_roles(
        self, roles_template: RolesTemplate, scope: Scope, request: Request, tables: Tables
    ) -> list[Role]:
        if key := roles.multi_task_key(self._merged(request)):
            flag = getattr(self._flags, key) and f"--{key}".replace("_", "-")
            raise InputError(
                f"{flag or self._document.place('resources', key)}: {roles.ONE_TASK_PER_REPLICA}"
            )
        found = []
        for part in roles_template.filled(scope):
            requested = self._merged(request, part.request)
            env = {name: text for name, text in part.env.items() if name not in self._cli_env}
            options = self._backend_options(tables, requested)
            found.append(
                Role(part.name, part.replicas, part.is_main, part.command, env, requested, options)
            )
        return found

    def _merge(self, *requests: Request) -> Resources:
        site = Request.model_construct(queue=self._site.file.queue)
        return self._share(resources.merge(site, *requests, self._flags))

    def _backend_options(self, tables: Tables, requested: Resources) -> dict[str, object]:
        key = (id(tables), requested)  # its TableTemplate keeps it alive, so the id is stable
        if key not in self._options:
            merged = backend_tables.merge(self._site, tables, self.project.document, requested)
            self._options[key] = self._share(merged)
        return self._options[key]

    def _project_settings(self, tables: Tables, queue: str | None, *env: str) -> ProjectSettings:
        if (key := (id(tables), queue, env)) not in self._settings:
            written = tables.model_dump(exclude={"repeat"}, exclude_defaults=True)
            flags = [
                name for name in Request.model_fields if getattr(self._flags, name) is not None
            ]
            flags += [f"${name}" for name in self._cli_env]
            self._settings[key] = ProjectSettings(list(env), queue, written, flags)
        return self._settings[key]

    def _share(self, value: Shared) -> Shared:
        return cast(Shared, self._shared.setdefault(repr(value), value))
