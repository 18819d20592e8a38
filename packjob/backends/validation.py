"""What several schedulers have to refuse."""

from packjob.errors import InputError
from packjob.spec.plan import Plan


def check_lone_task(plan: Plan, scheduler: str) -> None:
    """For a scheduler that gives a job a part of one machine."""
    for unit in plan.units:
        if (tasks := unit.resources.tasks) > 1:
            raise InputError(
                f"{unit.name if plan.swept else 'the job'} has {tasks} tasks, and {scheduler} runs "
                "only one. Use Slurm, LSF or Kubernetes, or pass --nodes 1 --tasks-per-node 1."
            )


def check_no_urls(plan: Plan, scheduler: str) -> None:
    for url in plan.urls:
        raise InputError(
            f"inputs: only HTCondor downloads {url}, and {scheduler} does not. Download the file "
            "and list its path, or mount it."
        )
