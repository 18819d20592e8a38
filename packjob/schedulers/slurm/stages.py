"""What the batch script runs: each stage's words, which end by calling the next stage."""

from packjob.runtimes import entry
from packjob.schedulers.scheduler import SUBMITTED, Job

SCRIPTS = ("requeue.sh", "repeat.sh", "group.sh")

# The interface through which each MPI's ranks find each other.
_PMI = {"openmpi": "pmix", "mpich": "pmi2", "mvapich": "pmi2", "impi_rt": "pmi2", "impi-rt": "pmi2"}

Line = list[str]


def chain(job: Job) -> dict[str, list[Line]]:
    """The stages after sbatch that are not left out, in order."""
    stage, asked = job.unit.slurm.stage, job.unit.resources
    pmi = [f"--mpi={kind}" for name, kind in _PMI.items() if name in job.packages][:1]
    srun = [
        *("srun", "--export=ALL", f"--cpus-per-task={asked.cpus}", "--cpu-bind=cores"),
        *("--kill-on-bad-exit", *pmi, *stage("srun").options),
    ]
    group = _script("group.sh") if asked.tasks > 1 else []
    # With no srun to start anew, the agent does the repeats, and so stays within reach of signals.
    repeat = [] if stage("srun").skip else _script("repeat.sh", str(job.unit.repeat))
    lines = {
        **({"requeue": [_script("requeue.sh")]} if job.plan.restarts else {}),
        "repeat": [stage("repeat").wrap, repeat],
        "srun": [group, stage("srun").wrap, srun],
        "isolate": [stage("isolate").wrap, _script(entry.SCRIPT, "run")],
        "command": [stage("command").wrap],
    }
    return {name: list(filter(None, own)) for name, own in lines.items() if not stage(name).skip}


def _script(name: str, *arguments: str) -> Line:
    return ["sh", f"{SUBMITTED}/{name}", *arguments]
