"""The `packjob` program. It prints the error that ends a command, and sets the exit code."""

import errno
import io
import os
import sys
from gc import freeze, set_threshold
from pathlib import Path
from typing import Annotated

import typer

from packjob import progress
from packjob.cli.commands import (
    attach,
    bisect,
    build,
    calls,
    diff,
    gc,
    gpus,
    import_,
    init,
    jobs,
    lock,
    pools,
    reruns,
    results,
    retry,
    runs,
    sbom,
    schema,
    sites,
    verify,
)
from packjob.cli.help import Program
from packjob.cli.views.reporter import TerminalReporter
from packjob.errors import InputError, PackjobError
from packjob.version import __version__

_REMEDIES = {
    errno.ENOSPC: "Free some space; PACKJOB_CACHE moves packjob's cache.",
    errno.EDQUOT: "Free some space; PACKJOB_CACHE moves packjob's cache.",
}

app = typer.Typer(
    cls=Program,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
_MODULES = (
    *(attach, bisect, build, calls, diff, gc, gpus, import_, init, jobs, lock, pools),
    *(reruns, results, retry, runs, sbom, schema, sites, verify),
)
for commands in _MODULES:
    app.add_typer(commands.app)


def _version(asked: bool) -> None:
    if asked:
        print(f"packjob {__version__}")
        raise typer.Exit


@app.callback()
def packjob(
    directory: Annotated[
        Path | None, typer.Option("-C", metavar="DIR", help="Work as if started in DIR.")
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Turn a project into a pinned, reproducible environment, and run it here or on a cluster.

    `packjob COMMAND --help` shows a command's flags, and an example.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a job's words and file names may be any bytes
        sys.stdout.reconfigure(errors="backslashreplace")
    if directory:
        if not directory.is_dir():
            raise InputError(f"-C: there is no folder {directory}. Correct the path.")
        os.chdir(directory)


@progress.reporting(TerminalReporter())
def main() -> None:
    set_threshold(100_000)  # a large sweep is a million objects, and none of them garbage
    try:
        app(prog_name="packjob")
    except PackjobError as error:
        progress.say(f"packjob: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        thing = f"{error.filename}: " if error.filename else ""
        remedy = _REMEDIES.get(error.errno or 0, "Check the path and its permissions.")
        progress.say(f"packjob: {thing}{error.strerror or error}. {remedy}")
        sys.exit(1)
    finally:
        freeze()  # or the exit would search them all for garbage
