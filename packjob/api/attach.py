"""Work inside a job: open a shell, run a command, forward a port or start Jupyter."""

import signal
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packjob import folders, plugins, progress
from packjob.api import submit
from packjob.api.plan import JobOptions
from packjob.api.submit import SubmitOptions
from packjob.backends.base import Backend, ForegroundJob
from packjob.errors import InputError, PackjobError
from packjob.runs import folder
from packjob.runs.attach import console, forwarding
from packjob.runs.attach.console import Console
from packjob.runs.attach.forwarding import Port
from packjob.runs.attach.target import Target
from packjob.runs.run import Run
from packjob.store.cache import Cache
from packjob.submission import notebook as notebooks
from packjob.submission import pipeline
from packjob.submission import shell as shells
from packjob.submission.pipeline import SubmitRequest
from packjob.submission.project_source import ProjectSource


def attach(run: Run, task: str | None, command: Sequence[str]) -> int:
    """Run a command or a shell in a running job, on this process's streams. Return its code."""
    own = Console()
    with (target := Target.choose(run, task)).connect() as connection:
        words = list(command or console.SHELL)
        channel = connection.open(command=words, env=own.variables, size=own.size)
        try:
            own.join(channel)
        except BrokenPipeError:  # as after `| head`
            return 128 + signal.SIGPIPE
    if "code" not in channel.result:
        target.check_ended(channel)
        raise PackjobError("the job's own command has ended, which has stopped this one too.")
    if problem := channel.result.get("problem"):
        progress.say(f"packjob: {problem}")
    return int(channel.result["code"])


def forward(
    run: Run, task: str | None, port: Port, local_port: int | None, on_ready: Callable[[str], None]
) -> None:
    """Forward a port until the job's command ends. `on_ready` gets the address on this machine."""
    with (target := Target.choose(run, task)).connect() as connection:
        found = forwarding.Check.of(connection, port)
        if problem := found.channel.result.get("problem"):
            raise PackjobError(
                f"{problem}. Check the port, or start the program there with `packjob attach`."
            )
        if run.backend.capabilities.has_nodes and (
            warning := found.warning(target.has_own_network)
        ):
            progress.say(warning)
        if not found.channel.closed.is_set():
            # After the check, which would take this listener for the program of a local job.
            with (
                forwarding.listen(local_port, port if isinstance(port, int) else 0) as server,
                forwarding.forwarding(server, connection, port),
            ):
                on_ready("{}:{}".format(*server.getsockname()))
                found.channel.closed.wait()
    target.check_ended(found.channel)


def shell(project: Path, job: JobOptions, options: SubmitOptions) -> Run:
    """Open a shell on this process's terminal, and return when it has ended."""
    job = replace(job, command=job.command or console.SHELL)
    request = _request(project, job, options, Console().variables)
    return _run_connected(replace(request, terminal_size=Console().size), shells.join)


def notebook(project: Path, job: JobOptions, options: SubmitOptions, local_port: int | None) -> Run:
    """Run JupyterLab in a new job, and return when it has ended. Its link goes to stdout."""
    if job.command:
        raise InputError(
            f'`notebook` takes no command, and got "{job.command[0]}". Leave it out, and open '
            "the file in JupyterLab."
        )
    with forwarding.listen(local_port, notebooks.USUAL_PORT) as server:
        job = replace(job, command=notebooks.command())
        request = _request(project, job, options, {}, adds_jupyter=True)
        return _run_connected(request, partial(notebooks.join, server))


def _request(
    path: Path,
    job: JobOptions,
    options: SubmitOptions,
    env: dict[str, str],
    adds_jupyter: bool = False,
) -> SubmitRequest:
    options = replace(options, scheduler=None if options.site else plugins.LOCAL)
    project, site = job.load(path, folder.new_name()), submit.chosen_site(options)
    adapt = partial(notebooks.with_jupyter, project) if adds_jupyter else None
    source = ProjectSource(project, options.from_run, options.unfinished_inputs, adapt=adapt)
    plan = shells.as_shell(job.plan(project, site), env)
    return submit.request_for(plan, site, source, options)


def _run_connected(request: SubmitRequest, client: shells.Client) -> Run:
    with pipeline.prepare(request, Cache(folders.cache())) as submission:
        if (backend := submission.target.backend).capabilities.has_nodes:
            if type(backend).exec_command is Backend.exec_command:
                raise InputError(
                    f"{submission.target.scheduler} cannot reach a running job, so it has no "
                    "shell or notebook. Leave out --site for one on this machine."
                )
            started: Run | ForegroundJob = pipeline.submit(request, submission)
        else:
            started = pipeline.claim(request, submission)
    if isinstance(started, ForegroundJob):
        return shells.run_here(started, client)
    shells.enter(started, client)
    return started
