"""Install the pip and setuptools that come with Python, as creating a venv does."""

import re
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from packjob.build.archives import wheel
from packjob.build.archives.entries import Entry, File
from packjob.pins import Environment, Package

_BUNDLED = re.compile(r".*/ensurepip/_bundled/((\w+)-([^-]+)-[^/]+\.whl)")


def wanted(locked: Environment) -> list[str]:
    """Return the names of the bundled wheels that the lock has no version of."""
    if locked.layer_format < 2 or not locked.interpreter:
        return []
    has_setuptools = int(locked.python.minor.split(".")[1]) <= 11
    pinned = {package.name for package in locked.of("conda") + locked.distributions}
    return [n for n in (["pip", "setuptools"] if has_setuptools else ["pip"]) if n not in pinned]


def installed(
    name: str, python: Iterable[Entry], locked: Environment, scratch: Path
) -> Iterator[Entry]:
    """Yield the entries of a wheel if it is wanted, given those of Python itself."""
    for entry in python if name in wanted(locked) else ():
        found = _BUNDLED.fullmatch(entry.path)
        if isinstance(entry, File) and found and found[2] == name:
            with tempfile.NamedTemporaryFile(dir=scratch) as file:
                file.writelines(entry.content)
                file.flush()
                package = Package("pypi", name, found[3], found[1], "0" * 64)
                yield from wheel.read(Path(file.name), package, locked.python)
            return
