"""Write versioned JSON files, and read them back as dataclasses."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from packjob import atomic, migrations
from packjob.errors import InputError

Record = TypeVar("Record")

MAX_BYTES = 64 << 20
MANY = 100  # a record with this many items counts as large
LARGEST = 1 << 63  # above every count and size in a valid record
_LATEST_S = 1 << 40


def dumps(value: object, is_large: bool = False, fields: Callable[[Any], object] = vars) -> str:
    """Return JSON. A large value goes on one line, which Python writes ten times as fast."""
    indent = None if is_large else 2
    return json.dumps(value, default=fields, indent=indent, check_circular=False) + "\n"


def fingerprint(value: object) -> str:
    """Return a hash that is the same for equal values."""
    return hashlib.sha256(json.dumps(value, default=_fields, sort_keys=True).encode()).hexdigest()


def write(path: Path, record: Any, version: int, is_large: bool = False) -> None:
    atomic.write(path, dumps({"version": version, **_fields(record)}, is_large))


def read(
    path: Path, kind: type[Record], version: int, remedy: str, max_bytes: int = MAX_BYTES
) -> Record:
    """Read a file of format `version` or older. `remedy` is what to do if it is damaged."""
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path.name}: larger than the limit of {max_bytes >> 20} MiB. {remedy}")
    try:
        data = migrations.upgrade(path.name, json.loads(path.read_bytes()), version)
        return parse(data, kind, path.name, remedy)
    except json.JSONDecodeError as error:
        cause = f"{path.name}:{error.lineno}: not valid JSON: {error.msg}"
    except (KeyError, TypeError, ValueError, RecursionError):
        cause = f"{path.name}: not a file that packjob wrote"
    raise InputError(f"{cause}. {remedy}")


def parse(data: object, kind: type[Record], name: str, remedy: str = "Restore it.") -> Record:
    """Check stored data against a schema. `name` says where the data is from."""
    from pydantic import ValidationError

    try:
        return cast(Record, _adapter(cast(type, kind)).validate_python(data))
    except ValidationError as error:
        first = error.errors()[0]
        keys = ".".join(map(str, first["loc"]))
        raise InputError(f"{name}: {keys}: {first['msg']}. {remedy}") from None


def validated(record: Record | None) -> Record | None:
    """Return an agent's record if its values are valid, else None.

    The agent's parser checks none.
    """
    if record is None:
        return None
    try:
        checked: Record = _adapter(cast(type, type(record))).validate_python(vars(record))
    except ValueError:
        return None
    return checked if all(map(_is_in_range, vars(checked).values())) else None


def _is_in_range(value: object) -> bool:
    if isinstance(value, float):  # a time
        return abs(value) < _LATEST_S
    return not isinstance(value, int) or abs(value) < LARGEST


@functools.cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
