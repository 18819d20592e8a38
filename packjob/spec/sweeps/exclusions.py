"""Read `exclude`, which lists the points that a sweep leaves out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from packjob.errors import InputError, suggestion
from packjob.spec.parsing.document import Blank, Document, Keys
from packjob.spec.templating import templates
from packjob.spec.templating.expressions import number
from packjob.spec.templating.templates import Template
from packjob.spec.templating.variables import Scope, UnsetError

Values = list[str | Template]


@dataclass(frozen=True)
class Exclusion:
    """Matches a point if each of its variables has one of the listed values."""

    values: dict[str, Values]
    places: dict[str, str]

    def check(self, known: Collection[str]) -> None:
        for name, place in self.places.items():
            if name not in known:
                advice = suggestion(name, known) if known else "Sweep it, or remove it here."
                raise InputError(f'{place}: unknown name "{name}". {advice}')

    def matches(self, scope: Scope, listed: Mapping[str, Values]) -> bool:
        """Compare as numbers (0.10 equals 0.1), unless the row lists both, as with 3.1 and 3.10."""
        for name, values in self.values.items():
            try:
                value = scope.value(name, self.places[name])
            except UnsetError:  # another row's variable
                return False
            texts = [v if isinstance(v, str) else v.filled(scope.evaluate) for v in values]
            if value not in texts and not any(
                number(text) == number(value) and text not in listed.get(name, ()) for text in texts
            ):
                return False
        return True


def read(document: Document, keys: Keys) -> list[Exclusion]:
    written = document.at(*keys)
    if written is None:
        return []
    paths = [(*keys, n) for n in range(len(written))] if isinstance(written, list) else [keys]
    return [_exclusion(document, path) for path in paths]


def values(document: Document, keys: Keys, written: object) -> Values:
    """Read a variable's value or list of values, in a row or in an exclusion."""
    place, items = document.place(*keys), written if isinstance(written, list) else [written]
    if not items or (isinstance(written, Blank) and not written):
        cause = "it has no value" if items else "the list is empty"
        raise InputError(f"{place}: {cause}. Write its values as [a, b], or remove it.")
    found: Values = []
    for n, item in enumerate(items):
        if not isinstance(item, str):
            kind = "list" if isinstance(item, list) else "table"
            raise InputError(
                f"{document.place(*keys, n)}: a value cannot be a {kind}. Put it in quotes, "
                "or write the sweep as a list of rows to vary several things together."
            )
        found.append(templates.parse(item, place) if "{{" in item else str(item))
    return found


def _exclusion(document: Document, keys: Keys) -> Exclusion:
    table = document.at(*keys)
    if not isinstance(table, dict) or not table:
        raise InputError(
            f"{document.place(*keys)}: expected variables with their values. "
            "Write one like {lr: 0.1, seed: 2}, or a list of those."
        )
    return Exclusion(
        {name: values(document, (*keys, name), written) for name, written in table.items()},
        {name: document.place(*keys, name) for name in table},
    )
