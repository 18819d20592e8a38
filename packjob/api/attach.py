"""Work inside a job: open a shell, run a command, forward a port or start Jupyter."""

from dataclasses import replace
from pathlib import Path

from packjob import folders, plugins
from packjob.api import submit
from packjob.api.plan import JobOptions
from packjob.api.submit import SubmitOptions
from packjob.backends.base import Backend, ForegroundJob
from packjob.errors import InputError
from packjob.runs.run import Run
from packjob.store.cache import Cache
from packjob.submission import pipeline
from packjob.submission import shell as shells


def shell(project: Path, job: JobOptions, options: SubmitOptions) -> Run:
    """Open a shell on this process's terminal, and return when it has ended."""
    job = replace(job, command=job.command or shells.COMMAND)
    request = submit._request(
        project, job, replace(options, scheduler=None if options.site else plugins.LOCAL)
    )
    request = replace(
        request, plan=shells.as_shell(request.plan), terminal_size=shells.terminal_size()
    )
    with pipeline.prepare(request, Cache(folders.cache())) as submission:
        if (backend := submission.target.backend).capabilities.has_nodes:
            if type(backend).exec_command is Backend.exec_command:
                raise InputError(
                    f"{submission.target.scheduler} cannot reach a running job, so it has no "
                    "shell. Leave out --site for a shell on this machine."
                )
            started: Run | ForegroundJob = pipeline.submit(request, submission)
        else:
            started = pipeline.claim(request, submission)
    if isinstance(started, Run):
        shells.enter(started)
        return started
    with shells.raw_terminal():
        return Run(Path(started.run(True, False)))
