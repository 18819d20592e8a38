"""A project's variables, and their values for one unit."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from packjob.errors import InputError, suggestion
from packjob.spec import backend_config
from packjob.spec.parsing.document import Blank, Document, Keys
from packjob.spec.parsing.schema import NAME
from packjob.spec.resources import Resources
from packjob.spec.templating import templates
from packjob.spec.templating.expressions import Expression, number
from packjob.spec.templating.templates import Template

MOST_DEPTH = 50
LATE = ("task", "port", "addresses")  # known only on a node

# They keep a unit's hash and its environment free of what changes from one run to the next.
_STAND_INS = {"run": "RUN", "unit": "UNIT", "commit": "f" * 40, "git_commit": "f" * 40}

Point = Mapping[str, str | Template]
BuiltIns = Mapping[str, Callable[[], str]]


class UnsetError(InputError):
    """A variable has no value, which matters only once there is a job to plan."""


class VaryingError(Exception):
    """The variable that it names was asked for outside a unit, and differs between them."""


@dataclass(frozen=True)
class Vocabulary:
    """The names that a project's templates may use. A value from a flag is no template."""

    source: Document
    given: Mapping[str, str]
    swept: Sequence[str]
    built_in: BuiltIns

    @cached_property
    def declared(self) -> dict[str, Template | None]:
        """With their defaults."""
        table, place = self.source.at("vars") or {}, self.source.place
        if not isinstance(table, dict):
            raise InputError(f"{place('vars')}: expected a table. Write `name: value` entries.")
        for name, value in table.items():
            if not re.fullmatch(NAME, name):
                raise InputError(f"{place('vars', name)}: use letters, digits and _ in a name.")
            if not isinstance(value, str):
                remedy = "Put it in quotes, or move a list to `sweep:`."
                raise InputError(f"{place('vars', name)}: expected one value. {remedy}")
        own = {*table, *self.swept}
        return {
            n: None if isinstance(text, Blank) else templates.parse(text, place("vars", n), own)
            for n, text in table.items()
        }

    @cached_property
    def own(self) -> set[str]:
        return {*self.declared, *self.given, *self.swept}

    def template(self, text: str, keys: Keys, place: str) -> Template:
        """Parse a template. Under a deferred key, what names a resource is left for the backend."""
        if keys[:2] not in backend_config.deferred_keys():
            return templates.parse(text, place, self.own)
        ours = (self.own | self.built_in.keys()) - vars(Resources()).keys()
        return templates.parse(text, place, self.own, ours.issuperset)

    def typed(self, text: str) -> Template:
        """On the command line, what names no variable of the user's is meant for the job."""
        own = self.own | {"unit"} if self.swept else self.own

        def is_ours(names: set[str]) -> bool:
            return bool(names & own) and names <= own | self.built_in.keys()

        return templates.parse(text, "the command line", self.declared, is_ours)


class Scope:
    """A value is worked out when it is first needed.

    With no `point`, it is the scope of the whole run. With no `built_in`, it has stand-ins for
    those that change from run to run, and is provisional once it has used one.
    """

    def __init__(
        self, vocabulary: Vocabulary, point: Point | None, built_in: BuiltIns | None = None
    ) -> None:
        self._vocabulary, self._point, self._built_in = vocabulary, point, built_in
        self._values = {**(point or {}), **vocabulary.given}
        self._under_way: list[str] = []
        self.is_provisional = False

    def values(self) -> dict[str, str]:
        """Of all but the built-ins."""
        known = self._vocabulary
        names = (*known.declared, *(self._point or ()), *known.given)
        return {name: self.value(name, known.source.name) for name in names}

    def evaluate(self, expression: Expression) -> str:
        if expression.is_name:  # as typed, which 1e-3 as a number would not be
            return self.value(expression.source, expression.place)
        values = [number(self.value(name, expression.place)) for name in expression.names]
        return expression.evaluate(*values)

    def value(self, name: str, place: str) -> str:
        value = self._values.get(name)
        if not isinstance(value, str):
            value = self._values[name] = self._worked_out(name, value, place)
        return value

    def _worked_out(self, name: str, template: Template | None, place: str) -> str:
        known = self._vocabulary
        if self._point is None and name in known.swept:
            raise VaryingError(name)
        template = template or known.declared.get(name)
        if template is None and (name in known.own or name not in known.built_in):
            raise self._unset(name, place)
        if name in self._under_way or len(self._under_way) == MOST_DEPTH:
            raise self._endless(name, template.place if template else place)
        self._under_way.append(name)
        try:
            return template.filled(self.evaluate) if template else self._supplied(name)
        finally:
            self._under_way.pop()

    def _supplied(self, name: str) -> str:
        if self._built_in is None and name in _STAND_INS:
            self.is_provisional = True
            return _STAND_INS[name]
        return (self._built_in or self._vocabulary.built_in)[name]()

    def _unset(self, name: str, place: str) -> UnsetError:
        known = self._vocabulary
        if name in known.swept:
            return UnsetError(
                f'{place}: not every row of the sweep sets "{name}". '
                "Set it in each, or give it a default under `vars:`."
            )
        if name in known.declared:
            place = known.source.place("vars", name)
            return UnsetError(f"{place}: it has no default. Give it with --var {name}=VALUE.")
        if name in LATE:
            advice = "A node supplies it only in a role's own `command` and `env`."
        else:
            advice = suggestion(name, [*known.declared, *known.swept, *known.built_in])
        return UnsetError(f'{place}: unknown name "{name}". {advice}')

    def _endless(self, name: str, place: str) -> InputError:
        if name not in self._under_way:
            return InputError(f"{place}: built from more than {MOST_DEPTH} levels. Flatten them.")
        cycle = " needs ".join([*self._under_way[self._under_way.index(name) :], name])
        return InputError(f"{place}: {cycle}. Give one of them a value of its own.")
