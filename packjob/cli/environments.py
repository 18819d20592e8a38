"""The flags that choose among a project's environments."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from packjob.api.environments import EnvironmentOptions

Name = Annotated[
    str | None,
    typer.Option("--environment", metavar="NAME", help="Only this one, as the lock names it."),
]


def parse(
    name: str | None,
    var: list[str] | None,
    sweep: list[str] | None,
    platform: str | None,
    site: str | None,
) -> "EnvironmentOptions":
    from packjob.api.environments import EnvironmentOptions
    from packjob.spec import flags

    return EnvironmentOptions(
        name, flags.pairs("--var", var or []), flags.lists(sweep or []), platform, site
    )
