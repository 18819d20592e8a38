"""Hands a batch over, and tells what the scheduler took of it."""

from collections.abc import Sequence

from packjob.agent.protocol import STDERR
from packjob.backends import submit_once
from packjob.backends.base import RefusedError
from packjob.backends.batch import scripts
from packjob.backends.batch.status import StatusReader
from packjob.backends.job_status import JobStatus, State
from packjob.backends.job_template import JobTemplate
from packjob.errors import PackjobError
from packjob.runtimes import entry
from packjob.transport import process
from packjob.transport.base import NOT_FOUND

# What a scheduler's programs and a site's wrappers need of the login node's.
_LOGIN_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG"),
    *("KRB5CCNAME", "MODULEPATH"),
)


def submit(
    watch: StatusReader,
    jobs: Sequence[JobTemplate],
    program: str,
    command: Sequence[str],
    own_variables: Sequence[str],
) -> str:
    """`command` runs `program`, which needs `own_variables` too. Gives the first job's id."""
    host = watch.host
    kept = " ".join([*_LOGIN_VARIABLES, *own_variables, *entry.PROXIES, *jobs[0].plan.pass_env])
    # The answer stays on the site, so that a broken connection loses no job.
    whole = process.script(
        scripts.text(__package__, "submit.sh"), watch.answer_file, kept, *command
    )
    reply = submit_once.submit(host, watch.folder, whole)
    if reply.code == NOT_FOUND:
        raise RefusedError(watch.absence(program))
    try:
        watch.read()
    except PackjobError:
        raise PackjobError(
            f"{program} on {host.name} gave no job id: {reply.cause}\n{watch.scheduler} does not "
            "answer, and may have taken the job. Ask later with `packjob status`."
        ) from None
    taken, total = len(watch.ids), sum(len(job.names) for job in jobs) or 1
    if taken == total:
        return watch.given[0]
    refusal = f"{program} on {host.name} refused the job: {reply.cause}"
    remedy = "`packjob why` may tell what fits; `packjob submit --dry-run` shows what was sent."
    if taken:
        remedy = f"It took {taken} of {total} units. `packjob retry` submits the others."
    watch.write(STDERR, f"packjob: {refusal}\n{remedy}\n")
    watch.note_ended(dict.fromkeys(range(taken, total), JobStatus(State.FAILED, refusal)))
    raise PackjobError(f"{refusal}\n{remedy}")
