"""Versioned JSON files that packjob writes and reads back as dataclasses."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any, TypeVar

from packjob import atomic
from packjob.errors import InputError

Record = TypeVar("Record")

MAX_BYTES = 64 << 20


def dumps(value: object) -> str:
    return json.dumps(value, default=_fields, indent=2) + "\n"


def fingerprint(value: object) -> str:
    """A hash that equal values share."""
    return hashlib.sha256(json.dumps(value, default=_fields, sort_keys=True).encode()).hexdigest()


def write(path: Path, record: Any, version: int) -> None:
    atomic.write(path, dumps({"version": version, **_fields(record)}))


def read(path: Path, kind: type[Record], version: int, remedy: str) -> Record:
    """Read a file of format `version` or older. `remedy` is what to do if it is damaged."""
    from pydantic import TypeAdapter, ValidationError

    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name}: larger than the limit of {MAX_BYTES >> 20} MiB. {remedy}")
    try:
        data = json.loads(path.read_bytes())
        if data["version"] > version:
            raise InputError(
                f"{path.name}: format {data['version']} is from a newer packjob, "
                f"and this one reads up to {version}. Upgrade packjob."
            )
        return TypeAdapter(kind).validate_python(data)
    except json.JSONDecodeError as error:
        cause = f"{path.name}:{error.lineno}: not valid JSON: {error.msg}"
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{path.name}: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (KeyError, TypeError, ValueError, RecursionError):
        cause = f"{path.name}: not a file that packjob wrote"
    raise InputError(f"{cause}. {remedy}")


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
