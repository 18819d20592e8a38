"""Check a file's `version` key, so that files for a newer packjob are refused."""

from pathlib import Path
from typing import Annotated

from packjob.errors import NewerFormatError
from packjob.spec.parsing import document, quantities
from packjob.spec.parsing.document import Document
from packjob.spec.parsing.schema import Section, parsed

VERSION = 1


def _number(text: str) -> int:
    if not (text.isascii() and text.isdecimal()):
        raise ValueError(f"this is the number of the file's format. Write {VERSION}, or remove it.")
    return quantities.whole(text, least=1)


class Versioned(Section):
    version: Annotated[int, parsed(_number)] = VERSION


def read(path: Path, name: str) -> Document:
    """Read a file and check its version first, since a newer format may have changed other keys."""
    source = document.read(path, name)
    if source.at("version") and (found := Versioned.of(source.only("version")).version) > VERSION:
        raise NewerFormatError(name, found, VERSION)
    return source
