"""Write calls as a zip application, which holds all that the job needs to make them."""

from __future__ import annotations

import functools
import importlib.util
import json
import marshal
import pickle
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from packjob.client import pickling, protocol
from packjob.client.protocol import Caller
from packjob.errors import InputError

MAX_BYTES = 256 << 20

_MAIN = "from packjob.client import job\n\njob.main()\n"
_BESIDE = ("__init__.py", "errors.py", "version.py")  # the client needs no other part of packjob
_SETTINGS = "settings.json"
# With this, submitit finds the plugin in the job, where no package has installed it.
_METADATA = {
    "METADATA": "Name: packjob-calls\nVersion: 0\n",
    "entry_points.txt": "[submitit]\njob_environment = "
    "packjob.client.submitit_plugin.environment:PackjobJobEnvironment\n",
}


class Call(NamedTuple):
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]


def write(
    path: Path,
    calls: Sequence[Call],
    writer: pickling.Writer,
    modules: Sequence[str],
    settings: Mapping[str, object],
) -> Caller:
    """Write the archive, and describe what the calls need. Equal functions are stored once."""
    functions, size = dict[bytes, int](), 0
    numbers: dict[int, int] = {}
    with zipfile.ZipFile(path, "w") as archive:

        def add(name: str, content: bytes | str) -> None:
            nonlocal size
            if (size := size + len(content)) > MAX_BYTES:
                raise InputError(
                    f"the functions and arguments come to more than {MAX_BYTES >> 20} MiB, and "
                    "every job gets all of them. Save data to a file, list that under `inputs`, "
                    "and pass its name."
                )
            archive.writestr(zipfile.ZipInfo(name), content)

        for index, (function, args, kwargs) in enumerate(calls):
            if id(function) not in numbers:
                if (content := _pickled(writer, function, "the function")) not in functions:
                    add(f"functions/{len(functions)}", content)
                numbers[id(function)] = functions.setdefault(content, len(functions))
            call = (numbers[id(function)], args, kwargs)
            add(f"calls/{index}", _pickled(writer, call, "an argument"))
        needed = sorted({*writer.modules, *modules} - {"__main__"})
        folders = [*_folders_to_import_from(writer.project)]
        add(_SETTINGS, json.dumps({**settings, "count": len(calls), "path": folders}))
        for name, source in _sources():
            add(name, source)
    return Caller(
        python="{}.{}".format(*sys.version_info),
        path=[str(Path(entry).absolute()) for entry in sys.path],
        modules={name: _file_of(name) for name in needed},
        texts=list(writer.texts),
    )


def read_settings(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        return dict(json.loads(archive.read(_SETTINGS)))


def read_call(path: Path, index: int, locate: Callable[[str], Path]) -> Call:
    with zipfile.ZipFile(path) as archive:
        number, args, kwargs = pickling.loads(archive.read(f"calls/{index}"), locate)
        return Call(pickling.loads(archive.read(f"functions/{number}"), locate), args, kwargs)


def _pickled(writer: pickling.Writer, value: object, thing: str) -> bytes:
    try:
        return writer.dumps(value)
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{thing} cannot be sent to a job: {str(error).rstrip('.')}. "
            "Create that object inside the function."
        ) from error


def _folders_to_import_from(project: Path) -> Iterator[str]:
    for folder in (Path(entry).resolve() for entry in sys.path):
        if folder.is_relative_to(project) and not folder.is_relative_to(Path(sys.prefix).resolve()):
            yield str(folder.relative_to(project))


def _file_of(name: str) -> str | None:
    """Find a module's file without importing it, which may take long or fail on this machine."""
    if module := sys.modules.get(name):
        return getattr(module, "__file__", None)
    top = name.partition(".")[0]
    found = None if top in sys.modules else importlib.util.find_spec(top)
    if found and found.has_location:
        return found.origin
    return getattr(sys.modules.get(top), "__file__", None)


@functools.cache
def _bytecode(path: Path, name: str) -> bytes:
    """Return a .pyc file that is used unchecked. Python cannot keep its own in a zip file."""
    source = path.read_bytes()
    head = importlib.util.MAGIC_NUMBER + (1).to_bytes(4, "little")
    code = compile(source, f"{protocol.ARCHIVE}/{name}", "exec", dont_inherit=True)
    return head + importlib.util.source_hash(source) + marshal.dumps(code)


def _sources() -> Iterator[tuple[str, bytes | str]]:
    """Yield this client and cloudpickle, so that both sides have the same versions of them."""
    own, other = Path(__file__).parents[1], Path(cloudpickle.__file__).parent
    yield "__main__.py", _MAIN
    of_client = [*(own / name for name in _BESIDE), *sorted(own.glob("client/**/*.py"))]
    for top, paths in ((own, of_client), (other, sorted(other.glob("*.py")))):
        for path in paths:
            yield (name := str(path.relative_to(top.parent))), path.read_bytes()
            yield f"{name}c", _bytecode(path, name)
    for name, text in _METADATA.items():
        yield f"packjob_calls-0.dist-info/{name}", text
