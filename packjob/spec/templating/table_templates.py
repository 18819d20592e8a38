"""Fill in a table's templates, and validate the table once for each distinct set of values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

from packjob.spec.parsing.document import Document, Keys, rewritten, texts
from packjob.spec.parsing.schema import Section
from packjob.spec.templating.templates import Template, ValueOf

Table = TypeVar("Table", bound=Section)
Parse = Callable[[str, Keys, str], Template]  # takes a text, its keys and its place


class TableTemplate(Generic[Table]):
    def __init__(self, document: Document, keys: Keys, kind: type[Table], parse: Parse) -> None:
        self._document, self._keys, self._kind = document, keys, kind
        self._data = {} if (data := document.at(*keys)) is None else data
        self._tables: dict[tuple[str, ...], Table] = {}
        self.templates = {
            path: parse(text, path, document.place(*path))
            for path, text in texts(self._data, keys)
            if "{{" in text
        }

    def filled(self, value_of: ValueOf) -> Table:
        """Return the validated table. Equal values return the same object."""
        values = tuple([template.filled(value_of) for template in self.templates.values()])
        if values not in self._tables:
            data = rewritten(
                self._data, dict(zip(self.templates, values, strict=True)).get, self._keys
            )
            self._tables[values] = self._kind.of(
                replace(self._document, data=data),
                lambda inner: self._document.place(*self._keys, *inner),
            )
        return self._tables[values]
