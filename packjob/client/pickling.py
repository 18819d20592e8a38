"""Pickle calls and their results, so that a path into the project works on the other side too."""

from __future__ import annotations

import dis
import inspect
import io
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle

_TOKEN_LENGTHS = range(20, 8192)
_MAX_TEXTS = 10_000


class Writer:
    """Pickles values, and notes which modules and which longer strings they hold."""

    def __init__(self, project: Path) -> None:
        self.project = project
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
        def persistent_load(self, pid: tuple[bool, str]) -> Path | str:
            is_text, inner = pid
            return str(locate(inner)) if is_text else locate(inner)

    return Unpickler(io.BytesIO(content)).load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, writer: Writer) -> None:
        super().__init__(file)
        self._writer = writer

    def persistent_id(self, value: object) -> tuple[bool, str] | None:
        writer = self._writer
        if type(value) is str:
            if value and value is writer.script:
                return self._within_project(Path(value).absolute(), True)
            if len(value) in _TOKEN_LENGTHS and len(writer.texts) < _MAX_TEXTS:
                writer.texts.add(value)
        elif isinstance(value, Path) and value.is_absolute():
            return self._within_project(value, False)
        return None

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
        found = self._within_project(Path(code.co_filename).absolute(), True)
        inner = (self._renamed(it) if isinstance(it, CodeType) else it for it in code.co_consts)
        name = found[1] if found else code.co_filename
        return code.replace(co_filename=name, co_consts=tuple(inner))

    def _within_project(self, path: Path, is_text: bool) -> tuple[bool, str] | None:
        project = self._writer.project
        for form in (path, path.resolve()):
            if form.is_relative_to(project):
                return is_text, str(form.relative_to(project))
        return None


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
