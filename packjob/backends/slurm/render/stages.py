"""Write the chain of commands in a batch script, in which each stage calls the next."""

import itertools

from packjob.backends.batch.scripts import Line, call
from packjob.backends.job_template import JobTemplate
from packjob.backends.slurm.config import Options
from packjob.runtimes import entry
from packjob.spec.units import Unit

# The process management interface of each MPI package, through which its ranks find each other.
_PMI = {"openmpi": "pmix", "mpich": "pmi2", "mvapich": "pmi2", "impi_rt": "pmi2", "impi-rt": "pmi2"}


def scripts(job: JobTemplate) -> list[str]:
    """Return the names of the scripts that the stages may call."""
    return ["requeue.sh", "resume.sh", "repeat.sh", "group.sh", *(["unit.sh"] if job.part else [])]


def components(unit: Unit) -> list[tuple[Unit, int]]:
    """Return each component of a heterogeneous job: its request, and its number of replicas."""
    groups = (
        list(roles) for _, roles in itertools.groupby(unit.roles, lambda role: role.resources)
    )
    return [(unit.for_role(roles[0]), sum(role.replicas for role in roles)) for roles in groups]


def chain(job: JobTemplate) -> dict[str, list[Line]]:
    """Return the commands of the stages after sbatch, in order, without the skipped stages."""
    stage = job.unit.options_of(Options).stage
    group = call("group.sh") if job.unit.tasks > 1 else []
    # Without srun the agent runs the repeats itself, so that signals still reach it.
    repeat = [] if stage("srun").skip else call("repeat.sh", str(job.unit.repeat))
    lines = {
        **({"requeue": [call("requeue.sh")]} if job.plan.restarts else {}),
        "repeat": [stage("repeat").wrap, repeat],
        "srun": [group, stage("srun").wrap, *_srun(job)],
        "isolate": [stage("isolate").wrap, call(entry.SCRIPT, "run")],
        "command": [stage("command").wrap],
    }
    return {
        name: list(filter(None, words)) for name, words in lines.items() if not stage(name).skip
    }


def _srun(job: JobTemplate) -> list[Line]:
    pmi = [f"--mpi={kind}" for name, kind in _PMI.items() if name in job.packages][:1]
    parts, lines = components(job.unit) or [(job.unit, 0)], []
    for number, (unit, _) in enumerate(parts):
        which = [f"--het-group={number}"] if len(parts) > 1 else []
        binding, mpi = ([], []) if unit.roles else (["--cpu-bind=cores"], pmi)
        cpus = [] if unit.has_all_cpus else [f"--cpus-per-task={unit.resources.cpus}", *binding]
        words = ["--kill-on-bad-exit", *mpi, *unit.options_of(Options).stage("srun").options]
        lines.append([":" if number else "srun", *which, "--export=ALL", *cpus, *words])
    return lines
