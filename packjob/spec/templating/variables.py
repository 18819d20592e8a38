"""Resolve a project's variables to their values for one unit."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from packjob.errors import InputError, suggestion
from packjob.spec import backend_config
from packjob.spec.parsing.document import Blank, Document, Keys
from packjob.spec.parsing.schema import VARIABLE
from packjob.spec.resources import Resources
from packjob.spec.templating import templates
from packjob.spec.templating.expressions import Expression, number
from packjob.spec.templating.templates import Template

MAX_DEPTH = 50
NODE_VARIABLES = ("task", "port", "addresses")  # known only on a node

# These keep a unit's hash and its environment independent of values that change between runs.
_PLACEHOLDERS = {"run": "RUN", "unit": "UNIT", "commit": "f" * 40, "git_commit": "f" * 40}

Point = Mapping[str, str | Template]
BuiltIns = Mapping[str, Callable[[], str]]


class UnsetError(InputError):
    """Reports a variable without a value. It is raised to the user only when a job is planned."""


class VaryingError(Exception):
    """Reports that a variable which differs between units was used outside a unit."""


@dataclass(frozen=True)
class Namespace:
    """Holds the names that a project's templates may use. Values from flags are not expanded."""

    source: Document
    given: Mapping[str, str]
    swept: Sequence[str]
    built_in: BuiltIns

    @cached_property
    def declared(self) -> dict[str, Template | None]:
        """Return the variables under `vars`, with their defaults."""
        table, place = self.source.at("vars") or {}, self.source.place
        if not isinstance(table, dict):
            raise InputError(f"{place('vars')}: expected a table. Write `name: value` entries.")
        for name, value in table.items():
            if not re.fullmatch(VARIABLE, name):
                raise InputError(f"{place('vars', name)}: use letters, digits, _ and . in a name.")
            if not isinstance(value, str):
                remedy = "Put it in quotes, or move a list to `sweep:`."
                raise InputError(f"{place('vars', name)}: expected one value. {remedy}")
        user_names = {*table, *self.swept}
        return {
            n: None
            if isinstance(text, Blank)
            else templates.parse(text, place("vars", n), user_names)
            for n, text in table.items()
        }

    @cached_property
    def user_names(self) -> set[str]:
        return {*self.declared, *self.given, *self.swept}

    def template(self, text: str, keys: Keys, place: str) -> Template:
        """Parse a template. Under a deferred key, resource names are left for the backend."""
        inner = keys[2:] if keys[:1] == ("sites",) else keys
        if inner[:2] not in backend_config.deferred_keys():
            return templates.parse(text, place, self.user_names)
        ours = (self.user_names | self.built_in.keys()) - vars(Resources()).keys()
        return templates.parse(text, place, self.user_names, ours.issuperset)

    def from_command_line(self, text: str) -> Template:
        """Parse command-line text.

        Braces that name no user variable are passed to the job unchanged.
        """
        user_names = self.user_names | {"unit"} if self.swept else self.user_names

        def is_ours(names: set[str]) -> bool:
            return bool(names & user_names) and names <= user_names | self.built_in.keys()

        return templates.parse(text, "the command line", self.declared, is_ours)


class Scope:
    """Computes the values of variables on first use.

    Without `point`, the scope is the whole run. Without `built_in`, it uses placeholders for the
    values that change between runs, and sets `uses_placeholders` once it has used one.
    """

    def __init__(
        self, namespace: Namespace, point: Point | None, built_in: BuiltIns | None = None
    ) -> None:
        self._namespace, self._point, self._built_in = namespace, point, built_in
        self._values = {**(point or {}), **namespace.given}
        self._resolving: list[str] = []
        self.uses_placeholders = False

    def values(self) -> dict[str, str]:
        """Return the values of all variables except the built-in ones."""
        namespace = self._namespace
        names = (*namespace.declared, *(self._point or ()), *namespace.given)
        return {name: self.value(name, namespace.source.name) for name in names}

    def evaluate(self, expression: Expression) -> str:
        if expression.is_name:  # keep the spelling: 1e-3 must not become 0.001
            return self.value(expression.source, expression.place)
        values = [number(self.value(name, expression.place)) for name in expression.names]
        return expression.evaluate(*values)

    def value(self, name: str, place: str) -> str:
        value = self._values.get(name)
        if not isinstance(value, str):
            value = self._values[name] = self._compute(name, value, place)
        return value

    def _compute(self, name: str, template: Template | None, place: str) -> str:
        namespace = self._namespace
        if self._point is None and name in namespace.swept:
            raise VaryingError(name)
        template = template or namespace.declared.get(name)
        if template is None and (name in namespace.user_names or name not in namespace.built_in):
            raise self._unset_error(name, place)
        if name in self._resolving or len(self._resolving) == MAX_DEPTH:
            raise self._cycle_error(name, template.place if template else place)
        self._resolving.append(name)
        try:
            return template.filled(self.evaluate) if template else self._built_in_value(name)
        finally:
            self._resolving.pop()

    def _built_in_value(self, name: str) -> str:
        if self._built_in is None and name in _PLACEHOLDERS:
            self.uses_placeholders = True
            return _PLACEHOLDERS[name]
        return (self._built_in or self._namespace.built_in)[name]()

    def _unset_error(self, name: str, place: str) -> UnsetError:
        namespace = self._namespace
        if name in namespace.swept:
            return UnsetError(
                f'{place}: not every row of the sweep sets "{name}". '
                "Set it in each, or give it a default under `vars:`."
            )
        if name in namespace.declared:
            place = namespace.source.place("vars", name)
            return UnsetError(f"{place}: it has no default. Give it with --var {name}=VALUE.")
        if name.partition(".")[0] in NODE_VARIABLES:
            advice = "A node supplies it only in a role's own `command` and `env`."
        else:
            advice = suggestion(name, [*namespace.declared, *namespace.swept, *namespace.built_in])
        return UnsetError(f'{place}: unknown name "{name}". {advice}')

    def _cycle_error(self, name: str, place: str) -> InputError:
        if name not in self._resolving:
            return InputError(f"{place}: built from more than {MAX_DEPTH} levels. Flatten them.")
        cycle = " needs ".join([*self._resolving[self._resolving.index(name) :], name])
        return InputError(f"{place}: {cycle}. Give one of them a value of its own.")
