"""Add the installed backends' own flags to `site add`."""

import functools
import inspect
from typing import Any

import typer

from packjob.cli.help import Command


class WithBackendFlags(Command):
    """Loads the flags only when its command is used, and puts their values in `context.obj`."""

    def get_params(self, ctx: Any) -> list[Any]:
        *own, help_option = super().get_params(ctx)
        return [*own, *self._backend_flags, help_option]

    def invoke(self, ctx: Any) -> Any:
        ctx.obj = {flag.name: ctx.params.pop(flag.name) for flag in self._backend_flags}
        return super().invoke(ctx)

    @functools.cached_property
    def _backend_flags(self) -> list[Any]:
        """Have Typer make the options, which it does only from a function's signature."""
        from packjob.sites import discovery

        def command() -> None: ...

        options = {
            key: typer.Option(None, metavar=metavar, help=f"For {name}: {text}")
            for name, each in discovery.by_backend().items()
            for key, (metavar, text) in each.flags.items()
        }
        command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [
                inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=option)
                for key, option in options.items()
            ]
        )
        (holder := typer.Typer(add_completion=False)).command()(command)
        return typer.main.get_command(holder).params
