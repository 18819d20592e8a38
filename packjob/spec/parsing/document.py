"""Read a YAML file, keeping every value as text together with its line number."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import yaml

from packjob import text
from packjob.errors import InputError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # counted with aliases expanded

Keys = tuple[str | int, ...]

# The remaining surrogates are allowed: they encode the bytes of a file name that is not UTF-8.
_UNSENDABLE = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")
_NO_BREAK_SPACE = re.compile(r" *(?:- *)?(?:[\w.+-]+: *)?\xa0")


class Blank(str):
    """Marks an empty value, ~ or null.

    It means unset for a key with a default, and text elsewhere.
    """


@dataclass(frozen=True)
class Document:
    name: str
    data: object = field(default_factory=dict)
    lines: dict[Keys, int] = field(default_factory=dict)
    overridden: dict[str, Keys] = field(default_factory=dict)  # the path of each key's override
    step: dict[str, object] = field(default_factory=dict)  # in a step's document, its own keys
    keywords: Mapping[str, object] = field(default_factory=dict)  # the keys that Python gave

    def at(self, *keys: str | int) -> object:
        """Return the value at these keys, or None if there is none."""
        value = self.data
        for key in keys:
            if isinstance(value, list) and isinstance(key, int):
                value = value[key]
            else:
                value = value.get(key) if isinstance(value, dict) else None
        return None if isinstance(value, Blank) else value

    def only(self, *keys: str) -> Self:
        return replace(self, data={k: self.at(k) for k in keys if self.at(k) is not None})

    def place(self, *keys: str | int) -> str:
        """Return a value's location for messages, such as `packjob.yaml:7: resources.memory`."""
        if not keys:
            return self.name
        if self._is_keyword(keys):
            return f"the keyword {'.'.join(key for key in keys if isinstance(key, str))}"
        overriding = (*self.overridden.get(str(keys[0]), keys[:1]), *keys[1:])
        for path in (overriding, keys):
            if path in self.lines:
                dotted = ".".join(key for key in path if isinstance(key, str))
                return f"{self.name}:{self.lines[path]}: {dotted}"
        return self.place(*keys[:-1])

    def _is_keyword(self, keys: Keys) -> bool:
        given = self.keywords.get(str(keys[0]))
        return keys[1] in given if isinstance(given, dict) and keys[1:] else given is not None


def invalid_character(value: str) -> str | None:
    """Return why the text cannot be passed to a job, if so. YAML escapes can produce such text."""
    if not (found := _UNSENDABLE.search(value)):
        return None
    if found[0] == "\0":
        return "a NUL character cannot reach a job"
    return f"{found[0]!a} is only half of a character"


def texts(value: object, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    if isinstance(value, str):
        yield keys, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(inner, (*keys, key))


def rewritten(value: object, change: Callable[[Keys, str], str | None], keys: Keys = ()) -> object:
    """Return a copy with `change` applied to each string. A result of None drops the string."""
    if isinstance(value, dict):
        pairs = ((key, rewritten(inner, change, (*keys, key))) for key, inner in value.items())
        return {key: inner for key, inner in pairs if inner is not None}
    if isinstance(value, list):
        items = (rewritten(inner, change, (*keys, n)) for n, inner in enumerate(value))
        return [inner for inner in items if inner is not None]
    return change(keys, value) if isinstance(value, str) else value


def read(path: Path, name: str) -> Document:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of 1 MiB. Keep data in files of its own.")
    return parse(path.read_bytes(), name)


def parse(source: bytes, name: str) -> Document:
    _check_spaces(source, name)
    try:
        root = yaml.compose(source, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, name) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{name}: not text: {error.reason}. Save it as UTF-8.") from None
    except (ValueError, OverflowError):
        raise InputError(
            f"{name}: invalid YAML: the number of a \\U escape or of %YAML is too large. "
            "For a literal backslash, put the value in single quotes."
        ) from None
    except RecursionError:
        raise InputError(_too_deep(name)) from None
    if root is None or root.value == "":
        return Document(name)
    reader = _Reader(name)
    return Document(name, reader.value(root, ()), reader.lines)


def _check_spaces(source: bytes, name: str) -> None:
    """Refuse no-break spaces in a line's structure. YAML would read them as part of a value."""
    for number, line in enumerate(text.lines(text.decode(source)), 1):
        if _NO_BREAK_SPACE.match(line):
            raise InputError(
                f"{name}:{number}: the line has a no-break space, as text from a web page often "
                "does. Retype its spaces."
            )


def _syntax_error(error: yaml.MarkedYAMLError, name: str) -> InputError:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if r"'\t'" in str(error.problem):
        cause = "the line has a tab. Indent with spaces, not tabs, and remove tabs at its end."
    else:
        cause = f'{error.problem}. Check the indentation, and quote a value that has ": " or '
        cause += "starts with a symbol."
    return InputError(f"{name}:{line}: invalid YAML: {cause}")


def _too_deep(name: str) -> str:
    return f"{name}: nested more than {MAX_DEPTH} levels deep. Flatten it."


class _Reader:
    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[Keys, int] = {}
        self.count = 0

    def value(self, node: yaml.Node, keys: Keys) -> object:
        self.count += 1
        if len(keys) > MAX_DEPTH:
            raise InputError(_too_deep(self.name))
        if self.count > MAX_VALUES:
            raise InputError(f"{self.name}: more than {MAX_VALUES} values. Use fewer aliases.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, yaml.SequenceNode):
            return [self._child(item, item, (*keys, i)) for i, item in enumerate(node.value)]
        value, quoted = self._text(node), getattr(node, "style", None)
        return Blank(value) if not quoted and value in ("", "~", "null") else value

    def _text(self, node: yaml.Node) -> str:
        if cause := invalid_character(node.value):
            raise InputError(f"{self._at(node)}: {cause}. Remove the escape.")
        return str(node.value)

    def _mapping(self, node: yaml.MappingNode, keys: Keys) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(
                    f"{self._at(key)}: a value that starts with {{ or [ is read as a table. "
                    "Put it in quotes."
                )
            if (name := self._text(key)) in mapping:
                raise InputError(f'{self._at(key)}: "{name}" is set twice. Keep one.')
            mapping[name] = self._child(key, value, (*keys, name))
        merged = mapping.get("<<")
        if isinstance(merged, dict):
            del mapping["<<"]
            return merged | mapping
        return mapping

    def _child(self, start: yaml.Node, node: yaml.Node, keys: Keys) -> object:
        self.lines[keys] = start.start_mark.line + 1
        return self.value(node, keys)

    def _at(self, node: yaml.Node) -> str:
        return f"{self.name}:{node.start_mark.line + 1}"
