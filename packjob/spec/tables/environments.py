"""Read the `environment` table, and the variants that variables and sweep rows make of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Annotated, Self

from pydantic import model_validator

from packjob.errors import InputError
from packjob.spec.parsing.document import Document
from packjob.spec.parsing.schema import KeyedError, Line, Many, Section, matching, parsed
from packjob.spec.sweeps import names
from packjob.spec.sweeps.sweep import Row
from packjob.spec.templating.table_templates import TableTemplate
from packjob.spec.templating.variables import Namespace, Point, Scope

DEFAULT = "default"
TODAY = "today"
MAX_VARIANTS = 100

PythonVersion = Annotated[
    str,
    matching(r"3\.([6-9]|[1-9]\d)(\.\d+)?", "Write a version from 3.6 on, like 3.12 or 3.11.9."),
]
ModuleName = Annotated[str, matching(r"\w+", "Write the name of a top-level module, like cv2.")]
SystemPackage = Annotated[
    str, matching(r"[a-z0-9][a-z0-9+.-]+", "Write one Debian package's name, with no version.")
]


def _day(text: str) -> str:
    if text.lower() == TODAY:
        return TODAY
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError(f'"{text}" is not a date. Write one like 2021-03-10, or today.') from None


def _nix(text: str) -> str:
    """Normalize the `nix` key to "true", a flake reference, or an empty string."""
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
    as_of: Annotated[str, parsed(_day)] | None = None
    ignore_imports: Many[ModuleName] = []
    base: Line | None = None
    dockerfile: Line | None = None
    nix: Annotated[str, parsed(_nix)] = ""

    @property
    def flake(self) -> str | None:
        return self.nix if self.nix not in ("", "true") else None

    @model_validator(mode="after")
    def _has_one_base(self) -> Self:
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
    """Holds the table with its templates filled in. Its name does not depend on other variants."""

    name: str
    keys: dict[str, str | list[str]]
    row: int | None = None  # the first sweep row with this variant, if it overrides the table


class EnvironmentTemplate:
    def __init__(self, document: Document, namespace: Namespace, row: Row | None = None) -> None:
        """Pass `row` only for a sweep row that overrides the table."""
        document = row.applied_to(document) if row else document
        self._namespace, self._row = namespace, row.index if row else None
        self._table = TableTemplate(document, ("environment",), Environment, namespace.template)
        tables = (document.step.get("environment"), row and row.overrides["environment"])
        self._changed = {key for table in tables if isinstance(table, dict) for key in table}
        self._uses = {name: t.place for t in self._table.templates.values() for name in t.names}
        self._variants: dict[tuple[str, ...], Variant] = {}
        self.place = document.place("environment")

    def variant(self, point: Point) -> Variant:
        scope = Scope(self._namespace, point)
        values = tuple([scope.value(name, place) for name, place in self._uses.items()])
        if scope.uses_placeholders:
            raise InputError(
                f"{self.place}: it is locked once for many runs, so it cannot use the name of "
                "a run or a unit, or the commit. Use a variable of your own."
            )
        if values not in self._variants:
            keys = self._table.filled(scope.evaluate).model_dump(exclude_defaults=True)
            name = names.label(sorted(set(self._name_pairs(keys, scope)))) or DEFAULT
            self._variants[values] = Variant(name, keys, self._row)
        return self._variants[values]

    def _name_pairs(
        self, keys: dict[str, str | list[str]], scope: Scope
    ) -> Iterator[tuple[str, str]]:
        """Yield the name's pairs: a variable if used directly, else the key that it affects."""
        by_key = set(self._changed)
        for path, template in self._table.templates.items():
            if not all(expression.is_name for expression in template.expressions):
                by_key.add(str(path[1]))
        for path, template in self._table.templates.items():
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
    if len(variants) > MAX_VARIANTS:
        raise InputError(
            f"{place}: the sweep makes more than {MAX_VARIANTS} environments, and each is an "
            "image to build. Let it depend on fewer variables."
        )
