"""Reproducible container jobs. The names in `__all__` are stable, and the modules are not."""

import importlib

from packjob.version import __version__ as __version__

__all__ = ["Executor", "InputError", "PackjobError", "Run", "open_run", "submit"]

TYPE_CHECKING = False  # importing typing would slow down each start
if TYPE_CHECKING:
    from packjob.api.public import Run, open_run, submit
    from packjob.client.executor import Executor
    from packjob.errors import InputError, PackjobError

_MODULES = {"Executor": "client.executor", "InputError": "errors", "PackjobError": "errors"}


def __getattr__(name: str) -> object:
    """Import a name when it is first used."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(f"packjob.{_MODULES.get(name, 'api.public')}"), name)
    except ModuleNotFoundError as error:
        if error.name != "packjob.api":
            raise
        raise ImportError(
            f"packjob.{name} needs all of packjob, and only its client is here. In a job, import "
            "it where it is used. Elsewhere, install packjob in place of packjob-client."
        ) from None


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
