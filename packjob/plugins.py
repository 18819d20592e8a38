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
    if not (kind := getattr(_import(name, entry.module), entry.attr or "", None)):
        raise _broken(name, f"its entry point, {entry.value}, names no class")
    return kind


def names_with(module: str) -> list[str]:
    """List the backends that have an optional module, without importing that module."""
    return [name for name in names() if _find(name, module)]


def optional_module(name: str, module: str) -> Any | None:
    """Import a module from the package of a backend's class, if the backend has that module."""
    return _import(name, path) if (path := _find(name, module)) else None


def _find(name: str, module: str) -> str | None:
    """Look beside the module of the class, or inside it if that module is a package."""
    home = _entry_point(name).module
    if parent := home.rpartition(".")[0]:
        _import(name, parent)
    spec = importlib.util.find_spec(home)
    package = home if spec and spec.submodule_search_locations else parent
    if not package:
        return None
    _import(name, package)
    return path if importlib.util.find_spec(path := f"{package}.{module}") else None


@functools.cache
def _entry_points() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def _entry_point(name: str) -> EntryPoint:
    if name not in (known := _entry_points()):
        raise InputError(
            f'there is no scheduler "{name}". {suggestion(name, known)} '
            "To add a scheduler, install the package that has its backend."
        )
    return known[name]


def _import(name: str, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise _broken(name, str(error)) from None


def _broken(name: str, cause: str) -> PackjobError:
    return PackjobError(
        f'the backend "{name}" cannot be loaded: {cause}. Reinstall or uninstall its package.'
    )
