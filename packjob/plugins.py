"""Find the installed backends, which register in the entry point group `packjob.backends`."""

import functools
import importlib
import importlib.util
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from packjob.errors import InputError, PackjobError, suggestion

GROUP = "packjob.backends"
LOCAL = "local"  # the backend that needs no cluster


def names() -> list[str]:
    return sorted(_entry_points())


def backend_class(name: str) -> Any:
    entry = _entry_point(name)
    return getattr(_import(name, entry.module), entry.attr)


def optional_module(name: str, module: str) -> Any | None:
    """Import a module from the package of a backend's class, if the backend has that module."""
    path = f"{_entry_point(name).module.rpartition('.')[0]}.{module}"
    _import(name, path.rpartition(".")[0])
    return _import(name, path) if importlib.util.find_spec(path) else None


@functools.cache
def _entry_points() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def _entry_point(name: str) -> EntryPoint:
    if name not in (known := _entry_points()):
        raise InputError(f'there is no scheduler "{name}". {suggestion(name, known)}')
    return known[name]


def _import(name: str, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise PackjobError(
            f'the backend "{name}" cannot be loaded: {error}. Reinstall or uninstall its package.'
        ) from None
