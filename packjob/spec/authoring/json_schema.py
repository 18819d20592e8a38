"""Generate the JSON Schemas that editors use. They check keys and shapes; packjob checks values.

pydantic's schema would describe the converted values. An editor sees the YAML types instead, where
a value that packjob reads as text may be a number, a boolean or null.
"""

import functools
import inspect
import json
import re
from pathlib import Path
from types import GenericAlias, NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import yaml

from packjob.spec.backend_config import WithBackendTables
from packjob.spec.commands import Launch
from packjob.spec.parsing.schema import Section
from packjob.spec.sweeps.ranges import EXAMPLES
from packjob.spec.sweeps.sweep import TABLES
from packjob.spec.tables.project_file import ProjectFile, StepTable
from packjob.spec.tables.sites import SiteOverrides

Schema = dict[str, Any]

DIALECT = "http://json-schema.org/draft-07/schema#"  # the newest that all editors know

_SCALARS = ["string", "number", "boolean", "null"]
_TEXT: Schema = {"type": _SCALARS}
_TEXTS: Schema = {"type": [*_SCALARS, "array"], "items": _TEXT}
_TEMPLATE: Schema = {"type": ["string", "null"], "pattern": r"\{\{"}
_NAMED_TABLES: dict[str, type[WithBackendTables]] = {"sites": SiteOverrides, "steps": StepTable}
_SPEC_FOLDER = Path(__file__).parents[1]
_BOOLEANS = ("true", "false", "yes", "no", "on", "off", "t", "f", "y", "n", "1", "0")


def text(file: type[Section], title: str) -> str:
    """Return the schema as JSON, with each list of scalars on one line."""
    whole = json.dumps({"$schema": DIALECT, "title": title, **_Writer().table(file)}, indent=2)
    return re.sub(r"\[\n[^]{]*\]", lambda found: json.dumps(json.loads(found[0])), whole) + "\n"


class _Writer:
    def table(self, model: type[Section]) -> Schema:
        keys = {name: self._key(model, name) for name in model.model_fields}
        return {"type": ["object", "null"], "properties": keys, "additionalProperties": False}

    def _key(self, model: type[Section], name: str) -> Schema:
        kind: Any = model.model_fields[name].annotation
        described = (_descriptions(each).get(name) for each in model.__mro__)
        # A backend's table is described by its docstring.
        text = next(filter(None, described), None) or getattr(kind, "__doc__", "")
        if named := _NAMED_TABLES.get(name):
            kind = GenericAlias(dict, (str, named.complete()))
        return {"description": text, **(self._sweep() if name == "sweep" else self._value(kind))}

    def _value(self, kind: Any) -> Schema:
        origin, inner = get_origin(kind), [each for each in get_args(kind) if each is not NoneType]
        if origin in (Annotated, Union, UnionType):  # a list's schema also accepts text
            return self._value(next((k for k in inner if get_origin(k) is list), inner[0]))
        if origin is list:  # a single value is read as a list of one
            return _TEXTS
        if origin is dict:
            return {"type": ["object", "null"], "additionalProperties": self._value(inner[1])}
        if origin is Literal:
            return {"enum": [*inner, None]}
        if kind is bool:
            return {"anyOf": [{"type": "boolean"}, _TEMPLATE, _other_booleans()]}
        return self.table(kind) if issubclass(kind, Section) else _TEXT

    def _sweep(self) -> Schema:
        """Return the schema of `sweep`, in which every unreserved key is a variable."""
        descriptions = _load(_SPEC_FOLDER)["sweep"]
        points = {"type": ["object", "null"], "additionalProperties": _TEXTS}
        keys = {name: _or_values(self._key(ProjectFile, name)) for name in TABLES}
        keys |= {"exclude": _or_list(points), "command": self._key(Launch, "command")}
        described = {
            name: schema | {"description": descriptions[name]} for name, schema in keys.items()
        }
        ranged = _or_values({"properties": dict.fromkeys(EXAMPLES, _TEXTS)})
        variable = ranged | {"additionalProperties": False}
        return _or_list(points | {"properties": described, "additionalProperties": variable})


def _descriptions(model: type) -> dict[str, str]:
    """Read the descriptions of a model's keys from spec's or its backend's descriptions.yaml."""
    if not issubclass(model, Section) or not model.model_fields:
        return {}
    name = f"{model.__module__.rpartition('.')[2]}.{model.__name__}"
    folder = Path(inspect.getfile(model)).parent
    return _load(_SPEC_FOLDER if folder.is_relative_to(_SPEC_FOLDER) else folder).get(name, {})


@functools.cache
def _load(folder: Path) -> dict[str, dict[str, str]]:
    path = folder / "descriptions.yaml"
    return dict(yaml.safe_load(path.read_bytes())) if path.exists() else {}


def _other_booleans() -> Schema:
    """Accept the other spellings of booleans by pattern, so that editors suggest only true and
    false.
    """
    words = ("".join(f"[{each}{each.upper()}]" for each in word) for word in _BOOLEANS)
    pattern = f"^({'|'.join(words)})$"
    return {"type": ["string", "integer"], "pattern": pattern, "minimum": 0, "maximum": 1}


# With one list of types in place of `anyOf`, an editor marks the wrong key, and not its table.
def _or_list(table: Schema) -> Schema:
    return table | {"type": [*table["type"], "array"], "items": table}


def _or_values(table: Schema) -> Schema:
    return table | _TEXTS | {"type": [*_TEXTS["type"], "object"]}
