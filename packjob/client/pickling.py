"""Pickle calls and their results, so that a path into the project works on the other side too."""

from __future__ import annotations

import dis
import inspect
import io
import marshal
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle

_TOKEN_LENGTHS = range(20, 8192)
_MAX_TEXTS = 10_000


class Writer:
    """Pickles values, and notes which modules and which longer strings they hold.

    `moved` has folders outside the project, each with the path in it that stands for them.
    """

    def __init__(
        self, project: Path, moved: Mapping[Path, Path] = {}, is_result: bool = False
    ) -> None:
        self.project, self.is_result = project, is_result
        self.folders = {project: Path(), **moved}
        self.modules: set[str] = set()
        self.texts: set[str] = set()
        self.scanned: set[CodeType] = set()
        # A function that travels by value takes this string along, and finds its data by it.
        self.script: str = getattr(sys.modules.get("__main__"), "__file__", "")

    def dumps(self, value: object) -> bytes:
        _Pickler(buffer := io.BytesIO(), self).dump(value)
        return buffer.getvalue()


def loads(content: bytes, locate: Callable[[str], Path]) -> Any:
    """`locate` takes a path within the project, and returns where that is on this side."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, pid: tuple[bool, bytes]) -> Path | str:
            is_text, path = pid[0], locate(os.fsdecode(pid[1]))
            return str(path) if is_text else path

    return Unpickler(io.BytesIO(content)).load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, writer: Writer) -> None:
        super().__init__(file)
        self._writer = writer

    def persistent_id(self, value: object) -> tuple[bool, bytes] | None:
        """Return whether a path is text, and its place in the project.

        The place is in bytes, since this method would be asked about a string again.
        """
        writer, inner = self._writer, None
        if type(value) is str:
            if value and value is writer.script:
                inner = self._in_project(Path(value))
            if len(value) in _TOKEN_LENGTHS and len(writer.texts) < _MAX_TEXTS:
                writer.texts.add(value)
        elif isinstance(value, Path) and (
            value.is_absolute() or (writer.is_result and _was_written(value))
        ):
            inner = self._in_project(value)
        return None if inner is None else (isinstance(value, str), os.fsencode(inner))

    def reducer_override(self, value: object) -> object:
        if isinstance(value, CodeType):  # cloudpickle drops the file's name, which tracebacks need
            return marshal.loads, (marshal.dumps(self._renamed(value)),)
        reduced, writer = super().reducer_override(value), self._writer
        if isinstance(value, ModuleType):
            if value.__name__ not in cloudpickle.list_registry_pickle_by_value():
                writer.modules.add(value.__name__)
        elif isinstance(value, FunctionType) and reduced is not NotImplemented:
            if value.__code__ not in writer.scanned:
                writer.scanned.add(value.__code__)
                writer.modules.update(_imports(value.__code__))
        elif reduced is NotImplemented and _is_pickled_by_name(value):
            writer.modules.add(getattr(value, "__module__", None) or "builtins")
        return reduced

    def _renamed(self, code: CodeType) -> CodeType:
        """Name the code's file relative to the project, where the other side finds it too."""
        inner = (self._renamed(it) if isinstance(it, CodeType) else it for it in code.co_consts)
        name = str(self._in_project(Path(code.co_filename)) or code.co_filename)
        return code.replace(co_filename=name, co_consts=tuple(inner))

    def _in_project(self, path: Path) -> Path | None:
        for form in (path.absolute(), path.resolve()):
            for folder, place in self._writer.folders.items():
                if form.is_relative_to(folder):
                    return place / form.relative_to(folder)
        return None


def _was_written(path: Path) -> bool:
    """Return whether the job has written a path. What it was given is dated in the year 2000."""
    try:
        return bool(path.parts) and path.stat().st_mtime > 1e9
    except (OSError, ValueError):
        return False


def _is_pickled_by_name(value: object) -> bool:
    return (inspect.isclass(value) or inspect.isroutine(value)) and type(value) is not MethodType


def _imports(code: CodeType) -> Iterator[str]:
    """Yield the modules that a function imports as it runs."""
    for instruction in dis.get_instructions(code):
        if instruction.opname == "IMPORT_NAME" and instruction.argval:
            yield instruction.argval
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _imports(inner)
