"""Run roles without the parallel universe.

Each replica is an ordinary job. A coordinator job lets it start once its group's leader runs.
"""

from pathlib import Path

from packjob.agent.protocol import LEADER_VARIABLE, RANK_VARIABLE
from packjob.backends import comments
from packjob.backends.htcondor.render import quoting
from packjob.backends.job_template import SUBMITTED, JobTemplate

# Stored names call the coordinator "conductor", and the leader's address "PackjobMeeting".
SUBMIT_FILE = "conductor.sub"
SCRIPT = "coordinator.sh"

COMMENT = f"The job of {SUBMIT_FILE} sets PackjobMeeting to start the leader, and then the rest."
# A replica starts only once, since one that loses its machine cannot rejoin its group.
START_CONDITION = '(MY.PackjobMeeting != "none" && (MY.NumJobStarts ?: 0) == 0)'


def lines(job: JobTemplate) -> dict[str, object]:
    if not job.unit.roles:
        return {}
    part = f'"{job.part}"' if job.part else None
    return {"+PackjobLeader": "ProcId - $(task)", "+PackjobPart": part, "+PackjobMeeting": '"none"'}


def variables(job: JobTemplate) -> list[str]:
    own = [f"{RANK_VARIABLE}=$(task)", f"{LEADER_VARIABLE}=$$([MY.PackjobMeeting])"]
    return own if job.unit.roles else []


def files(job: JobTemplate) -> dict[str, str]:
    """Return the coordinator's submit file and script, if the job has roles."""
    if not job.unit.roles:
        return {}
    keys = {
        "universe": "scheduler",
        "executable": "/bin/sh",
        "arguments": quoting.words(f"{SUBMITTED}/{SCRIPT}", str(job.plan.at_once or 0)),
        "getenv": "PATH, CONDOR_CONFIG",
        "error": "conductor.log",
        "on_exit_remove": "ExitBySignal == false",
        "+JobBatchName": quoting.string(f"{job.plan.name} (conductor)"),
        "+PackjobRun": quoting.string(job.run),
        "accounting_group": job.plan.account,
    }
    heading = comments.comment(f"Run {job.run}, written by packjob: the group coordinator.")
    text = [heading, *(f"{key} = {value}" for key, value in keys.items() if value), "queue", ""]
    return {SUBMIT_FILE: "\n".join(text), SCRIPT: Path(__file__).with_name(SCRIPT).read_text()}
