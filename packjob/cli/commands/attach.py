"""The commands `attach` and `forward`."""

from typing import Annotated, Any

import typer

from packjob import progress
from packjob.cli import projects
from packjob.cli.help import Command, Commands
from packjob.cli.options import RunName, Steps, Units, complete_run
from packjob.errors import InputError

app = Commands()

MAX_PORT = 65535

Task = Annotated[
    str | None, typer.Option(metavar="NAME", help="This task, such as server-0 or task-1.")
]
LocalPort = Annotated[
    int | None, typer.Option(metavar="PORT", min=0, max=MAX_PORT, help="The port on this machine.")
]


class _CommandAfterDashes(Command):
    """Keeps the words after `--` apart, so that the first of them is never taken for RUN."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@app.command(cls=_CommandAfterDashes)
def attach(
    context: typer.Context,
    run: RunName = "latest",
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="What to run.")
    ] = None,
    unit: Units = None,
    step: Steps = None,
    task: Task = None,
) -> None:
    """Open a shell inside a running job, or run a command there.

    Example: packjob attach latest -- nvidia-smi
    """
    from packjob.api import attach as api

    words = [*(command or ()), *context.meta["command"]]
    raise typer.Exit(api.attach(projects.open_run(run, unit, step), task, words))


@app.command()
def forward(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN",
            help="A run's label, its name or the end of its name.",
            autocompletion=complete_run,
        ),
    ],
    port: Annotated[
        str, typer.Argument(metavar="PORT", help="A TCP port, or the full path of a Unix socket.")
    ],
    local_port: LocalPort = None,
    unit: Units = None,
    step: Steps = None,
    task: Task = None,
) -> None:
    """Bring a port of a running job to this machine, until Ctrl-C.

    Example: packjob forward latest 6006
    """
    from packjob.api import attach as api

    is_number = port.isdecimal() and len(port) < 10 and 0 < int(port) <= MAX_PORT
    if not (is_number or port.startswith("/")):
        raise InputError(
            f'"{port}" is not a port. Give a number from 1 to {MAX_PORT}, or the full path of a '
            "Unix socket. --local-port chooses the port on this machine."
        )

    def announce(address: str) -> None:
        progress.say(f"Forwarding {'port ' * is_number}{port} of the job. Ctrl-C stops that.")
        print(f"http://{address}", flush=True)

    found = projects.open_run(run, unit, step)
    api.forward(found, task, int(port) if is_number else port, local_port, announce)
    progress.say("The job's command has ended.")
