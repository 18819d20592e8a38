"""A project's `vars`, and their values in its other keys."""

import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from packjob.errors import InputError, suggestion
from packjob.spec import templates
from packjob.spec.document import Blank, Document, Keys
from packjob.spec.schema import split

MOST_DEPTH = 50

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
# Stands for an expression while a command is split. A user's text holds no NUL.
_HOLE = "\0"


class UnsetError(InputError):
    """A variable has no value, which matters only once there is a job to plan."""


class Scope:
    """A value is worked out when it is first needed. One from a flag is text, and no template."""

    def __init__(
        self, source: Document, given: Mapping[str, str], built_in: Mapping[str, Callable[[], str]]
    ) -> None:
        self._source, self._given, self._built_in = source, given, built_in
        self._declared = _declared(source)
        self._values, self._under_way = dict(given), list[str]()
        self._used: set[str] = set()

    def values(self) -> dict[str, str]:
        """Of all but the built-ins. Called last, when it is known which of them nothing uses."""
        found = {name: self._value(name, self._source.name) for name in self._declared}
        for name in self._given.keys() - found.keys() - self._used:
            remedy = suggestion(name, found) if found else f"Write {{{{{name}}}}} where it belongs."
            raise InputError(f'--var: nothing declares or uses "{name}". {remedy}')
        return found | dict(self._given)

    def fill(self, text: str, place: str) -> str:
        return templates.fill(text, partial(self._evaluate, place=place), place, self._declared)

    def fill_typed(self, text: str) -> str:
        """On the command line, what names no variable of the user's is meant for the job."""
        own = {*self._declared, *self._given}

        def value_of(expression: str, names: set[str]) -> str:
            is_ours = names & own and names <= own | self._built_in.keys()
            return self._evaluate(expression, names, text) if is_ours else f"{{{{{expression}}}}}"

        return templates.fill(text, value_of, "the command line", self._declared)

    def words(self, line: str, place: str) -> list[str]:
        """Each value stays within its word."""
        holed, values = self._holed(line, place)
        waiting = iter(values)
        return [re.sub(_HOLE, lambda _: next(waiting), word) for word in split(holed)]

    def script(self, line: str, place: str) -> tuple[str, dict[str, str]]:
        """A value that bash could take for more than text reaches it in a variable."""
        holed, values = self._holed(line, place)
        waiting, env, text, quote = iter(values), dict[str, str](), "", ""
        for piece in re.findall(r"\\[^\0]|.", holed, re.S):
            if quote == "'" and piece == "\\'":  # where a backslash escapes nothing
                quote = ""
            elif piece in ("'", '"') and quote in ("", piece):
                quote = "" if quote else piece
            if piece == _HOLE and shlex.quote(piece := next(waiting)) != piece:
                env[name := f"PACKJOB_VALUE_{len(env) + 1}"] = piece
                piece = {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}[quote] % name
            text += piece
        return text, env

    def _holed(self, line: str, place: str) -> tuple[str, list[str]]:
        values = []

        def hole(expression: str, names: set[str]) -> str:
            values.append(self._evaluate(expression, names, place))
            return _HOLE

        return templates.fill(line, hole, place, self._declared), values

    def _evaluate(self, expression: str, names: set[str], place: str) -> str:
        texts = {name: self._value(name, place) for name in sorted(names)}
        if (bare := expression.strip()) in texts:
            return texts[bare]  # as typed, which 1e-3 as a number would not be
        return templates.evaluate(bare, {n: _number(text) for n, text in texts.items()}, place)

    def _value(self, name: str, place: str) -> str:
        self._used.add(name)
        if name not in self._values:
            if name in self._declared or name in self._built_in:
                self._values[name] = self._worked_out(name)
            else:
                advice = suggestion(name, [*self._declared, *self._built_in])
                raise UnsetError(f'{place}: unknown name "{name}". {advice}')
        return self._values[name]

    def _worked_out(self, name: str) -> str:
        place, text = self._source.place("vars", name), self._declared.get(name)
        if isinstance(text, Blank):
            raise UnsetError(f"{place}: it has no default. Give it with --var {name}=VALUE.")
        if name in self._under_way:
            cycle = " needs ".join([*self._under_way[self._under_way.index(name) :], name])
            raise InputError(f"{place}: {cycle}. Give one of them a value of its own.")
        if len(self._under_way) == MOST_DEPTH:
            raise InputError(f"{place}: built from more than {MOST_DEPTH} levels. Flatten them.")
        self._under_way.append(name)
        try:
            return self._built_in[name]() if text is None else self.fill(text, place)
        finally:
            self._under_way.pop()


def filled(source: Document, scope: Scope, apart: set[Keys]) -> tuple[Document, list[UnsetError]]:
    """The document with its values in place, and without those that lack a variable."""
    unset: list[UnsetError] = []

    def walk(value: object, keys: Keys) -> object:
        if keys in apart:
            return value
        if isinstance(value, dict):
            pairs = ((key, walk(inner, (*keys, key))) for key, inner in value.items())
            return {key: inner for key, inner in pairs if inner is not None}
        if isinstance(value, list):
            items = (walk(inner, (*keys, n)) for n, inner in enumerate(value))
            return [inner for inner in items if inner is not None]
        if not (isinstance(value, str) and "{{" in value):
            return value
        try:
            return scope.fill(value, source.place(*keys))
        except UnsetError as error:
            unset.append(error)
            return None

    return Document(source.name, walk(source.data, ()), source.lines), unset


def _declared(source: Document) -> dict[str, str]:
    table = source.data.get("vars") if isinstance(source.data, dict) else None
    if table is None or isinstance(table, Blank):
        return {}
    if not isinstance(table, dict):
        raise InputError(f"{source.place('vars')}: expected a table. Write `name: value` entries.")
    for name, value in table.items():
        if not re.fullmatch(_NAME, name):
            raise InputError(f"{source.place('vars', name)}: use letters, digits and _ in a name.")
        if not isinstance(value, str):
            raise InputError(f"{source.place('vars', name)}: expected one value. Put it in quotes.")
    return table


def _number(text: str) -> object:
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text
