"""Base models and field types for users' files, with readable validation errors."""

import re
import shlex
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    ValidationError,
    model_validator,
)

from packjob.errors import InputError, suggestion
from packjob.spec.parsing.document import Blank, Document, Keys

Item = TypeVar("Item")

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
VARIABLE = rf"{NAME}(?:\.[A-Za-z0-9_]+)*"  # with dots, as Hydra names its settings
NAME_REMEDY = "Use letters, digits and _."

_EXPECTED = {
    "string_type": "expected one value, not a list or a table. Put text with a colon in quotes.",
    "dict_type": "expected a table. Write its entries as `name: value`.",
    "model_type": "expected a table. Write its entries as `key: value`.",
    "list_type": "expected a list. Write it as [a, b].",
    "bool_type": "expected true or false.",
    "bool_parsing": "expected true or false.",
}


class KeyedError(ValueError):
    """Reports an error in one key of the table that is being validated."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class Section(BaseModel):
    """Is the base of tables with fixed keys."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @classmethod
    def of(cls, document: Document, place: Callable[[Keys], str] | None = None) -> Self:
        try:
            return cls.model_validate(document.data)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error")
            keys = first["loc"] + ((cause.key,) if isinstance(cause, KeyedError) else ())
            message = cause or _EXPECTED.get(first["type"], f"{first['msg']}.")
            if first["type"] == "missing":
                keys, message = keys[:-1], f'the key "{keys[-1]}" is missing. Add it.'
            where = place(keys) if place else document.place(*keys)
            raise InputError(f"{where}: {message}") from None
        except UnicodeEncodeError as error:  # pydantic cannot hold a message that is not UTF-8
            raise InputError(f"{document.name}: {error.object}") from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise KeyedError(key, f"unknown key. {cls._advice(key)}")
        return {key: value for key, value in data.items() if not isinstance(value, Blank)}

    @classmethod
    def _advice(cls, key: str) -> str:
        for name, field in cls.model_fields.items():
            if key in getattr(field.annotation, "model_fields", ()):
                return f'It belongs under "{name}:".'
        return suggestion(key, cls.model_fields)


def parsed(parse: Callable[[str], object]) -> PlainValidator:
    """Return a validator that converts a field's text with `parse`."""

    def validate(value: object) -> object:
        if not isinstance(value, str):
            raise ValueError(_EXPECTED["string_type"])
        return parse(value.strip())

    return PlainValidator(validate)


def matching(pattern: str, remedy: str) -> PlainValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f'"{text}" is not valid. {remedy}')
        return text

    return parsed(check)


def named(pattern: str, remedy: str) -> BeforeValidator:
    """Return a validator for a table whose keys are chosen by the user and must match a pattern."""

    def check(table: object) -> object:
        for key in table if isinstance(table, dict) else ():
            if not re.fullmatch(pattern, key):
                raise KeyedError(key, f'"{key}" is not a valid name. {remedy}')
        return table

    return BeforeValidator(check)


def split(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\\n", ""))
    except ValueError as error:
        raise ValueError(f"{str(error).lower()}. Close the quotes, or write a list.") from None


# A single value is read as a list of one.
Many = Annotated[list[Item], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Words = Annotated[list[str], BeforeValidator(lambda v: split(v) if isinstance(v, str) else v)]
Line = Annotated[str, matching(r"[^\r\n]+", "Write one line of text.")]
Variables = Annotated[dict[str, str], named(r"[^=\s\x00]+", "Use no blanks and no = in it.")]
