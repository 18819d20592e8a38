"""Read the `roles` table, which lists the parts of a unit that run together and communicate."""

import functools
import re
from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import AfterValidator, model_validator

from packjob.agent.roles import placeholders
from packjob.errors import InputError, suggestion
from packjob.spec import commands
from packjob.spec.commands import Command, Launch
from packjob.spec.parsing.document import Document
from packjob.spec.parsing.schema import NAME, NAME_REMEDY, KeyedError, named
from packjob.spec.resources import Count, Request, Resources
from packjob.spec.templating.expressions import Expression
from packjob.spec.templating.table_templates import TableTemplate
from packjob.spec.templating.variables import NODE_VARIABLES, Namespace, Scope

MAX_REPLICAS = 1000
ONE_TASK_PER_REPLICA = (
    "with roles, each replica is one task. Remove it, and set a role's `replicas`."
)

_FOLDERS = ("attempt", "repeat", "resubmitted")
_MULTI_TASK_KEYS = ("nodes", "tasks_per_node")
# Delimits a node variable until the text around it has been escaped.
_MARK = "\0"


class _RoleRequest(Request):
    @model_validator(mode="after")
    def _is_for_one_replica(self) -> Self:
        for key in _MULTI_TASK_KEYS:
            if getattr(self, key) is not None:
                raise KeyedError(key, ONE_TASK_PER_REPLICA)
        for key in ("time", "queue", "exclusive"):
            if getattr(self, key) is not None:
                raise KeyedError(key, "all roles share it. Move it to `resources:` at the top.")
        return self


class RoleTable(Launch):
    replicas: Count = 1
    main: bool | None = None
    resources: _RoleRequest = _RoleRequest.model_construct()


def _distinct(roles: dict[str, RoleTable]) -> dict[str, RoleTable]:
    seen: dict[str, str] = {}
    for name in roles:
        if name.lower() in _FOLDERS:
            raise KeyedError(name, f"a run has folders named {name.lower()}-N already. Rename it.")
        if (other := seen.setdefault(name.lower(), name)) != name:
            raise KeyedError(name, f'it differs from "{other}" only in case. Rename one of them.')
    return roles


Roles = Annotated[dict[str, RoleTable], named(NAME, NAME_REMEDY), AfterValidator(_distinct)]


@dataclass(frozen=True)
class Part:
    """Holds one role's table with its templates filled in for one unit."""

    name: str
    replicas: int
    is_main: bool
    command: list[str]
    env: dict[str, str]
    request: Request


def multi_task_key(resources: Resources) -> str | None:
    """Return the first resource key that requests more than one task."""
    return next((key for key in _MULTI_TASK_KEYS if getattr(resources, key) > 1), None)


class RolesTemplate:
    def __init__(
        self, document: Document, namespace: Namespace, tables: dict[str, RoleTable], shell: bool
    ) -> None:
        """`shell` is the default for roles that do not set it."""
        self._document, self._namespace, self._shell = document, namespace, shell
        self._tables, self._command = tables, functools.cache(self._parse)
        self._env = {
            name: table.templates(
                functools.partial(document.place, "roles", name), namespace.template
            )
            for name, table in tables.items()
        }
        self._templates = {name: self._template(name) for name in tables}

    def filled(self, scope: Scope) -> list[Part]:
        """Return the roles for one unit, with the main roles first."""
        tables = {
            name: template.filled(scope.evaluate) for name, template in self._templates.items()
        }
        if (count := sum(table.replicas for table in tables.values())) > MAX_REPLICAS:
            raise InputError(
                f"{self._document.place('roles')}: {count:,} replicas exceed the limit of "
                f"{MAX_REPLICAS:,} in a unit. Lower `replicas`."
            )
        has_main = any(table.main for table in tables.values())
        if all(table.main is False for table in tables.values()):
            raise InputError(
                f"{self._document.place('roles')}: none is main, so the unit would never end. "
                "Set `main: true` on the role to wait for."
            )
        value_of, parts = functools.partial(self._evaluate, scope), []
        for name, table in tables.items():
            has_shell = table.shell if "shell" in table.model_fields_set else self._shell
            words, values = self._command(name, has_shell).filled(value_of)
            env = {key: text.filled(value_of) for key, text in self._env[name].items()} | values
            words, env = [*map(_for_node, words)], {key: _for_node(v) for key, v in env.items()}
            is_main = not has_main if table.main is None else table.main
            parts.append(Part(name, table.replicas, is_main, words, env, table.resources))
        return sorted(parts, key=lambda part: not part.is_main)

    def _template(self, name: str) -> TableTemplate[RoleTable]:
        """Return a role's table without `command` and `env`, which may use values from the node."""
        found = {key: self._document.at("roles", name, key) for key in RoleTable.model_fields}
        kept = {k: v for k, v in found.items() if v is not None and k not in ("command", "env")}
        document = replace(self._document, data={"roles": {name: kept}})
        return TableTemplate(document, ("roles", name), RoleTable, self._namespace.template)

    def _parse(self, name: str, has_shell: bool) -> Command:
        place = self._document.place("roles", name, "command")
        if (written := self._tables[name].command) is None:
            raise InputError(f"{place}: it has nothing to run. Give it a `command:`.")
        return commands.parse(written, has_shell, place, self._namespace.template)

    def _evaluate(self, scope: Scope, expression: Expression) -> str:
        starts = (name.partition(".")[0] for name in expression.names)
        name = next((name for name in starts if name in NODE_VARIABLES), None)
        if name is None:
            return scope.evaluate(expression)
        source, place = expression.source, expression.place
        if name in self._namespace.user_names:
            raise InputError(
                f'{place}: "{name}" is both your variable and a value that a role gets on its '
                "node. Rename your variable."
            )
        found = re.fullmatch(r"task|port|addresses\.(\w+)", source)
        if not found:
            alone = "addresses.ROLE" if name == "addresses" else name
            raise InputError(
                f'{place}: cannot evaluate "{source}": {name} is known only on the node. '
                f"Write {{{{{alone}}}}} alone in its braces, and compute in the job."
            )
        if found[1] and found[1] not in self._tables:
            advice = suggestion(found[1], self._tables)
            raise InputError(f'{place}: unknown role "{found[1]}". {advice}')
        return f"{_MARK}{source}{_MARK}"


def _for_node(text: str) -> str:
    pieces = enumerate(text.split(_MARK))
    return "".join(
        f"{{{{{piece}}}}}" if n % 2 else placeholders.escaped(piece) for n, piece in pieces
    )
