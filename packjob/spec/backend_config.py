"""The tables that backends add to packjob.yaml and to site files."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar

from pydantic import create_model

from packjob import plugins
from packjob.spec.parsing.document import Document, Keys
from packjob.spec.parsing.schema import Section
from packjob.spec.resources import Resources

Table = TypeVar("Table", bound=Section)


@dataclass(frozen=True)
class BackendOptions:
    """The base of a backend's merged settings for one unit. Its fields are stored in run.json."""

    def resized(self, resources: Resources) -> Self:
        """Recompute the settings that depend on the resources, after a retry has changed those."""
        return self

    def summary(self) -> Mapping[str, str]:
        """Return the settings that `packjob diff` compares."""
        return {}


@dataclass(frozen=True)
class MergeContext:
    resources: Resources
    site: Document  # these two give the file and line for an error
    project: Document


@dataclass(frozen=True)
class BackendConfig:
    """Describes a backend's settings. Its `config` module exports one as CONFIG."""

    project_table: type[Section]
    site_table: type[Section]
    options: type[BackendOptions]
    # Takes the site's table and the project's. It may return None if neither sets anything.
    merge: Callable[[Any, Any, MergeContext], BackendOptions | None]
    # Replaces the project's table when an export is run without --trust.
    untrusted_table: Mapping[str, object] = field(default_factory=dict)
    # Keys of the project's table whose templates may name resources, which `merge` fills in.
    deferred_keys: tuple[str, ...] = ()
    # Keys of the site's table that name the user's own files, which a preset may not set.
    private_keys: tuple[str, ...] = ()


@functools.cache
def configs() -> dict[str, BackendConfig]:
    modules = {name: plugins.optional_module(name, "config") for name in plugins.names()}
    return {name: module.CONFIG for name, module in modules.items() if module}


@functools.cache
def deferred_keys() -> set[tuple[str, str]]:
    return {(name, key) for name, config in configs().items() for key in config.deferred_keys}


class WithBackendTables(Section):
    """A section that also has a table for each installed backend."""

    is_site: ClassVar[bool] = False

    @classmethod
    def complete(cls) -> type[Self]:
        """Return the subclass that has those tables as fields."""
        subclass: type[Self] = _complete(cls)
        return subclass

    @classmethod
    def of(cls, document: Document, place: Callable[[Keys], str] | None = None) -> Self:
        return super(WithBackendTables, cls.complete()).of(document, place)

    def table(self, kind: type[Table]) -> Table:
        """Return the backend's table of this class, which is empty if the file has none."""
        return next((each for _, each in self if type(each) is kind), None) or _empty(kind)


@functools.cache
def _complete(model: type[WithBackendTables]) -> Any:
    kinds = {
        name: config.site_table if model.is_site else config.project_table
        for name, config in configs().items()
        if name not in model.model_fields
    }
    fields: dict[str, Any] = {name: (kind, _empty(kind)) for name, kind in kinds.items()}
    return create_model(model.__name__, __base__=model, **fields) if fields else model


def _empty(kind: type[Table]) -> Table:
    return kind.model_construct()
