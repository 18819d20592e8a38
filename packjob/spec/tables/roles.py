"""The `roles` table: parts of a unit that run together and find each other."""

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
from packjob.spec.templating.forms import Form
from packjob.spec.templating.variables import LATE, Scope, Vocabulary

MAX_REPLICAS = 1000
SPREAD = "with roles, each replica is one task. Remove it, and set a role's `replicas`."

_FOLDERS = ("attempt", "repeat", "resubmitted")
_SPREADING = ("nodes", "tasks_per_node")
# Stands on both sides of a node's value until the text around it is escaped.
_MARK = "\0"


class _RoleRequest(Request):
    @model_validator(mode="after")
    def _is_for_one_replica(self) -> Self:
        for key in _SPREADING:
            if getattr(self, key) is not None:
                raise KeyedError(key, SPREAD)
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
            raise KeyedError(name, f'only case tells it from "{other}". Rename one of them.')
    return roles


Roles = Annotated[dict[str, RoleTable], named(NAME, NAME_REMEDY), AfterValidator(_distinct)]


@dataclass(frozen=True)
class Part:
    """A role as its own table has it, for one unit."""

    name: str
    replicas: int
    is_main: bool
    command: list[str]
    env: dict[str, str]
    request: Request


def spread(asked: Resources) -> str | None:
    """The first key that asks for more than one task."""
    return next((key for key in _SPREADING if getattr(asked, key) > 1), None)


class RolesForm:
    def __init__(
        self, document: Document, vocabulary: Vocabulary, tables: dict[str, RoleTable], shell: bool
    ) -> None:
        """`shell` holds for the roles that do not set their own."""
        self._document, self._vocabulary, self._shell = document, vocabulary, shell
        self._tables, self._command = tables, functools.cache(self._parse)
        self._env = {
            name: table.templates(
                functools.partial(document.place, "roles", name), vocabulary.template
            )
            for name, table in tables.items()
        }
        self._forms = {name: self._form(name) for name in tables}

    def filled(self, scope: Scope) -> list[Part]:
        """Main roles first."""
        tables = {name: form.filled(scope.evaluate) for name, form in self._forms.items()}
        if (count := sum(table.replicas for table in tables.values())) > MAX_REPLICAS:
            raise InputError(
                f"{self._document.place('roles')}: {count:,} replicas are past the limit of "
                f"{MAX_REPLICAS:,} in a unit. Lower `replicas`."
            )
        has_main = any(table.main for table in tables.values())
        if all(table.main is False for table in tables.values()):
            raise InputError(
                f"{self._document.place('roles')}: none is main, so the unit would never end. "
                "Set `main: true` on the role that it is to wait for."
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

    def _form(self, name: str) -> Form[RoleTable]:
        """Of all but its command and variables, which may hold a node's values."""
        found = {key: self._document.at("roles", name, key) for key in RoleTable.model_fields}
        kept = {k: v for k, v in found.items() if v is not None and k not in ("command", "env")}
        document = replace(self._document, data={"roles": {name: kept}})
        return Form(document, ("roles", name), RoleTable, self._vocabulary.template)

    def _parse(self, name: str, has_shell: bool) -> Command:
        place = self._document.place("roles", name, "command")
        if (written := self._tables[name].command) is None:
            raise InputError(f"{place}: it has nothing to run. Give it a `command:`.")
        return commands.parse(written, has_shell, place, self._vocabulary.template)

    def _evaluate(self, scope: Scope, expression: Expression) -> str:
        name = next((name for name in expression.names if name in LATE), None)
        if name is None:
            return scope.evaluate(expression)
        source, place = expression.source, expression.place
        if name in self._vocabulary.own:
            raise InputError(
                f'{place}: "{name}" is both your variable and a value that a role gets on its '
                "node. Rename your variable."
            )
        found = re.fullmatch(r"task|port|addresses\.(\w+)", source)
        if not found:
            alone = "addresses.ROLE" if name == "addresses" else name
            raise InputError(
                f'{place}: cannot work out "{source}": {name} is known only on the node. '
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
