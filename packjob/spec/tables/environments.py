"""The `environment` table, and the variants of it that variables and a sweep's rows make."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import model_validator

from packjob.errors import InputError
from packjob.spec.parsing.document import Document
from packjob.spec.parsing.schema import KeyedError, Line, Many, Section, matching, parsed
from packjob.spec.sweeps import names
from packjob.spec.sweeps.sweep import Row
from packjob.spec.templating.forms import Form
from packjob.spec.templating.variables import Point, Scope, Vocabulary

DEFAULT = "default"
MOST_VARIANTS = 100

PythonVersion = Annotated[
    str, matching(r"3\.([89]|[1-9]\d)(\.\d+)?", "Write a version from 3.8 on, like 3.12 or 3.11.9.")
]
SystemPackage = Annotated[
    str, matching(r"[a-z0-9][a-z0-9+.-]+", "Write one Debian package's name, with no version.")
]


def _nix(text: str) -> str:
    """Gives "true", a flake's reference, or nothing."""
    words = {"true": "true", "yes": "true", "false": "", "no": ""}
    return words.get(text.lower(), text)


class Environment(Section):
    python: PythonVersion | None = None
    requirements: Line | None = None
    extras: Many[Line] = []
    conda: Many[Line] = []
    channels: Many[Line] = []
    system: Many[SystemPackage] = []
    build_tools: Many[Line] = []
    base: Line | None = None
    dockerfile: Line | None = None
    nix: Annotated[str, parsed(_nix)] = ""

    @property
    def flake(self) -> str | None:
        return self.nix if self.nix not in ("", "true") else None

    @model_validator(mode="after")
    def _has_one_foundation(self) -> Self:
        if self.base and self.dockerfile:
            raise KeyedError("base", "a Dockerfile names its own base. Keep one of the two keys.")
        if self.system and (self.base or self.dockerfile):
            raise KeyedError(
                "system",
                "Debian's packages fit only packjob's own base. Install them in a Dockerfile, "
                "or take them from `conda:`.",
            )
        return self


@dataclass(frozen=True)
class Variant:
    """The table with its values in place. Its name depends on nothing else in the sweep."""

    name: str
    keys: dict[str, str | list[str]]
    row: int | None = None  # the first of the sweep's rows that has it, if that changes the table


class EnvironmentForm:
    def __init__(self, document: Document, vocabulary: Vocabulary, row: Row | None = None) -> None:
        """`row` is one that changes the table."""
        document = row.applied_to(document) if row else document
        self._vocabulary, self._row = vocabulary, row.index if row else None
        self._form = Form(document, ("environment",), Environment, vocabulary.template)
        changed = row.overrides["environment"] if row else None
        self._changed = set(changed) if isinstance(changed, dict) else set()
        self._uses = {name: t.place for t in self._form.templates.values() for name in t.names}
        self._variants: dict[tuple[str, ...], Variant] = {}
        self.place = document.place("environment")

    def variant(self, point: Point) -> Variant:
        scope = Scope(self._vocabulary, point)
        values = tuple([scope.value(name, place) for name, place in self._uses.items()])
        if scope.is_provisional:
            raise InputError(
                f"{self.place}: it is locked once for many runs, so it cannot use the name of "
                "a run or a unit, or the commit. Use a variable of your own."
            )
        if values not in self._variants:
            keys = self._form.filled(scope.evaluate).model_dump(exclude_defaults=True)
            name = names.label(sorted(set(self._marks(keys, scope)))) or DEFAULT
            self._variants[values] = Variant(name, keys, self._row)
        return self._variants[values]

    def _marks(self, keys: dict[str, str | list[str]], scope: Scope) -> Iterator[tuple[str, str]]:
        """A variable that is used as it is, and else the key that was worked out or replaced."""
        by_key = set(self._changed)
        for path, template in self._form.templates.items():
            if not all(expression.is_name for expression in template.expressions):
                by_key.add(str(path[1]))
        for path, template in self._form.templates.items():
            if path[1] not in by_key:
                yield from ((name, scope.value(name, self.place)) for name in template.names)
        for key in by_key:
            value = keys.get(key, "")
            yield key, value if isinstance(value, str) else "+".join(value)


def add_variant(variants: dict[str, Variant], variant: Variant, place: str) -> None:
    if variants.setdefault(variant.name, variant).keys != variant.keys:
        raise InputError(
            f'{place}: two different environments would both be named "{variant.name}". '
            "Rename the variable that has a key's name."
        )
    if len(variants) > MOST_VARIANTS:
        raise InputError(
            f"{place}: the sweep makes more than {MOST_VARIANTS} environments, and each is an "
            "image to build. Let it depend on fewer variables."
        )
